"""A network with one hidden layer, whose output can be shared out exactly among its inputs."""

from typing import NamedTuple

import torch
from torch import Tensor

_LEAST_STEP = 1e-3  # over which a unit's slope is taken; rounding would swamp a smaller one


class Network(NamedTuple):
    """`bias + x @ linear + tanh(x @ first + offset) @ second`"""

    bias: Tensor  # []
    linear: Tensor  # [features]
    first: Tensor  # [features, units]
    offset: Tensor  # [units]
    second: Tensor  # [units]

    def __call__(self, measured: Tensor) -> Tensor:
        """[pairs, features] to [pairs]"""
        # tanh(x) is 2 sigmoid(2x) - 1, and torch's sigmoid is four times as fast on AVX2.
        hidden = torch.addmm(2 * self.offset, measured, 2 * self.first).sigmoid_()
        return hidden @ (2 * self.second) + measured @ self.linear + (self.bias - self.second.sum())

    def attributions(self, measured: Tensor) -> Tensor:
        """[pairs, features]: what each feature adds to the output for all zeros.

        These are integrated gradients (Sundararajan et al. 2017), which have a closed form here.
        """
        moved = measured @ (2 * self.first)
        moved = moved.abs().clamp_(min=_LEAST_STEP).copysign_(moved)
        slope = (moved + 2 * self.offset).sigmoid_().sub_((2 * self.offset).sigmoid()).div_(moved)
        return torch.addmm(self.linear, slope, (4 * self.second * self.first).T).mul_(measured)

    def on_raw(self, centre: Tensor, scale: Tensor) -> "Network":
        """The same function of x, where this network takes `(x - centre) / scale`."""
        linear, first = self.linear / scale, self.first / scale[:, None]
        return Network(
            self.bias - centre @ linear, linear, first, self.offset - centre @ first, self.second
        )
