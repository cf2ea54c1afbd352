"""Scores clusters against reference clusters, without listing their pairs."""

import numpy as np
from scipy.sparse import csr_array

from kgalign.evaluation.metrics import rates
from kgalign.evaluation.protocols import Metrics
from kgalign.graph import Indices


def evaluate_clusters(
    found: Indices, reference: Indices, known: Indices, source: Indices, *, complete: bool = False
) -> Metrics:
    """Each argument has a number for each entity: of its cluster, or of its source.

    `links` counts the pairs of entities in one cluster, less those that the `known` links join.
    Unless the reference is `complete`, a pair is judged only if it gives one of the two a partner
    in the other's source. `clusters` counts those of two or more that are right as a whole.
    """
    right = _pairs(found, reference) - _pairs(found, reference, known)
    every = _pairs(found) - _pairs(known)
    judged = every
    if not complete:
        judged = _judged(found, reference, source) - _judged(known, reference, source)
    true = _pairs(reference) - _pairs(reference, known)

    own, other = (np.bincount(cluster)[cluster] for cluster in (found, reference))
    _, first, shared = np.unique(found << 32 | reference, return_index=True, return_counts=True)
    whole = (shared > 1) & (shared == own[first]) & (shared == other[first])
    listed = np.unique(found[(own > 1) & ((other > 1) | complete)])
    return {
        "links": rates(right, judged, true) | {"unjudged": every - judged},
        "clusters": rates(int(whole.sum()), len(listed), len(np.unique(reference[other > 1]))),
    }


def _pairs(*clusterings: Indices) -> int:
    """How many pairs are together in all of these."""
    key = np.zeros(len(clusterings[0]), np.int64)
    for cluster in clusterings:
        _, key, sizes = np.unique(key << 32 | cluster, return_inverse=True, return_counts=True)
    return int(sizes @ (sizes - 1)) // 2


def _judged(found: Indices, reference: Indices, source: Indices) -> int:
    """How many of the found pairs have an entity with a known partner in the other's source."""
    size, count, ones = len(found), int(source.max()) + 1, np.ones(len(found), np.int64)
    own = csr_array((ones, (np.arange(size), source)), shape=(size, count))
    members = csr_array((ones, (reference, source)), shape=(size, count))
    partnered = (members[reference] - own) > 0
    # A group is the members of one found cluster that are in one source.
    groups, group, sizes = np.unique(
        found * count + source, return_inverse=True, return_counts=True
    )
    knowing = csr_array((ones, (group, np.arange(size))), shape=(len(groups), size)) @ partnered
    cells = knowing.tocoo()
    cluster, home = np.divmod(groups[cells.row], count)
    opposite = np.searchsorted(groups, cluster * count + cells.col).clip(max=len(groups) - 1)
    there = groups[opposite] == cluster * count + cells.col
    if not there.any():
        return 0
    one, itself = cells.data[there], (home == cells.col)[there]
    both = one @ (knowing[opposite[there], home[there]] - itself)
    return int(one @ (sizes[opposite[there]] - itself) - both // 2)
