"""Evidence from where two entities are: how far apart, and how many others are as near."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.spatial import KDTree

from kgalign.evidence.base import Comparison, Evidence, Index, State, both_ends
from kgalign.evidence.batch import Batch
from kgalign.evidence.belief import Belief
from kgalign.features.positions import EARTH_KM, entity_positions
from kgalign.features.sparse import count_matrix
from kgalign.graph import Floats, Indices

KIND = "position"
_NEAR_KM = 0.01  # nearer than a building is wide is the same place
_NEIGHBOURS = 4


class _Placed(NamedTuple):
    """For each entity of a side."""

    places: Floats
    spacing: Floats
    """How remote the last of its few nearest on the other side is."""
    nearest: csr_array
    """[entities, the other side's]: 1 for those."""


class Positions(Evidence):
    """Takes each graph's `entity_positions`."""

    def __init__(self, left: Floats, right: Floats) -> None:
        self._known = [np.flatnonzero(np.isfinite(own[:, 0])) for own in (left, right)]
        self._trees = [
            KDTree(own[rows] * EARTH_KM)
            for own, rows in zip((left, right), self._known, strict=True)
        ]
        self._themselves = [eye_array(len(own), dtype="f", format="csr") for own in (left, right)]
        self._sides = self._placed(0, left), self._placed(1, right)
        # Each left entity is a token, which the right entities near it have too.
        holders = (self._sides[0].nearest.T + self._sides[1].nearest).tocsr()
        self._comparison = _between(*self._sides, Index((self._themselves[0], holders)))
        self._comparison.extensions.append(self._extension)

    def compare(self, belief: Belief, state: State) -> Comparison:
        return self._comparison

    def _extension(self, batch: Batch) -> Comparison:
        own = self._placed(batch.side, entity_positions(batch.graph, batch.content.values))
        index = Index(batch.beside(own.nearest, self._themselves))
        return _between(*batch.beside(own, self._sides), index)

    def _placed(self, side: int, places: Floats) -> _Placed:
        places, other = places * EARTH_KM, self._known[1 - side]
        known, spacing = np.flatnonzero(np.isfinite(places[:, 0])), np.zeros(len(places), "f")
        distance, found = self._trees[1 - side].query(places[known], np.arange(_NEIGHBOURS) + 1)
        spacing[known] = _remoteness(np.minimum(distance[:, -1], 2 * EARTH_KM))
        rows, ranks = np.nonzero(found < len(other))
        shape = len(places), self._themselves[1 - side].shape[0]
        return _Placed(places, spacing, count_matrix(known[rows], other[found[rows, ranks]], shape))


def _between(left: _Placed, right: _Placed, index: Index) -> Comparison:
    def measure(pairs: Indices) -> dict[str, Floats]:
        x, y = pairs.T
        distance = np.linalg.norm(left.places[x] - right.places[y], axis=1)
        placed, apart = np.isfinite(distance), _remoteness(np.nan_to_num(distance))
        room = left.spacing[x] - apart, right.spacing[y] - apart
        measured = {"both placed": placed, "distance": apart, **both_ends("room", *room)}
        return {name: values * placed for name, values in measured.items()}

    comparison = Comparison(indexes=[index])
    comparison.add_all(KIND, measure)
    return comparison


def _remoteness(kilometres: Floats) -> Floats:
    return np.log1p(kilometres / _NEAR_KM)
