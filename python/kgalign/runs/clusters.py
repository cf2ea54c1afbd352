"""The clusters that a run's links make, and the duplicates that they show."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.special import expit

from kgalign.decide.clusters import components, memberships
from kgalign.errors import InputError
from kgalign.graph import SIDES, Indices, Task
from kgalign.runs.result import Result


def cluster_table(result: Result) -> pa.Table:
    """source, entity, cluster and confidence, with the largest clusters first.

    The confidence of an entity that is alone is that of its having no partner.
    """
    graph, links = result.task.left, result.links(with_seeds=True)
    if graph.sources is None:
        raise InputError("This run has links, and no clusters: `kgalign resolve` makes those.")
    assert links.confidence is not None
    first, confidence = memberships(links.pairs, links.confidence, graph.num_entities)
    tempted = np.zeros(graph.num_entities)
    np.maximum.at(tempted, result.candidates.pairs[:, 0], expit(result.candidates.score))
    confidence = np.where(np.isnan(confidence), 1 - tempted, confidence).astype(np.float32)
    source = graph.sources.of_entity
    order = np.lexsort((-confidence, source, first, -np.bincount(first)[first]))
    return pa.table(
        {
            "source": pa.array(graph.sources.names).take(source[order]),
            "entity": graph.entities.take(order),
            "cluster": np.cumsum(np.diff(first[order], prepend=-1) != 0),
            "confidence": confidence[order],
        }
    )


def recounted(result: Result) -> Result:
    """With the record's counts of each source's duplicates, and of a pool's clusters."""
    task, links, counts = result.task, result.links(with_seeds=True).pairs, result.record["counts"]
    names = task.left.sources.names if task.left.sources else SIDES
    repeats = (_distinct(task, task.known_links) - _distinct(task, links)).tolist()
    duplicates = {name: count for name, count in zip(names, repeats, strict=True) if count > 0}
    if task.pooled:
        counts = counts | {
            "clusters": int((np.bincount(components(links, task.sizes[0])) > 1).sum())
        }
    return replace(result, record=result.record | {"counts": counts, "duplicates": duplicates})


def _distinct(task: Task, links: Indices) -> Indices:
    """How many different things each source holds, if these links are right."""
    if task.left.sources:
        source = task.left.sources.of_entity
    else:
        source, links = np.repeat([0, 1], task.sizes), links + np.array([0, task.sizes[0]])
    return np.bincount(np.unique(source << 32 | components(links, len(source))) >> 32)
