"""Sets of links: int64 [n, 2] arrays of left and right entities."""

import numpy as np
from numpy.typing import NDArray

from kgalign.graph.knowledge_graph import Indices


def no_links() -> Indices:
    return np.empty((0, 2), np.int64)


def pair_keys(pairs: Indices) -> Indices:
    """One integer a pair, which sorts as the pairs do."""
    return (pairs[:, 0].astype(np.int64, copy=False) << 32) | pairs[:, 1]


def among(pairs: Indices, others: Indices) -> NDArray[np.bool_]:
    """Which of `pairs` are also in `others`."""
    return np.isin(pair_keys(pairs), pair_keys(others))


def distinct_links(*links: Indices, without: Indices | None = None) -> Indices:
    """The union of these sets of links, sorted, less those in `without`."""
    keys = np.sort(np.concatenate([pair_keys(part) for part in (no_links(), *links)]))
    keys = keys[np.diff(keys, prepend=-1) != 0]
    if without is not None:
        keys = keys[~np.isin(keys, pair_keys(without))]
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def both_ways(links: Indices) -> Indices:
    """A pool's links and their reverses, sorted, less any of an entity with itself."""
    links = links[links[:, 0] != links[:, 1]]
    return distinct_links(links, links[:, ::-1])


def self_links(count: int) -> Indices:
    """Each of a pool's first so many entities with itself."""
    return np.arange(count).repeat(2).reshape(-1, 2)


def one_to_one(links: Indices) -> NDArray[np.bool_]:
    """Which links share no entity with another."""
    left, right = (np.bincount(ends)[ends] == 1 for ends in links.T)
    return left & right


def unlinked(links: Indices, sizes: tuple[int, int]) -> tuple[Indices, Indices]:
    """The left and the right entities that are in none of the links, sorted."""
    left, right = (
        np.flatnonzero(np.bincount(ends, minlength=size) == 0)
        for ends, size in zip(links.T, sizes, strict=True)
    )
    return left, right


def locate(sorted_keys: NDArray[np.integer], keys: NDArray[np.integer]) -> Indices:
    """The first position of each key in `sorted_keys`, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    found = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[found] == keys, found, -1)
