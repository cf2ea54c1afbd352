"""Fused Adam steps that never wait for the device, for whole tensors and for rows of a table.

They call torch's functional optimiser: building a `torch.optim.Optimizer` imports torch's compiler,
which takes a second.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw

RMSPROP = (0.0, 0.99)
"""Betas that leave Adam no momentum, which makes it RMSProp with bias correction."""


class Adam:
    """AdamW. `lr` is a tensor, so that changing it in place also reaches a captured step."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
    ) -> None:
        self.parameters = list(parameters)
        self.lr = torch.tensor(lr, device=self.parameters[0].device)
        self._betas = betas
        self._weight_decay = weight_decay
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._steps = [torch.zeros_like(self.lr) for _ in self.parameters]

    def state(self) -> list[Tensor]:
        """The tensors that a step changes, apart from the parameters."""
        return [*self._means, *self._squares, *self._steps]

    @torch.no_grad()
    def step(
        self, gradients: Sequence[Tensor], max_norm: float | None = None, rows: Tensor | None = None
    ) -> None:
        """Take a step, given a gradient for each parameter. Clipping may overwrite them.

        With `rows`, the first gradient is for just those distinct rows of the first parameter. Only
        they are updated, at a cost that follows their number.
        """
        gradients = [gradient.contiguous() for gradient in gradients]
        divisor = None
        if max_norm is not None:
            squares = torch.stack([grad.flatten() @ grad.flatten() for grad in gradients])
            divisor = (squares.sum().sqrt() / max_norm).clamp(min=1)
        wholes = self.parameters, self._means, self._squares
        parts = [
            whole if rows is None else [whole[0].index_select(0, rows), *whole[1:]]
            for whole in wholes
        ]
        adamw(
            parts[0],
            gradients,
            parts[1],
            parts[2],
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
        if rows is not None:
            for whole, part in zip(wholes, parts, strict=True):
                whole[0].index_copy_(0, rows, part[0])
