"""A network with one hidden layer, whose output can be shared out exactly among its inputs."""

from typing import NamedTuple

import torch
from torch import Tensor


class Network(NamedTuple):
    """`bias + x @ linear + tanh(x @ first + offset) @ second`"""

    bias: Tensor  # []
    linear: Tensor  # [features]
    first: Tensor  # [features, units]
    offset: Tensor  # [units]
    second: Tensor  # [units]

    def __call__(self, measured: Tensor) -> Tensor:
        """[pairs, features] to [pairs]"""
        hidden = torch.addmm(self.offset, measured, self.first).tanh_()
        return hidden @ self.second + measured @ self.linear + self.bias

    def attributions(self, measured: Tensor) -> Tensor:
        """[pairs, features]: what each feature adds to the output for all zeros.

        These are integrated gradients (Sundararajan et al. 2017), which have a closed form here.
        """
        moved = measured @ self.first
        gain = (moved + self.offset).tanh() - self.offset.tanh()
        slope = torch.where(moved.abs() > 1e-4, gain / moved, 1 - self.offset.tanh() ** 2)
        return measured * ((slope * self.second) @ self.first.T + self.linear)

    def on_raw(self, centre: Tensor, scale: Tensor) -> "Network":
        """The same function of x, where this network takes `(x - centre) / scale`."""
        linear, first = self.linear / scale, self.first / scale[:, None]
        return Network(
            self.bias - centre @ linear, linear, first, self.offset - centre @ first, self.second
        )
