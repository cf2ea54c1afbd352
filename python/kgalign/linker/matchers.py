"""The `evidence` and `sinkhorn` matchers: fit a linker, predict, and decide."""

from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from kgalign import ops
from kgalign.decide.links import decide
from kgalign.errors import InputError
from kgalign.evidence.base import Correspondence
from kgalign.graph import SIGNALS, Task
from kgalign.linker import schedule
from kgalign.linker.base import Matching, Plan
from kgalign.linker.calibration import ENOUGH_HELD_BACK
from kgalign.linker.copies import with_copies
from kgalign.linker.frozen import AssignedScores
from kgalign.linker.linker import Linker
from kgalign.linker.prepared import Prepared
from kgalign.linker.settings import EvidenceConfig, SinkhornConfig

_NO_LINKS = (
    "No pair is likely to be a link: the graphs share no more than unrelated ones would. "
    "`kgalign review` lists the likeliest pairs. If the graphs do share entities, give some known "
    "links with --links, or try --text-model."
)
_NO_DUPLICATES = (
    "No two entities are likely to be the same. `kgalign review` lists the likeliest pairs."
)
_UNCHECKED = (
    "There are too few seed links to tell how good the model is, so the confidence and the "
    "estimate may be far too high. The evidence matcher needs no seeds for them."
)
_CORRESPONDENCES = pa.schema(
    zip(
        Correspondence._fields,
        [pa.string(), pa.string(), pa.string(), pa.bool_(), pa.float64(), pa.int64()],
        strict=True,
    )
)


def match_on_evidence(task: Task, plan: Plan) -> Matching:
    """Link the entities on all the evidence that there is."""
    prepared = prepare(task, plan)
    if not len(task.known_links) and not {"values", "names"} & {*prepared.signals}:
        raise InputError(
            "There is nothing to start from: no seed links, and no names or attribute values "
            "in use on both sides. Give some known links with --links."
        )
    linker, trained = schedule.fit(task, prepared, plan)
    return replace(link(linker, prepared, plan), trained=trained)


def match_on_embeddings(task: Task, plan: Plan) -> Matching:
    """Train on most seed links, fit the scores and the confidence on the rest, and assign."""
    prepared = prepare(task, plan)
    linker, trained = schedule.fit_to_model(task, prepared, plan)
    unchecked = linker.calibration.held_back < ENOUGH_HELD_BACK
    matching = link(linker, prepared, plan)
    return replace(matching, trained=trained, messages=(_UNCHECKED,) if unchecked else ())


def prepare(task: Task, plan: Plan) -> Prepared:
    """The evidence that the plan's matcher reads, beside the model."""
    if isinstance(plan.settings, EvidenceConfig):
        copied = (True, True) if plan.cardinality == "auto" else plan.duplicated
        text_model = plan.settings.text_model
        return Prepared(task, plan.without, plan.types, text_model, plan.device, copied)
    return Prepared(task, SIGNALS, plan.types)


def link(linker: Linker, prepared: Prepared, plan: Plan) -> Matching:
    """Predict and decide."""
    with ops.reuse_memory():
        prediction, comparison = linker.predict(prepared)
        links, candidates, estimate = decide(prediction, plan.settings.candidates)
    scored, correspondences = prediction.scored, None
    if isinstance(plan.settings, EvidenceConfig):
        rows = [match._asdict() for match in comparison.correspondences]
        order = [("kind", "descending"), ("support", "descending")]
        correspondences = pa.Table.from_pylist(rows, _CORRESPONDENCES).sort_by(order)
    plural = linker.belief.plural
    matching = Matching(
        links,
        candidates,
        AssignedScores(
            scored.candidates,
            scored.score,
            scored.assignment.log_odds,
            scored.setting,
            final=plural,
            filtered=plural,
        ),
        signals=tuple(prepared.signals),
        correspondences=correspondences,
        estimate=estimate,
        linker=linker,
    )
    matching = with_copies(matching, prepared.copies, prepared.task)
    assert matching.links.confidence is not None
    if len(prepared.task.known_links) or (matching.links.confidence >= 0.5).any():
        return matching
    return replace(matching, messages=(_NO_DUPLICATES if prepared.task.pooled else _NO_LINKS,))


def memory_needed(task: Task, settings: SinkhornConfig, *, without: Collection[str]) -> int:
    """About the most bytes that matching holds, beside the task and the embeddings."""
    if not isinstance(settings, EvidenceConfig):
        return 1500 * sum(task.sizes)
    facts = sum(len(graph.triples) + len(graph.literals) for graph in (task.left, task.right))
    an_entity = 6000 if task.usable_signals(("names", "values"), without) else 4000
    growing = an_entity * sum(task.sizes) + 150 * facts
    # Pairs are measured a bounded block at a time, and a bounded number is remembered.
    return growing + min(2 * growing, 750_000_000)
