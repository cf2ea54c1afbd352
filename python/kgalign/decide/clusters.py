"""From the scored pairs of a pool to clusters, by agglomeration on their probabilities.

Transitive closure would let one wrong link join two large clusters. Here two clusters merge only
if their members mostly have a likely link into the other one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from kgalign.decide.cardinality import Cardinality
from kgalign.graph import Floats, Indices, both_ways, distinct_links, pair_keys
from kgalign.graph.links import self_links
from kgalign.graph.rows import ranges, scrambled, sums

_FAINT = 0.01  # a less probable pair changes no merge
_RARE_DUPLICATES = 0.02  # of a source's entities: with fewer, one is likelier a mistake
_LIKELY = 0.5  # all merges that are this sure come before any that is not
_BRIDGES = 2  # of the clusters that one touches: the largest, into which the others merge too
_IMPLIED = 4  # further sources that a member is paired with; all of them would cost their square
_WITNESSES = 3  # links from the larger cluster, for each further member of the smaller


class Merges(NamedTuple):
    """A forest. Any of its links, with the known ones, give consistent clusters."""

    positions: Indices
    """Among the pairs: the likeliest one between the two clusters."""
    confidence: Floats
    joined: Indices
    """How many pairs of entities each merge puts together."""


def components(links: Indices, size: int) -> Indices:
    """For each entity, the first entity that a chain of links joins it to."""
    edges = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(size, size))
    _, label = connected_components(edges, directed=False)
    return np.unique(label, return_index=True)[1][label]


def free_of_duplicates(pairs: Indices, probability: Floats, pool: Cardinality) -> NDArray[np.bool_]:
    """Which sources have hardly any entity with a likely partner in the same source."""
    likely, source = np.concatenate([pairs[probability > 0.5], pool.known]), pool.source[0]
    own, other = source[likely].T
    within = np.unique(likely[own == other])
    return np.bincount(source[within], minlength=len(pool.sizes)) < _RARE_DUPLICATES * pool.sizes


def held_sources(
    cluster: Indices, source: Indices, counted: NDArray[np.bool_]
) -> NDArray[np.uint64]:
    """[clusters, words]: a bit for the source of each of a cluster's `counted` entities."""
    held = np.zeros((len(cluster), source.max() // 64 + 1), np.uint64)
    bits = np.uint64(1) << (source[counted] % 64).astype(np.uint64)
    np.bitwise_or.at(held, (cluster[counted], source[counted] // 64), bits)
    return held


def agglomerate(
    pairs: Indices, probability: Floats, pool: Cardinality, rejected: Indices, least: float
) -> Merges:
    """Merge the clusters that are each other's best, until no merge has the `least` confidence.

    No cluster gets both ends of a rejected pair. Nor does it get two entities of a source that is
    free of duplicates, unless they are themselves a likely pair.
    """
    source, size = pool.source[0], len(pool.source[0])
    clean = free_of_duplicates(pairs, probability, pool)[source]
    position = np.flatnonzero((pairs[:, 0] < pairs[:, 1]) & (probability > _FAINT))
    position = position[np.argsort(-probability[position], kind="stable")].repeat(2)
    own, other = pairs[position[::2]].ravel(), pairs[position[::2], ::-1].ravel()
    label = components(pool.known, size)
    held = held_sources(label, source, clean)
    merges = [Merges(position[:0], probability[:0], position[:0])]
    overlap, floor = _shared_partners(pairs, probability, size), max(least, _LIKELY)
    while True:
        # An entity's likeliest pair into each other cluster is all that counts from here on.
        _, first = np.unique(own << 32 | label[other], return_index=True)
        first = np.sort(first[label[own[first]] != label[other[first]]])
        own, other, position = own[first], other[first], position[first]
        sizes, chance = np.bincount(label, minlength=size), probability[position]
        keys, best, group = np.unique(
            label[own] << 32 | label[other], return_index=True, return_inverse=True
        )
        a, b = keys >> 32, keys & 0xFFFFFFFF
        reverse = np.argsort(b << 32 | a)
        confidence = _affinity(sums(group, chance, len(keys)), reverse, sizes[a], sizes[b])
        twins = np.bincount(group, (source[own] == source[other]) & (chance > 0.5), len(keys))
        barred = (held[a] & held[b]).any(axis=1) & (twins + twins[reverse] == 0)
        barred |= np.isin(keys, pair_keys(label[rejected]))
        if not (~barred & (confidence >= floor)).any():
            floor = least
        if not len(open_ := np.flatnonzero(~barred & (confidence >= floor))):
            return Merges(*map(np.concatenate, zip(*merges, strict=True)))

        unbound = (sizes == 1) & ~held.any(axis=1)
        unbound[label[rejected]] = False
        # A link whose ends have no partners in common may be a bridge, so it waits for the others.
        urgency = (confidence * (1 + overlap[position[best]]))[open_]
        chosen = open_[_joining(a[open_], b[open_], urgency, sizes, unbound)]
        a, b = a[chosen], b[chosen]
        order = np.argsort(b, kind="stable")
        earlier = np.empty(len(b), np.int64)  # those that join one cluster together pair up too
        earlier[order] = np.arange(len(b)) - np.searchsorted(b[order], b[order])
        joined = sizes[a] * (sizes[b] + earlier)
        # A merge that rests on a less sure one is no surer than that.
        capped = np.minimum(confidence[chosen], 1 if floor >= _LIKELY else _LIKELY - _FAINT)
        merges.append(Merges(position[best[chosen]], capped, joined))
        np.bitwise_or.at(held, b, held[a])
        target = np.arange(size)
        target[a] = b
        label = target[label]


def _shared_partners(pairs: Indices, probability: Floats, size: int) -> Floats:
    """For each pair, the share of one end's likely partners that the other has too."""
    from kgalign.ops.sparse import pair_dots  # evaluation has no need of torch

    likely = np.concatenate([pairs[probability > _LIKELY], self_links(size)])
    near = coo_array(
        (np.ones(len(likely), np.float32), tuple(likely.T)), shape=(size, size)
    ).tocsr()
    return pair_dots(near, near, pairs) / np.diff(near.indptr)[pairs].min(axis=1)


def bridging_pairs(likely: Indices, cluster: Indices) -> Indices:
    """Further pairs to measure between clusters that a likely pair joins: one for each member.

    In a large cluster, all of an entity's nearest candidates may be in its own part.
    """
    ends = distinct_links(cluster[likely])
    ends = ends[ends[:, 0] != ends[:, 1]]
    sizes, members = (
        np.bincount(cluster, minlength=len(cluster)),
        np.argsort(cluster, kind="stable"),
    )
    ends = ends[np.lexsort((-sizes[ends[:, 1]], ends[:, 0]))]
    ends = ends[np.arange(len(ends)) - np.searchsorted(ends[:, 0], ends[:, 0]) < _BRIDGES]
    starts = np.cumsum(sizes) - sizes
    row, place = ranges(starts[ends[:, 0]], sizes[ends[:, 0]])
    other = ends[row, 1]
    return np.column_stack([members[place], members[starts[other] + place % sizes[other]]])


def implied_pairs(cluster: Indices, source: Indices) -> Indices:
    """Pairs of one cluster's members from different sources, both ways round, a few for each."""
    keys, members = np.unique(cluster << 32 | source, return_index=True)
    pairs = [
        np.column_stack([members[:-step], members[step:]])[keys[:-step] >> 32 == keys[step:] >> 32]
        for step in range(1, _IMPLIED + 1)
    ]
    return both_ways(np.concatenate(pairs))


def _affinity(support: Floats, reverse: Indices, own: Indices, other: Indices) -> Floats:
    """How likely two clusters are to be one, from each member's likeliest link into the other.

    All of the smaller should have one, and enough of the larger that a single vague record, which
    is like everyone, joins nothing but itself.
    """
    mean = support / np.minimum(own, _WITNESSES * (other - 1) + 1)
    return np.minimum(np.minimum(mean, mean[reverse]), 1)


def _joining(
    a: Indices, b: Indices, urgency: Floats, sizes: Indices, unbound: NDArray[np.bool_]
) -> Indices:
    """The positions of the moves of a cluster `a` into a cluster `b` that are made in one step.

    Lone entities that nothing bars join their best cluster together, so that the steps are few
    even if thousands have one hub.
    """
    # Ties fall in a random order, which pairs off far more of them than the order of the numbers.
    ties = scrambled(np.minimum(a, b) << 32 | np.maximum(a, b))
    order = np.lexsort((ties, -urgency, a))
    best = order[np.diff(a[order], prepend=-1) != 0]
    wanted = np.full(len(sizes), -1)
    wanted[a[best]] = b[best]
    a, b = a[best], b[best]
    mutual = (wanted[b] == a) & ((sizes[a] < sizes[b]) | ((sizes[a] == sizes[b]) & (a > b)))
    grows = np.zeros(len(sizes), bool)
    grows[b[mutual]] = sizes[a[mutual]] == 1
    return best[mutual | (unbound[a] & grows[b] & (wanted[b] != a))]


def memberships(links: Indices, confidence: Floats, size: int) -> tuple[Indices, Floats]:
    """Each entity's cluster, and the weakest link on its way to the cluster's surest member.

    That is NaN for an entity in no link.
    """
    cluster, strongest = components(links, size), np.full(size, np.nan)
    np.fmax.at(strongest, links.ravel(), confidence.repeat(2))
    support = np.bincount(links.ravel(), confidence.repeat(2), size)
    order = np.lexsort((-support, -strongest, cluster))
    cores = order[np.diff(cluster[order], prepend=-1) != 0]
    # One further node above all the cores makes the forest a single tree.
    edges = np.concatenate([links, np.column_stack([cores, np.full(len(cores), size)])])
    tree = coo_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(size + 1, size + 1))
    parent = breadth_first_order(tree.tocsr(), size, directed=False)[1]
    parent[size] = size
    weakest = np.append(strongest, 1)
    for ends in (links, links[:, ::-1]):
        upward = parent[ends[:, 0]] == ends[:, 1]
        weakest[ends[upward, 0]] = confidence[upward]
    while (parent != size).any():
        weakest, parent = np.minimum(weakest, weakest[parent]), parent[parent]
    return cluster, weakest[:size]
