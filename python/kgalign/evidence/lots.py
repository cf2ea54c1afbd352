"""In a pool, evidence that rests on links is worked out for each two sources by themselves.

Otherwise the neighbours that an entity has linked in one source would count as missing from its
partner in another. A lot holds the pairs whose sources are so many steps apart in a ring, so one
pass over the pool serves as many pairs of sources as there are sources.
"""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from kgalign.evidence.base import Comparison, Evidence, Feature, State
from kgalign.evidence.belief import Belief
from kgalign.graph import Floats, Indices, Sources, pair_keys
from kgalign.graph.links import self_links

_MAX_STEPS = 4  # each costs a pass over the whole pool, so beyond nine sources they share lots


class InLots(Evidence):
    """Evidence that has nothing to `fit`, applied to each lot of a pool's links."""

    def __init__(self, evidence: Evidence, sources: Sources) -> None:
        self._source, self._count = sources.of_entity, len(sources.sizes)
        self._lots = [copy(evidence) for _ in range(1 + min(self._count // 2, _MAX_STEPS))]

    def compare(self, belief: Belief, state: State) -> Comparison:
        parts = [
            evidence.compare(self._share(belief, lot), state)
            for lot, evidence in enumerate(self._lots)
        ]
        return Comparison(
            [partial(self._measure, parts)],
            [index for part in parts for index in part.indexes],
            list({match[:4]: match for part in parts for match in part.correspondences}.values()),
        )

    def _measure(self, parts: list[Comparison], pairs: Indices) -> dict[Feature, Floats]:
        pairs = np.where((self._lot(pairs) < 0)[:, None], pairs[:, ::-1], pairs)
        measured, lots = (
            np.empty((len(parts[0].features), len(pairs)), np.float32),
            self._lot(pairs),
        )
        for lot, part in enumerate(parts):
            measured[:, lots == lot] = part.measure(pairs[lots == lot])
        return dict(zip(parts[0].features, measured, strict=True))

    def _lot(self, pairs: Indices) -> Indices:
        """0 within a source, and -1 for a pair that goes the long way round the ring."""
        step = (self._source[pairs[:, 1]] - self._source[pairs[:, 0]]) % self._count
        return np.where(2 * step > self._count, -1, np.minimum(step, (step - 1) % _MAX_STEPS + 1))

    def _share(self, belief: Belief, lot: int) -> Belief:
        """The lot's links. Within a source, a neighbour is also the same as itself."""
        own = self._lot(belief.pairs) == lot
        itself = self_links(belief.shape[0] if lot == 0 else 0)
        pairs, certain = (
            np.concatenate([belief.pairs[own], itself]),
            np.full(len(itself), np.inf, "f"),
        )
        order = np.argsort(pair_keys(pairs))
        return replace(
            belief,
            pairs=pairs[order],
            log_odds=np.append(belief.log_odds[own], certain)[order],
            unaided=np.append(belief.unaided[own], certain)[order],
            steady=belief.steady[self._lot(belief.steady) == lot],
        )
