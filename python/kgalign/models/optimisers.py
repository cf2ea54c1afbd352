"""Fused Adam steps that never wait for the device, for whole tensors and for rows of a table.

They call torch's functional optimiser: building a `torch.optim.Optimizer` imports torch's compiler,
which takes a second.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw

ADAM = (0.9, 0.999)
RMSPROP = (0.0, 0.99)
"""Betas that leave Adam no momentum, which makes it RMSProp with bias correction."""


class Adam:
    """AdamW. `lr` is a tensor, so that changing it in place also reaches a captured step."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        betas: tuple[float, float] = ADAM,
        weight_decay: float = 0.0,
    ) -> None:
        self.parameters = list(parameters)
        self.lr = torch.tensor(lr, device=self.parameters[0].device)
        self._betas = betas
        self._weight_decay = weight_decay
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._steps = [torch.zeros_like(self.lr) for _ in self.parameters]

    def step(self, gradients: Sequence[Tensor], max_norm: float | None = None) -> None:
        """Take a step, given a gradient for each parameter. Clipping may overwrite them."""
        divisor = None
        if max_norm is not None:
            squares = torch.stack([grad.flatten() @ grad.flatten() for grad in gradients])
            divisor = (squares.sum().sqrt() / max_norm).clamp(min=1)
        self._update(self.parameters, gradients, self._means, self._squares, divisor)

    @torch.no_grad()
    def step_rows(self, rows: Tensor, gradient: Tensor) -> None:
        """Update only these distinct rows of the one parameter, at a cost that follows them."""
        (table,) = self.parameters
        tables = (table, self._means[0], self._squares[0])
        values, means, squares = parts = [whole.index_select(0, rows) for whole in tables]
        self._update([values], [gradient], [means], [squares], None)
        for whole, part in zip(tables, parts, strict=True):
            whole.index_copy_(0, rows, part)

    @torch.no_grad()
    def _update(
        self,
        values: list[Tensor],
        gradients: Sequence[Tensor],
        means: list[Tensor],
        squares: list[Tensor],
        divisor: Tensor | None,
    ) -> None:
        adamw(
            values,
            [gradient.contiguous() for gradient in gradients],
            means,
            squares,
            [],
            self._steps,
            fused=True,
            grad_scale=divisor,
            amsgrad=False,
            beta1=self._betas[0],
            beta2=self._betas[1],
            lr=self.lr,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
