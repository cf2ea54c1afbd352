"""First links without seeds, from values and names that single out one entity on each side.

Unrelated graphs also share some of those, by chance. But chance pairs two entities of the same
graph as readily as two of different graphs, so the pairs within each graph tell how many of the
pairs across are accidents. A way of pairing is used only when few are.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy.sparse import csr_array, vstack

from kgalign.features.sparse import count_matrix, row_of_entries, with_values
from kgalign.graph import distinct_links, positions
from kgalign.matching.base import Floats, Indices
from kgalign.matching.evidence.values import SharedValues
from kgalign.matching.pairs import PairSet, one_to_one
from kgalign.matching.products import Vectors, pair_dots
from kgalign.matching.search import nearest

_MAX_ACCIDENTS = 0.2
_MAX_ATTRIBUTES = 4  # that may have a value once, before it is too common to try
_MAX_DISTANCES = (0.3, 0.1, 1e-3)  # 1 - cosine; the loosest that is beyond chance is used
_MAX_DISTANCE_RATIO = 0.4  # of the nearest name to the next nearest


def first_links(values: SharedValues | None, names: list[tuple[Vectors, Vectors]]) -> Indices:
    """Links that are probably right, less those that contradict each other."""
    found = [_by_name(*vectors) for vectors in names]
    links = distinct_links(*found, *([] if values is None else [_by_value(values)]))
    return links[one_to_one(links)]


def _beyond_chance(across: Floats, left: Floats, right: Floats, size: Floats) -> Floats:
    """Whether few pairs across are accidents, given the pairs within the left and the right."""
    unseen = np.minimum(size / 200, 1)
    accidents = 2 * np.sqrt((left + unseen) * (right + unseen))
    return (across >= 2) & (accidents <= _MAX_ACCIDENTS * across)


def _by_value(values: SharedValues) -> Indices:
    """Entities that alone have some value, for each pair of attributes."""
    size = len(values.vocabulary)
    once, twice, holders, sizes = [], [], [], []
    has = []
    following = _following(values.vocabulary)
    for side, code in zip(values.sides, values.codes, strict=True):
        shape = size, int(side.attribute.max()) + 1
        counts = count_matrix(code, side.attribute, shape)
        value = row_of_entries(counts)
        owners = csr_array((side.entity + 1, (code, side.attribute)), shape=shape)
        # Row numbers and other serial codes agree between any two files.
        chained = np.flatnonzero(following[value] >= 0)
        serial = np.zeros(counts.nnz, bool)
        if len(chained):
            serial[chained] = counts[following[value[chained]], counts.indices[chained]] > 0
        per_attribute = np.bincount(counts.indices, minlength=shape[1])
        dense = np.bincount(counts.indices, serial, shape[1]) > 0.5 * per_attribute
        usable = ~dense[counts.indices] & (np.diff(counts.indptr) <= _MAX_ATTRIBUTES)[value]
        for parts, wanted in ((once, 1), (twice, 2)):
            parts.append(_cells(counts, usable & (counts.data == wanted)))
        has.append(_cells(counts, usable))
        holders.append(owners)
        sizes.append(per_attribute)

    across = (once[0].T @ once[1]).tocoo()
    if not across.nnz:
        return distinct_links()
    a, b = across.coords
    within_left = twice[0].sum(axis=0)[a] - (twice[0].T @ has[1]).tocsr()[a, b]
    within_right = twice[1].sum(axis=0)[b] - (has[0].T @ twice[1]).tocsr()[a, b]
    trusted = _beyond_chance(
        across.data, within_left, within_right, np.minimum(sizes[0][a], sizes[1][b])
    )
    fields = count_matrix(a[trusted], b[trusted], across.shape)

    # [values, right attributes]: the left holder, where one trusted left attribute has the value.
    reached = (once[0] @ fields).multiply(once[1]).tocoo()
    if not reached.nnz:
        return distinct_links()
    left = (once[0].astype(np.int64).multiply(holders[0]) @ fields.astype(np.int64)).tocsr()
    single = reached.data == 1
    cells = reached.row[single], reached.col[single]
    return np.column_stack([left[cells], holders[1][cells]]) - 1


def _cells(matrix: csr_array, chosen: Floats) -> csr_array:
    ones = with_values(matrix, chosen).copy()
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
    pairs = nearest(pooled, pooled, everyone, everyone, 6)
    pairs = PairSet.union([pairs, pairs[:, ::-1]], (total, total), np.column_stack([everyone] * 2))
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
        counts = [np.sum(near & kind) for kind in (across, y < split, x >= split)]
        if _beyond_chance(*counts, min(split, total - split)):
            return np.column_stack([x, y - split])[near & across]
    return distinct_links()
