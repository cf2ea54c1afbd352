"""Finds the pairs that are worth measuring."""

import numpy as np

from kgalign.decide.pairs import PairSet
from kgalign.evidence.base import Index
from kgalign.evidence.belief import Belief
from kgalign.graph import Indices, distinct_links
from kgalign.linker.scope import Scope
from kgalign.search.sparse import nearest

_FOUND = 48  # new candidates for an entity, shared out among the indexes
_MIN_FOUND = 5  # from each index, however many there are
_FOUND_WHEN_SETTLED = 2  # enough for a better partner to turn up, and for the scorer's decoys
_SETTLED = 2.2  # the log-odds of 0.9


def find_candidates(
    indexes: list[Index], belief: Belief, shortlist: Indices, scope: Scope
) -> PairSet:
    """The shortlist, and each entity's nearest among those that are not yet settled."""
    is_settled = belief.log_odds > _SETTLED
    open_ = scope.free(belief.pairs[is_settled])
    settled = belief.pairs[is_settled & np.isfinite(belief.log_odds)]
    count = max(_FOUND // max(len(indexes), 1), _MIN_FOUND)
    parts = [shortlist]
    for vectors, owners in indexes:
        for side, order in enumerate((1, -1)):
            entities = [open_[side], settled[:, side], open_[1 - side]]
            sides = side, side, 1 - side
            if owners:
                entities = [
                    np.flatnonzero(np.isin(owners[own], chosen))
                    for own, chosen in zip(sides, entities, strict=True)
                ]
            asking = [(entities[0], count), (entities[1], _FOUND_WHEN_SETTLED)]
            found = nearest(vectors[side], vectors[1 - side], asking, entities[2])[:, ::order]
            if owners:
                found = np.column_stack([owners[0][found[:, 0]], owners[1][found[:, 1]]])
            parts.append(found)
    pairs = distinct_links(*parts)
    return PairSet(pairs[scope.allows(pairs)], belief.shape)
