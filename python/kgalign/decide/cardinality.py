"""Joint assignment where a source has duplicates, so that an entity may have several partners."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from kgalign.graph import Floats, Indices
from kgalign.graph.rows import sums

_ITERATIONS = 30  # from a half, to find that one entity in a thousand has a partner
_SETTLED = 1e-3  # the relative change in the counts under which iterating stops
_LEAST_ITERATIONS = 6  # for rivals to have heard of each other, even if the counts start right
MAX_SCORE = 60.0  # so that products of odds stay within float64
_NO_RIVAL = -9.0  # a pair with a lower score is left out of the iterations: it changes no other
MAX_SHARE = 0.98  # of a source that is taken to have a partner, so that "none" stays open
# The most by which having a partner makes another one likelier. With no bound, a crowd of faintly
# similar entities would talk each other into being duplicates.
_DISPERSION = 2.0
_SLACK = 2.0  # as duplicates are found less readily than their partner in a cleaner source
_FEWEST_SINGLE = 0.1  # of the linked entities: a first partner must never need a second


class Cardinality(NamedTuple):
    """Which entities may have several partners: those whose partners' source has duplicates."""

    source: tuple[Indices, Indices]
    """The source of each left and each right entity."""
    sizes: Indices
    """How many entities of each source may be paired."""
    duplicated: NDArray[np.bool_]
    """Which sources may have duplicates."""
    known: Indices
    """The known links. Their entities may have further partners too."""
    pooled: bool
    """Whether the left and the right entities are the same ones."""

    @property
    def log_sources(self) -> float:
        """A score is against one source's entities. A list of rivals from a pool has more."""
        return float(np.log(len(self.sizes))) if self.pooled else 0.0

    def sources_of(self, pairs: Indices) -> tuple[Indices, Indices]:
        return self.source[0][pairs[:, 0]], self.source[1][pairs[:, 1]]


def share_out(pairs: Indices, score: Floats, cardinality: Cardinality) -> tuple[Floats, float]:
    """The log-odds of each pair given all the others, and how many new links are expected.

    This is belief propagation, in which an entity's first partner in a source has one prior and
    each further one another. EM estimates both for each two sources, so a source with few
    duplicates is nearly one-to-one.
    """
    count, sources = len(pairs), len(cardinality.sizes)
    pairs = np.concatenate([pairs, cardinality.known])
    score = np.append(score, np.full(len(cardinality.known), MAX_SCORE))
    likelihood = np.exp(np.clip(score, -MAX_SCORE, MAX_SCORE), dtype=np.float64)
    of = cardinality.sources_of(pairs)
    keys, group = np.unique(of[0] * sources + of[1], return_inverse=True)
    ends, active = np.divmod(keys, sources), score > _NO_RIVAL
    within = ends[0] == ends[1]
    links = np.minimum(*(cardinality.sizes[own] for own in ends)) / 2
    left, right = (
        _Seats(
            entities, group, active, cardinality.sizes[own], cardinality.duplicated[other], links
        )
        for entities, own, other in zip(pairs.T, ends, ends[::-1], strict=True)
    )

    scale = np.sqrt(cardinality.sizes[ends[0]] * cardinality.sizes[ends[1]])

    def priors() -> Floats:
        return scale / links * left.first * right.first

    rivals: list[Floats] = [np.ones(active.sum())] * 2
    likely, among = likelihood[active], group[active]
    for iteration in range(_ITERATIONS):
        weight, before = likely * priors()[among], links
        rivals[0] = left.rivals(weight / rivals[1])
        rivals[1] = right.rivals(weight / rivals[0])
        odds = weight / rivals[0] / rivals[1]
        links = np.maximum(sums(among, odds / (1 + odds), len(keys)), 0.5)
        # Within a pool, a source's own links tell how many further partners it has to offer.
        repeats = np.full(sources, np.inf if not cardinality.pooled else 0.0)
        repeats[ends[0][within]] = links[within] / cardinality.sizes[ends[0][within]]
        left.refit(links, np.where(within, np.inf, _SLACK * repeats[ends[1]]))
        right.refit(links, np.where(within, np.inf, _SLACK * repeats[ends[0]]))
        if iteration >= _LEAST_ITERATIONS and abs(links - before).sum() < _SETTLED * links.sum():
            break
    every = likelihood * priors()[group] / left.rivals_of_outsiders() / right.rivals_of_outsiders()
    every[active] = odds
    log_odds = np.log(every[:count]).astype(np.float32)
    return log_odds, float(expit(log_odds).sum())


class _Seats:
    """One side's entities, each once for every source in which it has candidates.

    `group` numbers each pair's two sources, and the other arguments have a value for each group.
    """

    def __init__(
        self,
        entities: Indices,
        group: Indices,
        active: NDArray[np.bool_],
        size: Indices,
        plural: NDArray[np.bool_],
        links: Floats,
    ) -> None:
        keys, self._seat_of_all = np.unique(entities * len(size) + group, return_inverse=True)
        self._seat, self._group = self._seat_of_all[active], keys % len(size)
        self._size, self._plural = size, plural
        self._estimate(links, links, links / 2, np.full(len(links), np.inf))

    def _estimate(self, links: Floats, linked: Floats, single: Floats, most: Floats) -> None:
        """`first` and `further` are a first partner's prior odds, and a further one's over that."""
        linked = np.clip(np.where(self._plural, linked, links), 0.5, MAX_SHARE * self._size + 0.5)
        single = np.where(self._plural, np.clip(single, _FEWEST_SINGLE * linked, linked), linked)
        self.first = single / (self._size - linked + 2)
        further = np.maximum(np.minimum(links - single, most * linked), 0.5) / linked
        usual = np.maximum(self.first, np.sqrt(links * linked) / self._size)
        further = np.minimum(further, _DISPERSION * usual) / self.first
        # So small a weight leaves no room for a second partner, even beside the highest score.
        self._further = np.where(self._plural, further, np.exp(-2 * MAX_SCORE))[self._group]

    def rivals(self, odds: Floats) -> Floats:
        """What divides each pair's odds, because of its entity's other pairs."""
        further, seats = self._further[self._seat], len(self._group)
        own = np.log1p(further * odds)
        self._total = sums(self._seat, own, seats)
        self._sum = sums(self._seat, odds, seats)
        return _rivalry(np.maximum(self._total[self._seat] - own, 0), further)

    def rivals_of_outsiders(self) -> Floats:
        """The same for every pair, if it had no part in the iterations."""
        return _rivalry(self._total, self._further)[self._seat_of_all]

    def refit(self, links: Floats, most: Floats) -> None:
        """`most` bounds the further partners of a linked entity, on average."""
        ways = 1 + np.expm1(np.minimum(self._total, 10 * MAX_SCORE)) / self._further
        linked, single = (
            sums(self._group, share, len(links)) for share in (1 - 1 / ways, self._sum / ways)
        )
        self._estimate(links, linked, single, most)


def _rivalry(others: Floats, further: Floats) -> Floats:
    """`exp(-others)` is about the chance that the entity has no other partner."""
    taken = -np.expm1(-others)
    return 1 - taken + taken / further
