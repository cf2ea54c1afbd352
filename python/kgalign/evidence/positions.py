"""Evidence from where two entities are: how far apart, and how many others are as near."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from kgalign.evidence.base import Comparison, Evidence, Index, State, both_ends
from kgalign.evidence.belief import Belief
from kgalign.features.positions import EARTH_KM
from kgalign.features.sparse import count_matrix
from kgalign.graph import Floats, Indices

KIND = "position"
_NEAR_KM = 0.01  # nearer than a building is wide is the same place
_NEIGHBOURS = 4


class Positions(Evidence):
    """Takes each graph's `entity_positions`."""

    def __init__(self, left: Floats, right: Floats) -> None:
        self._places = left * EARTH_KM, right * EARTH_KM
        known = [np.flatnonzero(np.isfinite(places[:, 0])) for places in self._places]
        self._spacing, nearest = [], []
        for side, places in enumerate(self._places):
            other = known[1 - side]
            tree = KDTree(self._places[1 - side][other])
            distance, found = tree.query(places[known[side]], np.arange(_NEIGHBOURS) + 1)
            spacing = np.zeros(len(places), np.float32)
            spacing[known[side]] = _remoteness(np.minimum(distance[:, -1], 2 * EARTH_KM))
            self._spacing.append(spacing)
            rows, places_ = np.nonzero(found < len(other))
            nearest.append((known[side][rows], other[found[rows, places_]]))
        # Each left entity is a token, which the right entities near it have too.
        near = np.append(nearest[0][1], nearest[1][0]), np.append(nearest[0][0], nearest[1][1])
        tokens = count_matrix(known[0], known[0], (len(left), len(left)))
        holders: csr_array = count_matrix(*near, (len(right), len(left)))
        self._comparison = Comparison(indexes=[Index((tokens, holders))])
        self._comparison.add_all(KIND, self._measure)

    def compare(self, belief: Belief, state: State) -> Comparison:
        return self._comparison

    def _measure(self, pairs: Indices) -> dict[str, Floats]:
        left, right = pairs.T
        distance = np.linalg.norm(self._places[0][left] - self._places[1][right], axis=1)
        placed, apart = np.isfinite(distance), _remoteness(np.nan_to_num(distance))
        room = self._spacing[0][left] - apart, self._spacing[1][right] - apart
        measured = {"both placed": placed, "distance": apart, **both_ends("room", *room)}
        return {name: values * placed for name, values in measured.items()}


def _remoteness(kilometres: Floats) -> Floats:
    return np.log1p(kilometres / _NEAR_KM)
