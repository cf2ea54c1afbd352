"""Keeps an earlier run's links wherever nothing gives a reason to change them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit

from kgalign.decide.clusters import components
from kgalign.decide.links import Estimate, Links
from kgalign.graph import Indices, KnowledgeGraph, Task, among, pair_keys, positions
from kgalign.graph.links import locate
from kgalign.graph.rows import digests
from kgalign.linker.again import moved
from kgalign.linker.base import Matching
from kgalign.linker.examples import FAINT

_REFUTED = 0.1  # an earlier link goes if it falls under this, so that doubtful ones don't flicker


class Decided(NamedTuple):
    """An earlier run's task and proposals, and the confidence from which they were links."""

    task: Task
    proposals: Links
    threshold: float


def revise(earlier: Decided, task: Task, matching: Matching) -> Matching:
    """The matching's links near whatever has changed, and the earlier ones everywhere else."""
    new, estimate, threshold = matching.links, matching.estimate, earlier.threshold
    pairs, rows = moved(earlier.proposals.pairs, earlier.task, task)
    old = replace(earlier.proposals.take(rows), pairs=pairs)
    assert old.confidence is not None and new.confidence is not None and estimate is not None

    # Both sides' entities are numbered together, so that links are the edges of one graph.
    shift = np.array([0, 0 if task.pooled else task.sizes[0]])
    touched = _touched(earlier, task, shift)
    rivals = matching.candidates.pairs[expit(matching.candidates.score) > FAINT] + shift
    touched[rivals[touched[rivals].any(axis=1)]] = True
    group = components(np.concatenate([old.pairs, new.pairs]) + shift, len(touched))
    reopened = np.isin(group, group[touched])[: task.sizes[0]]

    stays, comes = ~reopened[old.pairs[:, 0]], reopened[new.pairs[:, 0]]
    confidence = new.confidence.copy()
    if not task.pooled:
        was_link = among(new.pairs, old.pairs[old.confidence >= threshold])
        holds = was_link & (confidence >= _REFUTED)
        confidence[holds] = np.maximum(confidence[holds], threshold)
    links = Links(
        np.concatenate([old.pairs[stays], new.pairs[comes]]),
        np.append(old.score[stays], new.score[comes]),
        confidence := np.append(old.confidence[stays], confidence[comes]).astype(np.float32),
    )
    order = np.argsort(pair_keys(new.pairs))
    weight = np.append(estimate.weight[order], 1)[
        locate(pair_keys(new.pairs)[order], pair_keys(links.pairs))
    ]
    true_links = max(estimate.true_links, float(confidence @ weight))
    estimate = Estimate(confidence, true_links, estimate.held_back, weight)
    return replace(matching, links=links, estimate=estimate)


def _touched(earlier: Decided, task: Task, shift: Indices) -> NDArray[np.bool_]:
    """The entities that are new or different, newly judged, or have lost a partner."""
    old = earlier.task
    touched = [_changed(old.left, task.left)]
    if not task.pooled:
        touched.append(_changed(old.right, task.right))
    flags = np.concatenate(touched)
    for name in ("known_links", "rejected_links"):
        now, before = getattr(task, name), moved(getattr(old, name), old, task)[0]
        flags[np.concatenate([now[~among(now, before)], before[~among(before, now)]]) + shift] = (
            True
        )
    links = np.concatenate([earlier.proposals.pairs, old.known_links])
    ends = np.column_stack(
        [
            positions(before.qualified.take(own), now.qualified)
            for before, now, own in zip(
                (old.left, old.right), (task.left, task.right), links.T, strict=True
            )
        ]
    )
    flags[(ends + shift)[(ends >= 0) & (ends[:, ::-1] < 0)]] = True
    return flags


def _changed(old: KnowledgeGraph, new: KnowledgeGraph) -> NDArray[np.bool_]:
    """Which of the newer graph's entities the older lacks, or says anything else of."""
    if old is new:
        return np.zeros(new.num_entities, bool)
    place = positions(new.qualified, old.qualified)
    texts: list[pa.Array] = [
        text
        for graph in (old, new)
        for text in (graph.literals["value"].combine_chunks(), graph.names)
    ]
    codes = pa.concat_arrays(texts).fill_null("").dictionary_encode().indices.to_numpy()
    codes = np.split(codes, np.cumsum([*map(len, texts)])[:-1])

    def described(
        graph: KnowledgeGraph, entity: Indices, values: Indices, names: Indices
    ) -> NDArray[np.uint64]:
        attribute = positions(graph.attributes, old.attributes)[
            graph.literals["attribute"].to_numpy()
        ]
        heads, relation, tails = graph.triples.T
        relation, size = positions(graph.relations, old.relations)[relation], graph.num_entities
        return (
            digests(np.arange(size), [names], size)
            + digests(graph.literals["entity"].to_numpy(), [attribute, values], size)
            + digests(heads, [relation, entity[tails], 0], size)
            + digests(tails, [relation, entity[heads], 1], size)
        )

    before = described(old, np.arange(old.num_entities), *codes[:2])
    return (place < 0) | (described(new, place, *codes[2:]) != before[place])
