"""The links that a round's evidence rests on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from kgalign.graph import Floats, Indices, one_to_one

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
        return links[one_to_one(links) | np.isinf(self.log_odds[likely])]
