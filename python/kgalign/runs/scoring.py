"""Everything about a finished run that needs its frozen scores, and so needs torch."""

from __future__ import annotations

from pkgutil import resolve_name

import numpy as np
import torch

from kgalign.checkpoints.state import Arrays
from kgalign.errors import InputError
from kgalign.matching import SCORES, FrozenScores
from kgalign.models import Embeddings
from kgalign.runs.result import Result


def choose_device(name: str) -> torch.device:
    """The device for "auto", "cpu" or "cuda"."""
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"The device is cuda, but torch {torch.__version__} {cause}.")
    return torch.device("cpu")


def embedding_arrays(embeddings: Embeddings) -> dict[str, np.ndarray]:
    """`left` and `right`, with `reverse.left` and `reverse.right` if the model has two spaces."""
    tensors = {"left": embeddings.left, "right": embeddings.right}
    if (reverse := embeddings.reverse) is not None:
        tensors |= {"reverse.left": reverse.left, "reverse.right": reverse.right}
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}


def frozen_scores(result: Result) -> FrozenScores:
    """Rebuild the matcher's scores, on the GPU if the run used one and there still is one."""
    device = choose_device("cpu" if result.record["device"] == "cpu" else "auto")
    scores: type[FrozenScores] = resolve_name(SCORES[result.record["scores"]])
    return scores.from_arrays(result.scores, embeddings_from(result.embeddings, device))


def embeddings_from(arrays: Arrays, device: torch.device, prefix: str = "") -> Embeddings | None:
    """The reverse of `embedding_arrays`."""
    if f"{prefix}left" not in arrays:
        return None
    left, right = (torch.from_numpy(arrays[prefix + side]).to(device) for side in ("left", "right"))
    return Embeddings(left, right, embeddings_from(arrays, device, f"{prefix}reverse."))
