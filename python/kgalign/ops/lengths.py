"""How the losses' references scale vectors to unit length."""

import torch
from torch import Tensor

_MIN_LENGTH = 1e-12  # the kernels' kMinNorm


def unit(vectors: Tensor) -> Tensor:
    """As torch's ``normalize``, but NaN where a length overflows, and not a silent zero."""
    length = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    return vectors / length.clamp_min(_MIN_LENGTH).masked_fill(length.isinf(), torch.nan)
