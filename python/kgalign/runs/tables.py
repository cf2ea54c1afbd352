"""A run's arrays of indices, as tables of identifiers."""

from typing import cast

import numpy as np
import pyarrow as pa

from kgalign.decide.links import Candidates, Links
from kgalign.graph import SIDES, Floats, Indices, KnowledgeGraph, Task, pair_keys, positions
from kgalign.runtime.checkpoints.state import Arrays


def lookup(pairs: Indices, known: Indices) -> Indices:
    """The row of each pair in `known`, or -1."""
    return positions(pa.array(pair_keys(pairs)), pa.array(pair_keys(known)))


def lookup_either_way(task: Task, pairs: Indices, known: Indices) -> Indices:
    """The same, but a pool's pair may be known the other way round."""
    return lookup(np.sort(pairs), np.sort(known)) if task.pooled else lookup(pairs, known)


def places(groups: Indices) -> Indices:
    """Each item's place in its group, from 0. The items of a group are next to each other."""
    index = np.arange(len(groups))
    starts = np.diff(groups, prepend=-1) != 0
    return index - np.maximum.accumulate(np.where(starts, index, 0))


def names_of(graph: KnowledgeGraph) -> pa.StringArray:
    """A name or a null for each entity. The graphs of a run always have the column."""
    return cast(pa.StringArray, graph.names)


def link_table(task: Task, links: Links) -> pa.Table:
    """left, right, score and confidence. What is not known is null."""
    return pair_table(task.left.identifiers, task.right.identifiers, links)


def pair_table(left: pa.StringArray, right: pa.StringArray, links: Links) -> pa.Table:
    """The same, given both sides' identifiers."""
    confidence = np.full(len(links.pairs), np.nan) if links.confidence is None else links.confidence
    numbers = {"score": _numbers(links.score), "confidence": _numbers(confidence)}
    return pa.table(_identifiers(left, right, links.pairs) | numbers)


def candidate_table(task: Task, candidates: Candidates) -> pa.Table:
    """left, right, rank (from 1, among the left entity's candidates) and score."""
    ranked = {"rank": places(candidates.pairs[:, 0]) + 1, "score": _numbers(candidates.score)}
    ends = _identifiers(task.left.identifiers, task.right.identifiers, candidates.pairs)
    return pa.table(ends | ranked)


def embedding_table(task: Task, embeddings: Arrays) -> pa.Table:
    """graph, entity and vector, and reverse_vector where right-to-left has a space of its own."""
    tables = []
    for side, graph in zip(SIDES[: 2 - task.pooled], (task.left, task.right), strict=False):
        columns = {"graph": pa.repeat(side, graph.num_entities), "entity": graph.identifiers}
        if graph.sources:
            source = pa.array(graph.sources.names).take(graph.sources.of_entity)
            columns = {"graph": source, "entity": graph.entities}
        for column, name in (("vector", side), ("reverse_vector", f"reverse.{side}")):
            if name in embeddings:
                vectors = embeddings[name]
                columns[column] = pa.FixedSizeListArray.from_arrays(
                    vectors.ravel(), vectors.shape[1]
                )
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)


def _identifiers(
    left: pa.StringArray, right: pa.StringArray, pairs: Indices
) -> dict[str, pa.Array]:
    return {"left": left.take(pairs[:, 0]), "right": right.take(pairs[:, 1])}


def _numbers(values: Floats) -> pa.Array:
    return pa.array(values.astype(np.float32), mask=np.isnan(values))
