"""A step downhill that every process takes alike."""

from collections.abc import Iterable

import torch
from torch import Tensor

from kgalign.models.optimisers import Adam
from kgalign.runtime import distributed


class Descent(Adam):
    """AdamW on the mean of the processes' losses, with the gradient's norm clipped.

    The first parameter may be a table with a sparse gradient. Only its rows that have one change.
    """

    def __init__(
        self, parameters: Iterable[Tensor], momentum: float, weight_decay: float, max_norm: float
    ) -> None:
        super().__init__(parameters, 0.0, (momentum, 0.999), weight_decay)
        self._max_norm = max_norm

    def minimise(self, losses: Tensor) -> Tensor:
        """Step on the first of these losses. Returns them all, as means over the processes."""
        losses, rows = losses / distributed.world_size(), None
        gradients, losses = list(torch.autograd.grad(losses[0], self.parameters)), losses.detach()
        if gradients[0].is_sparse:
            table = gradients[0].coalesce()
            rows, gradients[0] = table.indices()[0], table.values()
        if distributed.world_size() > 1:
            if rows is not None:
                rows, gradients[0] = _on_all_rows(rows, gradients[0], len(self.parameters[0]))
            gradients = [gradient.contiguous() for gradient in gradients]
            distributed.sum_across([losses, *gradients])
        self.step(gradients, self._max_norm, rows)
        return losses


def _on_all_rows(rows: Tensor, gradient: Tensor, table_size: int) -> tuple[Tensor, Tensor]:
    """The rows that any process has a gradient for, and this one's gradient on all of them."""
    drawn = rows.new_zeros(table_size, dtype=torch.int32).index_fill_(0, rows, 1)
    distributed.sum_across([drawn])
    union = drawn.nonzero().squeeze(1)
    spread = gradient.new_zeros(len(union), gradient.shape[1])
    return union, spread.index_copy_(0, torch.searchsorted(union, rows), gradient)
