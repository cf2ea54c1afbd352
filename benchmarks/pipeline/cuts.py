"""Cutting a task whose every link is known down to a lower overlap."""

import numpy as np
from numpy.typing import NDArray

from kgalign.graph import Indices, KnowledgeGraph, Task, distinct_links
from kgalign.graph.pruning import renumbered, subgraph

Mask = NDArray[np.bool_]


def cut(task: Task, truth: Indices, overlap: float, seed: int) -> Task:
    """The task less one end of some links. It has no seeds, and the other links as test links.

    Of the entities that had a partner and remain, the share `overlap` on each side still have one.
    Nodes that only deleted entities point to, such as their addresses, go with them.
    """
    if not 0 <= overlap <= 1:
        raise ValueError(f"The overlap must be between 0 and 1, not {overlap}.")
    # Each side keeps k whole links and half of the others' ends: overlap = k / (k + (n - k) / 2).
    whole = round(len(truth) * overlap / (2 - overlap))
    broken = np.random.default_rng(seed).permutation(truth)[whole:]
    kept = []
    for side, graph in enumerate((task.left, task.right)):
        deleted, linked = (_mask(graph, links[:, side]) for links in (broken[side::2], truth))
        kept.append(~_with_dependants(graph, deleted, spared=linked))
    return _restricted(task, truth, *kept)


def linked_only(task: Task, truth: Indices, count: int, seed: int) -> Task:
    """Only the ends of `count` random links, which as test links are then a complete truth."""
    links = np.random.default_rng(seed).permutation(truth)[:count]
    return _restricted(task, truth, _mask(task.left, links[:, 0]), _mask(task.right, links[:, 1]))


def _mask(graph: KnowledgeGraph, entities: Indices) -> Mask:
    return np.bincount(entities, minlength=graph.num_entities) > 0


def _with_dependants(graph: KnowledgeGraph, deleted: Mask, spared: Mask) -> Mask:
    heads, _, tails = graph.triples.T
    dependent = _mask(graph, tails) & ~spared
    while (orphans := dependent & ~deleted & ~_mask(graph, tails[~deleted[heads]])).any():
        deleted = deleted | orphans
    return deleted


def _restricted(task: Task, truth: Indices, left: Mask, right: Mask) -> Task:
    """The task among the entities that these masks keep."""
    links = truth[left[truth[:, 0]] & right[truth[:, 1]]]
    links = np.column_stack([renumbered(left, links[:, 0]), renumbered(right, links[:, 1])])
    graphs = subgraph(task.left, left), subgraph(task.right, right)
    return Task(*graphs, test_links=distinct_links(links))
