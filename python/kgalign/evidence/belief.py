"""The links that a round's evidence rests on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from kgalign.graph import Floats, Indices, distinct_links, one_to_one, pair_keys
from kgalign.graph.links import locate

_SURE = 0.6  # a little over a half, so that an entity's two equal candidates are both left out


@dataclass(frozen=True)
class Belief:
    """Known links, and likely ones."""

    shape: tuple[int, int]
    pairs: Indices
    """[n, 2], distinct and sorted."""
    log_odds: Floats
    """Infinite for a known link."""
    unaided: Floats
    """The log-odds without what the pair's neighbours say for it."""
    steady: Indices
    """The `sure` links of an earlier round, until they are outgrown: for slow learners."""
    plural: bool = False
    """Whether an entity may have several partners."""
    clusters: Indices | None = None
    """In a pool, the first entity of each entity's cluster."""

    @cached_property
    def known(self) -> Indices:
        return self.pairs[np.isinf(self.log_odds)]

    @cached_property
    def soft(self) -> csr_array:
        """[left entities, right entities]: the probability of each link."""
        cells = tuple(self.pairs.astype(np.int32).T)
        return csr_array((expit(self.log_odds).astype(np.float32), cells), shape=self.shape)

    @cached_property
    def sure(self) -> Indices:
        """The known links, and those that are probably right."""
        likely = expit(self.log_odds) > _SURE
        links = self.pairs[likely]
        known = np.isinf(self.log_odds[likely])
        if self.clusters is not None:
            return links[self.clusters[links[:, 0]] == self.clusters[links[:, 1]]]
        return links if self.plural else links[one_to_one(links) | known]

    @cached_property
    def between(self) -> Indices:
        """The sure links, less those of a pool's entities with themselves, which teach nothing."""
        return self.sure if self.clusters is None else self.sure[np.not_equal(*self.sure.T)]

    def at_least(self, pairs: Indices, log_odds: float) -> "Belief":
        """With these pairs at least this likely, whatever their neighbours say."""
        every = distinct_links(self.pairs, pairs)
        parts = np.full((2, len(every)), -np.inf, np.float32)
        own, raised = (locate(pair_keys(every), pair_keys(part)) for part in (self.pairs, pairs))
        parts[:, own] = self.log_odds, self.unaided
        parts[:, raised] = np.maximum(parts[:, raised], log_odds)
        return replace(self, pairs=every, log_odds=parts[0], unaided=parts[1])

    def folds(self, side: int, count: int) -> Indices:
        """A fold for each entity of a side, so that what other folds teach owes it nothing."""
        return (np.arange(self.shape[side]) if self.clusters is None else self.clusters) % count
