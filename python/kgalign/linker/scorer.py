"""Turns the features of a pair into the log-odds that it is a link.

The score is the general scorer's, plus a correction that is fitted to the job's own links. A few
links set only the general scorer's slope and bias. More also fit a linear term and a few units for
each kind of evidence, and with thousands those outweigh the general scorer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import one_hot, pad, softplus

from kgalign.decide.pairs import PairSet
from kgalign.evidence.base import Feature
from kgalign.graph import Floats
from kgalign.linker.examples import Examples
from kgalign.linker.general import general_scorer
from kgalign.linker.lesson import Lesson
from kgalign.linker.network import Network

_HIDDEN = 8  # units for each kind; more fitted no better on thousands of links
_STEPS = 50  # a round; the next round goes on from there
_CHUNK = 1 << 14  # pairs whose hidden layer fits in the cache
_ABSENT = -1e4


class _Decay(NamedTuple):
    """The precision of each weight's Gaussian prior."""

    trust: float = 4.0  # the general scorer's slope is right to within about a half
    bias: float = 2.0
    linear: float = 1.0  # a large value of a feature is worth about 1 more or less than in general
    first: float = 2.5  # at 1.5, 1,000 links overfit
    offset: float = 0.2
    second: float = 2.5


@dataclass(frozen=True)
class Scorer:
    """Plain numbers: a later version's general scorer does not change a saved one."""

    features: tuple[Feature, ...]
    general: Network
    scale: Tensor
    centre: Tensor
    """The examples' mean features; measuring from there speeds up the fit."""
    weights: Floats
    """How far the general scorer is trusted beyond 1, then the correction's `Network`."""
    lesson: Lesson | None = None
    """What a review's answers add."""

    @classmethod
    def untrained(cls, features: Sequence[Feature]) -> Self:
        """The general scorer alone."""
        general, scale = general_scorer(features)
        scorer = cls(tuple(features), general, scale, torch.zeros(len(features)), np.empty(0))
        parts = [np.zeros(size) for size in scorer._sizes]
        parts[3] = np.random.default_rng(0).normal(0, 0.5, len(parts[3]))
        return replace(scorer, weights=np.concatenate(parts))

    def extended(self, features: Sequence[Feature]) -> Self:
        """With further kinds of evidence after its own, which weigh nothing yet."""
        wider = self.untrained(features)
        weights, (inputs, units) = wider.weights.copy(), self._mask.shape
        new, old = (
            np.split(w, np.cumsum(s._sizes)[:-1])
            for w, s in ((weights, wider), (self.weights, self))
        )
        new[3].reshape(wider._mask.shape)[:inputs, :units] = old[3].reshape(inputs, units)
        for part in (0, 1, 2, 4, 5):
            new[part][: len(old[part])] = old[part]
        return replace(wider, centre=pad(self.centre, (0, len(features) - inputs)), weights=weights)

    def state(self) -> dict[str, Any]:
        own = {part.name: getattr(self, part.name) for part in fields(self)}
        lists = {"general": [*self.general], "lesson": self.lesson and [*self.lesson]}
        return own | lists | {"features": [*map(tuple, self.features)]}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        features = tuple(Feature(*name) for name in state["features"])
        general, lesson = (
            Network(*state["general"]),
            state.get("lesson") and Lesson(*state["lesson"]),
        )
        return cls(features, general, state["scale"], state["centre"], state["weights"], lesson)

    def score(self, measured: Floats) -> Floats:
        """Score pairs from their features, [features, pairs]."""
        network = self._whole
        return torch.cat([network(x) for x in torch.from_numpy(measured).T.split(_CHUNK)]).numpy()

    def contributions(self, measured: Floats) -> dict[str, Floats]:
        """What each kind adds to the score of a pair with no evidence."""
        network, (kinds, of_feature) = self._whole, self._kinds
        chunks = torch.from_numpy(measured).T.split(_CHUNK)
        parts = torch.cat([network.attributions(chunk) @ of_feature for chunk in chunks])
        return dict(zip(kinds, parts.T.numpy(), strict=True))

    def fitted(self, candidates: PairSet, measured: Floats, examples: Examples) -> Self:
        """Fit the correction so that each example's entities pick the right one of their list."""
        lists = examples.lists(candidates, self.score(measured))
        offsets, shown, hidden = (
            torch.from_numpy(part).float()
            for part in (np.where(lists.positions < 0, _ABSENT, lists.offsets), *lists[2:])
        )
        found = torch.from_numpy(lists.positions[:, 0] >= 0)
        used, place = np.unique(np.maximum(lists.positions, 0), return_inverse=True)
        rows, places = torch.from_numpy(measured.T[used]), torch.from_numpy(place.ravel())
        general = self.general(rows)
        # A feature is centred once, while its weights are still those that it started with.
        scorer = replace(self, centre=torch.where(self.centre != 0, self.centre, rows.mean(dim=0)))
        decay, mask = np.repeat(_Decay(), self._sizes), self._mask
        # Less detail is a narrower prior on all but the trust and the bias.
        unit = np.where(np.arange(len(decay)) < 2, 1, np.sqrt(examples.detail + 1e-4))
        # Student's prior for the slope, as a job unlike any generated one may need a multiple. Only
        # known links can show that: found ones would make the scorer ever surer of itself.
        heavy = max(examples.known, 1e-6)

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            weights = torch.from_numpy(flat * unit).float().requires_grad_()
            scores = (1 + weights[0]) * general + scorer._correction(weights, mask)(rows)
            logits = scores.index_select(0, places).view_as(offsets) + offsets
            none = softplus(logits[:, 1:].logsumexp(dim=1))
            missed = torch.logaddexp(none, logits[:, 0]) - logits[:, 0]
            loss = hidden @ none + shown @ torch.where(found, missed, none)
            (gradient,) = torch.autograd.grad(loss, weights)
            tail, pull = 1 + heavy * flat[0] ** 2, decay * flat
            penalty = pull[1:] @ flat[1:] + decay[0] * np.log(tail) / heavy
            pull[0] /= tail
            return loss.item() + penalty / 2, gradient.numpy() * unit + pull

        with torch.enable_grad():
            start, options = self.weights / unit, {"maxfun": _STEPS, "maxiter": _STEPS}
            fit = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
        return replace(scorer, weights=fit.x * unit)

    @property
    def _kinds(self) -> tuple[list[str], Tensor]:
        """The kinds, and [features, kinds]."""
        kinds = list(dict.fromkeys(feature.kind for feature in self.features))
        return kinds, one_hot(torch.tensor([kinds.index(f.kind) for f in self.features])).float()

    @property
    def _mask(self) -> Tensor:
        """[features, units]: 1 where the two are of one kind."""
        return self._kinds[1].repeat_interleave(_HIDDEN, dim=1)

    @property
    def _sizes(self) -> list[int]:
        inputs, units = self._mask.shape
        return [1, 1, inputs, inputs * units, units, units]

    def _correction(self, weights: Tensor, mask: Tensor) -> Network:
        inputs, units = mask.shape
        _, bias, linear, first, offset, second = weights.split(
            [1, 1, inputs, mask.numel(), units, units]
        )
        network = Network(bias[0], linear, first.view_as(mask) * mask, offset, second)
        return network.on_raw(self.centre, self.scale)

    @cached_property
    def _whole(self) -> Network:
        """The general scorer, the correction and the lesson, as one network."""
        weights = torch.from_numpy(self.weights).float()
        trust, general, own = 1 + weights[0], self.general, self._correction(weights, self._mask)
        slopes, offset = self.lesson.line if self.lesson else (np.zeros(len(self.features)), 0.0)
        return Network(
            trust * general.bias + own.bias + offset,
            trust * general.linear + own.linear + torch.from_numpy(slopes).float(),
            torch.cat([general.first, own.first], dim=1),
            torch.cat([general.offset, own.offset]),
            torch.cat([trust * general.second, own.second]),
        )
