"""First links without seeds, from values and names that single out one entity on each side.

Unrelated graphs also share some of those, by chance. But chance pairs two entities of the same
graph as readily as two of different graphs, so the pairs within each graph tell how many of the
pairs across are accidents. A way of pairing is used only when few are.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from kgalign.decide.pairs import PairSet
from kgalign.evidence.values import SharedValues
from kgalign.features.sparse import count_matrix, row_of_entries, with_values
from kgalign.features.values import Values
from kgalign.graph import Indices, distinct_links, one_to_one, positions
from kgalign.ops.sparse import Vectors, pair_dots
from kgalign.search.sparse import nearest

_MAX_ACCIDENTS = 0.2
_MAX_ATTRIBUTES = 4  # that may have a value once, before it is too common to try
_MAX_DISTANCES = (0.3, 0.1, 1e-3)  # 1 - cosine; the loosest that is beyond chance is used
_MAX_DISTANCE_RATIO = 0.4  # of the nearest name to the next nearest


def first_links(values: SharedValues | None, names: list[tuple[Vectors, Vectors]]) -> Indices:
    """Links that are probably right, less those that contradict each other."""
    found = [_by_name(*vectors) for vectors in names]
    links = distinct_links(*found, *([] if values is None else [_by_value(values)]))
    return links[one_to_one(links)]


def _beyond_chance(across: Any, left: Any, right: Any, size: Any) -> NDArray[np.bool_]:
    """Whether few pairs across are accidents, given the pairs within the left and the right."""
    unseen = np.minimum(size / 200, 1)
    accidents = 2 * np.sqrt((left + unseen) * (right + unseen))
    return (across >= 2) & (accidents <= _MAX_ACCIDENTS * across)


class _Census:
    """[values, attributes] matrices that say how often one graph has each value."""

    def __init__(self, values: Values, code: Indices, following: Indices) -> None:
        shape = len(following), int(values.attribute.max()) + 1
        counts = count_matrix(code, values.attribute, shape)
        value, attribute = row_of_entries(counts), counts.indices
        self.sizes = np.bincount(attribute, minlength=shape[1])
        # Row numbers and other serial codes agree between any two files.
        continued = np.isin(following[value] << 32 | attribute, value << 32 | attribute)
        serial = np.bincount(attribute, continued, shape[1]) > self.sizes / 2
        usable = ~serial[attribute] & (np.diff(counts.indptr) <= _MAX_ATTRIBUTES)[value]
        self.ever = _cells(counts, usable)
        self.once, self.twice = (_cells(counts, usable & (counts.data == n)) for n in (1, 2))
        holders = csr_array((values.entity + 1.0, (code, values.attribute)), shape=shape)
        self.holder = holders.multiply(self.once).tocsr()
        """Where a value occurs once: its entity, plus 1."""


def _by_value(values: SharedValues) -> Indices:
    """Entities that alone have some value, under each pair of attributes that beats chance."""
    following = _following(values.vocabulary)
    left, right = (
        _Census(side, code, following)
        for side, code in zip(values.sides, values.codes, strict=True)
    )
    across = (left.once.T @ right.once).tocoo()
    if not across.nnz:
        return distinct_links()
    a, b = across.coords
    within_left = left.twice.sum(axis=0)[a] - (left.twice.T @ right.ever).tocsr()[a, b]
    within_right = right.twice.sum(axis=0)[b] - (left.ever.T @ right.twice).tocsr()[a, b]
    size = np.minimum(left.sizes[a], right.sizes[b])
    trusted = _beyond_chance(across.data, within_left, within_right, size)
    fields = count_matrix(a[trusted], b[trusted], across.shape)

    # [values, right attributes]: how many left attributes that go with it have the value once.
    reached = (left.once @ fields).multiply(right.once).tocoo()
    cells = tuple(axis[reached.data == 1] for axis in reached.coords)
    if not len(cells[0]):
        return distinct_links()
    holders = (left.holder @ fields)[cells], right.holder[cells]
    return np.column_stack(holders).astype(np.int64) - 1


def _cells(matrix: csr_array, chosen: NDArray[np.bool_]) -> csr_array:
    ones = with_values(matrix, chosen.astype(np.float32)).copy()
    ones.eliminate_zeros()
    return ones


def _following(vocabulary: pa.StringArray) -> Indices:
    """For each value that ends in a number, the value that ends in the next number, or -1."""
    parts = pc.extract_regex(vocabulary, r"^(?P<stem>.*?)(?P<number>\d{1,15})$")
    number = pc.if_else(parts.is_valid(), parts.field("number"), None).cast(pa.int64())
    spelt, after = (
        pc.binary_join_element_wise(parts.field("stem"), pc.add(number, step).cast(pa.string()), "")
        for step in (0, 1)
    )
    return positions(after, spelt)


def _by_name(left: Vectors, right: Vectors) -> Indices:
    """Entities of either graph whose names are far nearer to each other than to any other."""
    pooled = (
        vstack([left, right], format="csr")
        if isinstance(left, csr_array)
        else torch.cat([left, right])
    )
    split, total = left.shape[0], pooled.shape[0]
    everyone = np.arange(total)
    found = nearest(pooled, pooled, [(everyone, 6)], everyone)
    others = found[found[:, 0] != found[:, 1]]
    pairs = PairSet(distinct_links(others, others[:, ::-1]), (total, total))
    cosine = pair_dots(pooled, pooled, pairs.pairs)
    best = pairs.best(0, cosine, 2)
    first, second = 1 - np.append(cosine, 0)[best].T
    clear = first + 1e-4 < _MAX_DISTANCE_RATIO * second
    partner = np.where(clear, np.append(pairs.ends[1], -1)[best[:, 0]], -1)
    x = np.flatnonzero((partner > everyone) & (partner[partner] == everyone))
    y = partner[x]
    across = (x < split) & (y >= split)
    for distance in _MAX_DISTANCES:
        near = first[x] < distance
        crossing, on_left, on_right = [
            np.sum(near & kind) for kind in (across, y < split, x >= split)
        ]
        if _beyond_chance(crossing, on_left, on_right, min(split, total - split)):
            return np.column_stack([x, y - split])[near & across]
    return distinct_links()
