"""From a matcher's result to all that a run keeps."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from kgalign import evaluation
from kgalign.decide.links import Candidates, Estimate
from kgalign.graph import SIGNALS, Indices, Task, distinct_links
from kgalign.linker import Matching
from kgalign.runs.clusters import recounted
from kgalign.runs.jobs import JobDescription
from kgalign.runs.result import THRESHOLDS, Result
from kgalign.runtime import stages
from kgalign.runtime.checkpoints.state import flatten


def assemble(
    description: JobDescription, task: Task, matching: Matching, test_links: Indices
) -> Result:
    """The result in its final order, scored on the test links. The task is the matcher's."""
    record = description | _record(task, matching, description["config"]["min_confidence"])
    record["counts"]["test_links"] = len(test_links)
    result = Result(
        record=record,
        task=task,
        proposals=matching.links.best_first(),
        candidates=_by_entity(matching.candidates),
        scores=matching.scores.to_arrays(),
        linker=flatten(matching.linker.state()) if matching.linker else {},
        correspondences=matching.correspondences,
        curves={"estimated": _estimated_curve(matching.estimate)},
    )
    if trained := matching.trained:
        result = replace(
            result,
            embeddings=trained.embeddings.to_arrays(),
            weights={name: tensor.numpy(force=True) for name, tensor in trained.weights.items()},
            curves=result.curves | {"training": trained.history},
        )
    if task.left.sources:
        record["sources"] = dict(zip(task.left.sources.names, task.left.sources.sizes, strict=True))
    with stages.timed("evaluate"):
        return _scored(recounted(result), matching, test_links)


def _record(task: Task, matching: Matching, min_confidence: float) -> dict[str, Any]:
    trained, estimate = matching.trained, None
    used = {*matching.signals, *(trained.signals if trained else ())}
    if matching.estimate is not None:
        precision, recall = matching.estimate.at(min_confidence)
        held_back = int(matching.estimate.held_back)
        estimate = {"precision": precision, "recall": recall, "held_back": held_back}
    return {
        "inputs": asdict(task.summary),
        "counts": {
            "left_entities": task.left.num_entities,
            "right_entities": task.right.num_entities,
            "seed_links": len(task.once(task.seed_links)),
            "validation_links": len(task.validation_links),
        },
        "signals": [signal for signal in SIGNALS if signal in used],
        "evidence": list(matching.candidates.contributions),
        "scores": matching.scores.kind,
        "trained": trained is not None,
        "linker": matching.linker is not None,
        "estimate": estimate,
        "messages": list(matching.messages),
    }


def _by_entity(candidates: Candidates) -> Candidates:
    order = np.lexsort((-candidates.score, candidates.pairs[:, 0]))
    parts = {
        name: part[order].astype(np.float32) for name, part in candidates.contributions.items()
    }
    return Candidates(candidates.pairs[order], candidates.score[order], parts)


def _estimated_curve(estimate: Estimate | None) -> list[dict[str, float]]:
    points = [] if estimate is None else [(t, *estimate.at(t)) for t in THRESHOLDS]
    return [
        {"threshold": threshold, "precision": float(precision), "recall": float(recall)}
        for threshold, precision, recall in points
        if recall > 0
    ]


def _scored(result: Result, matching: Matching, test_links: Indices) -> Result:
    """The result with its metrics and its precision-recall curve on the test links."""
    reference = distinct_links(test_links, without=result.task.known_links)
    if not len(reference):
        return result
    metrics = evaluation.evaluate(matching.scores, result.found(), reference, result.task.unlinked)
    links = result.proposals
    judged, correct = evaluation.judge(links.pairs, reference)
    certainty = links.score if links.confidence is None else links.confidence
    cuts = () if links.confidence is None else THRESHOLDS
    curve = evaluation.precision_recall_curve(certainty[judged], correct, len(reference), cuts)
    return replace(result, metrics=metrics, curves=result.curves | {"test": curve})
