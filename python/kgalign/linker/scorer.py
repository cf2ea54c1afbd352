"""Turns the features of a pair into the log-odds that it is a link.

Each kind of evidence has a small network of its own beside a linear term, and their outputs add
up. That keeps the number of weights within what a few hundred links can fit, and it says exactly
what each kind contributed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from kgalign.decide.pairs import PairSet
from kgalign.graph import Indices
from kgalign.linker.base import Floats

_HIDDEN = 8
_RIVALS = 12
_STEPS = 50
_LINEAR_DECAY = 2.0
_HIDDEN_DECAY = 2.0
_CHUNK = 1 << 14


@dataclass(frozen=True)
class Feature:
    """A number measured on each pair, which is 0 where there is nothing to measure."""

    kind: str
    """The kind of evidence, as users see it."""
    name: str
    weight: float
    """Its weight before any fit, and the one that a fit on few links stays near."""
    scale: float = 1.0
    """About the size of a large value."""


class Scorer:
    """The weights, which start each fit from where the last one ended."""

    def __init__(
        self, features: Sequence[Feature], centre: Tensor, entities: int, rng: np.random.Generator
    ) -> None:
        self.features = tuple(features)
        self.kinds = list(dict.fromkeys(feature.kind for feature in features))
        kind = torch.tensor([self.kinds.index(feature.kind) for feature in features])
        self._input_kind = torch.nn.functional.one_hot(kind).float()  # [features, kinds]
        self._unit_kind = torch.eye(len(self.kinds)).repeat_interleave(_HIDDEN, dim=0)
        self._scale = torch.tensor([feature.scale for feature in features])
        self._mask = self._input_kind @ self._unit_kind.T  # [features, units]

        self.centre = centre  # the mean features; measuring from there speeds up the fit
        inputs, units = self._mask.shape
        self._sizes = [1, inputs, inputs * units, units, units]
        linear = [feature.weight * feature.scale for feature in features]
        # With no evidence, a pair is one of as many as there are entities to choose from.
        bias = min(2.5 - np.log(entities), -4.0)
        bias += self.centre.numpy() @ [feature.weight for feature in features]
        self._prior = np.concatenate([[bias], linear, np.zeros((inputs + 2) * units)])
        self._decay = np.repeat([0.01, 1 / 9, 1.0, 0.1, 1.0], self._sizes)
        self._decay *= np.repeat([1, _LINEAR_DECAY, *[_HIDDEN_DECAY] * 3], self._sizes)
        self.weights = self._prior.copy()
        start = 1 + inputs
        self.weights[start : start + inputs * units] = rng.normal(0, 0.5, inputs * units)

    def score(self, measured: Tensor) -> Floats:
        """Score pairs from their features, [pairs, features]."""
        weights = torch.from_numpy(self.weights).float()
        return torch.cat([self._forward(weights, x) for x in measured.split(_CHUNK)]).numpy()

    def contributions(self, measured: Tensor) -> dict[str, Floats]:
        """What each kind adds to the score of a pair with no evidence."""
        _, linear, first, offset, second = self._unpack(torch.from_numpy(self.weights).float())
        parts = torch.cat(
            [
                (x * linear) @ self._input_kind
                + ((x @ first + offset).tanh() - offset.tanh()) * second @ self._unit_kind
                for x in measured.split(_CHUNK)
            ]
        )
        return dict(zip(self.kinds, parts.T.numpy(), strict=True))

    def fit(
        self, candidates: PairSet, measured: Tensor, links: Indices, free: tuple[int, int]
    ) -> None:
        """Fit the weights so that each link's entities pick each other out of their candidates.

        Every entity in a link has a partner, so each is shown a second time with its partner
        hidden, when the right answer is "no partner".
        """
        partner = candidates.find(links)
        score = self.score(measured)
        rivals = np.concatenate(
            [candidates.best(side, score, _RIVALS)[links[:, side]] for side in (0, 1)]
        )
        partner = np.tile(partner, 2)
        positions = np.column_stack([partner, np.where(rivals == partner[:, None], -1, rivals)])
        # The larger the other graph, the less likely any one of its entities is the partner.
        shift = np.repeat([0.5, -0.5], len(links)) * np.log(free[0] / free[1])
        offsets = torch.from_numpy(np.where(positions < 0, -1e4, shift[:, None])).float()
        found = torch.from_numpy(partner >= 0)
        examples = measured[positions.ravel()]

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            weights = torch.from_numpy(flat).float().requires_grad_()
            logits = self._forward(weights, examples).view_as(offsets) + offsets
            hidden = torch.nn.functional.softplus(logits[:, 1:].logsumexp(dim=1))
            shown = torch.logaddexp(hidden, logits[:, 0]) - logits[:, 0]
            loss = (hidden + torch.where(found, shown, hidden)).sum()
            (gradient,) = torch.autograd.grad(loss, weights)
            pull = self._decay * (flat - self._prior)
            return loss.item() + (pull * (flat - self._prior)).sum() / 2, gradient.numpy() + pull

        with torch.enable_grad():
            self.weights = minimize(
                loss_and_gradient,
                self.weights,
                jac=True,
                method="L-BFGS-B",
                options={"maxfun": _STEPS, "maxiter": _STEPS},
            ).x

    def _unpack(self, weights: Tensor) -> tuple[Tensor, ...]:
        bias, linear, first, offset, second = weights.split(self._sizes)
        first = first.view_as(self._mask) * self._mask / self._scale[:, None]
        linear = linear / self._scale
        return bias - self.centre @ linear, linear, first, offset - self.centre @ first, second

    def _forward(self, weights: Tensor, measured: Tensor) -> Tensor:
        bias, linear, first, offset, second = self._unpack(weights)
        return torch.addmm(offset, measured, first).tanh() @ second + measured @ linear + bias
