"""Cutting a task whose every link is known down to a lower overlap."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgalign.graph import Images, Indices, KnowledgeGraph, Task, distinct_links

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
    links = np.column_stack([_renumbered(left, links[:, 0]), _renumbered(right, links[:, 1])])
    graphs = _subgraph(task.left, left), _subgraph(task.right, right)
    return Task(*graphs, test_links=distinct_links(links))


def _renumbered(kept: Mask, entities: Indices) -> Indices:
    return (np.cumsum(kept) - 1)[entities]


def _subgraph(graph: KnowledgeGraph, kept: Mask) -> KnowledgeGraph:
    """All that the graph says of the kept entities. Renumbering keeps its rows sorted."""
    heads, relation, tails = graph.triples[kept[graph.triples[:, ::2]].all(axis=1)].T
    relations, relation = np.unique(relation, return_inverse=True)
    literals = graph.literals.filter(kept[graph.literals["entity"].to_numpy()])
    attributes, attribute = np.unique(literals["attribute"].to_numpy(), return_inverse=True)
    indices = {"entity": _renumbered(kept, literals["entity"].to_numpy()), "attribute": attribute}
    images = graph.images
    if images is not None:
        shown = kept[images.rows]
        images = Images(_renumbered(kept, images.rows[shown]), images.vectors[shown])
    return replace(
        graph,
        entities=graph.entities.filter(kept),
        relations=graph.relations.take(relations),
        attributes=graph.attributes.take(attributes),
        triples=np.column_stack([_renumbered(kept, heads), relation, _renumbered(kept, tails)]),
        literals=pa.table({name: literals[name] for name in literals.column_names} | indices),
        names=None if graph.names is None else graph.names.filter(kept),
        images=images,
    )
