"""Finds the pairs that are worth measuring."""

import numpy as np

from kgalign.decide.pairs import PairSet
from kgalign.evidence.base import Index
from kgalign.evidence.belief import Belief
from kgalign.graph import Indices, both_ways, distinct_links, no_links
from kgalign.linker.earlier import Earlier
from kgalign.linker.scope import Scope
from kgalign.search.sparse import Keys

_FOUND = 48  # new candidates for an entity, shared out among the indexes
_MIN_FOUND = 5  # from each index, however many there are
_MIN_FOUND_WITH_MODEL = 8  # which finds a few more partners, and costs little beside the training
_FOUND_WHEN_SETTLED = 2  # enough for a better partner to turn up, and for the scorer's decoys
_MOST_ROOM = 16  # so that time grows no faster than the sources: a cluster needs only some pairs
_SETTLED = 2.2  # the log-odds of 0.9


def find_candidates(
    indexes: list[Index],
    belief: Belief,
    shortlist: Indices,
    scope: Scope,
    duplicated: tuple[bool, bool],
    with_model: bool,
    earlier: Earlier | None = None,
) -> PairSet:
    """The shortlist, and each entity's nearest among those that are not yet settled.

    An entity is never settled if its partners' source has duplicates. The `earlier` candidates
    stand in for a search, except for their open entities, which search among all.
    """
    is_settled = belief.log_odds > _SETTLED
    free, everyone = scope.free(belief.pairs[is_settled]), scope.free(no_links())
    open_ = [everyone[side] if duplicated[1 - side] else free[side] for side in (0, 1)]
    settled = belief.pairs[is_settled & np.isfinite(belief.log_odds)]
    count = max(_FOUND // max(len(indexes), 1), _MIN_FOUND_WITH_MODEL if with_model else _MIN_FOUND)
    # In a pool an entity also finds itself, and has a partner to find in each source.
    room = min(1 + len(scope.sources.sizes) // 3, _MOST_ROOM) if scope.sources else 0
    unknown = list(everyone if any(duplicated) else scope.free(belief.known))
    parts, searched = [shortlist], open_
    if earlier:
        searched = unknown
        open_ = [own[earlier.open[side][own]] for side, own in enumerate(searched)]
        parts, settled = [shortlist, earlier.candidates.pairs], settled[:0]
    for vectors, owners in indexes:
        for side, order in enumerate((1,) if scope.pooled else (1, -1)):
            entities = [
                open_[side],
                np.setdiff1d(settled[:, side], open_[side]),
                searched[1 - side],
            ]
            sides = side, side, 1 - side
            if owners:
                entities = [
                    np.flatnonzero(np.isin(owners[own], chosen))
                    for own, chosen in zip(sides, entities, strict=True)
                ]
            keys = Keys(vectors[1 - side], entities[2])
            asking = [(entities[0], count + room), (entities[1], _FOUND_WHEN_SETTLED)]
            found = np.concatenate([keys.nearest(vectors[side], *lot) for lot in asking])[
                :, ::order
            ]
            if owners:
                found = np.column_stack([owners[0][found[:, 0]], owners[1][found[:, 1]]])
            parts.append(found)
    pairs = distinct_links(*parts, without=belief.known if belief.plural else None)
    pairs = both_ways(pairs) if scope.pooled else pairs
    found_pairs = PairSet(pairs[scope.allows(pairs)], belief.shape)
    # An entity of the shortlist, or of an earlier candidate, may have got a known link since.
    return found_pairs.subset(found_pairs.within(*unknown))
