"""Gradients that can be differentiated again, which the kernels' can't."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def reference_gradients(
    reference: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor], upstream: Sequence[Tensor]
) -> list[Tensor | None]:
    """For a backward pass with ``create_graph=True``, which is one that has gradients enabled."""
    own = [tensor.view_as(tensor) for tensor in inputs]  # or one made from another counts twice
    with torch.autocast(own[0].device.type, enabled=False):
        outputs = reference(*(tensor.float() for tensor in own))
    wanted = [tensor for tensor in own if tensor.requires_grad]
    gradients = iter(torch.autograd.grad(outputs, wanted, upstream, create_graph=True))
    return [next(gradients) if tensor.requires_grad else None for tensor in own]
