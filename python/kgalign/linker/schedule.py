"""The order of the rounds, and which links each part may learn from."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch

from kgalign import ops
from kgalign.errors import InputError
from kgalign.evidence.base import Correspondence, Source
from kgalign.evidence.lexicon import Lexicon
from kgalign.evidence.model import model_source
from kgalign.evidence.names import name_evidence
from kgalign.evidence.neighbours import Neighbours
from kgalign.evidence.profiles import Profiles
from kgalign.evidence.start import first_links
from kgalign.evidence.values import ValueEvidence, shared_values
from kgalign.features.names import names_beyond_values
from kgalign.features.text_model import embed_names
from kgalign.features.values import normalise
from kgalign.graph import Indices, Task, distinct_links
from kgalign.linker import MATCHERS
from kgalign.linker.base import Learn, Matching
from kgalign.linker.calibration import hold_back
from kgalign.linker.rounds import Rounds
from kgalign.linker.settings import EvidenceConfig
from kgalign.ops.sparse import Vectors
from kgalign.runtime import checkpoints, progress

_NO_START = (
    "There is nothing to start from: no seed links, and the graphs share no more rare names or "
    "values than unrelated graphs would. Give some known links with --links, or try --text-model."
)
_ALONE, _WITH_MODEL, _ALL_SEEDS = range(3)  # the stages
_SURE = 0.9
_MIN_GROWTH = 1.03
_ENOUGH_SEEDS = 500
_CORRESPONDENCES = pa.schema(
    zip(
        Correspondence._fields,
        [pa.string(), pa.string(), pa.string(), pa.bool_(), pa.float64(), pa.int64()],
        strict=True,
    )
)


def match(
    task: Task,
    learn: Learn,
    config: EvidenceConfig,
    *,
    without: Collection[str],
    device: torch.device,
    seed: int,
) -> Matching:
    """Link the entities on all the evidence that there is. The task must be `named`.

    Some seed links are held back and treated like any unlinked entities, so that the scorer and
    the confidence are fitted to what they will meet. The last rounds take them as known.
    """
    rng = np.random.default_rng(seed)
    anchors, held = hold_back(task, config.held_back, rng)
    sources = _Sources(task, config, without, device, rng)
    rounds = Rounds(task, without, anchors, rng)
    if (state := checkpoints.saved("matching")) is not None:
        rounds.restore(state["rounds"])
    elif len(anchors) < _ENOUGH_SEEDS:
        rounds.suppose(sources.first_links(required=not len(anchors)))
        if not len(anchors) and not len(rounds.candidates):
            return replace(rounds.matching(config.candidates), messages=(_NO_START,))
    resumed_stage, resumed_round = state["position"] if state else (_ALONE, 0)

    def checkpoint(stage: int, number: int, now: bool = False) -> None:
        position = stage, number
        checkpoints.offer(
            "matching", lambda: {"position": position, "rounds": rounds.state()}, now=now
        )

    def run(stage: int, most: int, examples: Indices) -> None:
        if stage < resumed_stage or not sources.all:
            return
        with progress.bar("Weighing evidence") as bar, ops.reuse_memory():
            for number in range(resumed_round if stage == resumed_stage else 0, most):
                checkpoint(stage, number)
                before = len(rounds.belief.sure)
                rounds.run(sources.all, examples)
                bar.note(f"round {number + 1}, {len(rounds.links(0.5)):,} links")
                bar.advance()
                if number and len(rounds.belief.sure) < _MIN_GROWTH * before:
                    break

    run(_ALONE, config.rounds, held)
    if len(held) and resumed_stage == _ALONE:
        checkpoint(_WITH_MODEL, 0, now=True)
    # A model that has memorised the rounds' links can only repeat them, so it sees them only when
    # there are too few seeds to train on.
    taught = anchors if len(held) else np.concatenate([anchors, rounds.links(_SURE)])
    if embeddings := learn(distinct_links(taught, without=task.validation_links)):
        sources.all.append(model_source(embeddings, alone=not sources.all))
        run(_WITH_MODEL, config.rounds, held)
    if resumed_stage < _ALL_SEEDS:
        rounds.calibrate(held)
        rounds.anchor(task.known_links)
    run(_ALL_SEEDS, config.final_rounds if len(held) else 0, held[:0])

    rows = [match._asdict() for match in rounds.correspondences]
    table = pa.Table.from_pylist(rows, _CORRESPONDENCES)
    return replace(
        rounds.matching(config.candidates),
        signals=tuple(sources.signals),
        correspondences=table.sort_by([("kind", "descending"), ("support", "descending")]),
    )


def memory_needed(task: Task, config: EvidenceConfig, *, without: Collection[str]) -> int:
    """About the most bytes that `match` holds, beside the task and the embeddings."""
    facts = sum(len(graph.triples) + len(graph.literals) for graph in (task.left, task.right))
    growing = 4000 * sum(task.sizes) + 150 * facts
    return growing + min(growing // 2, 300_000_000)  # pairs are measured a bounded block at a time


class _Sources:
    """The sources of evidence that both graphs offer and the user allows."""

    def __init__(
        self,
        task: Task,
        config: EvidenceConfig,
        without: Collection[str],
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        self._values = None if "values" in without else shared_values(task, "names" not in without)
        unusable = {*without, *(["values"] if self._values is None else [])}
        self.signals = [
            each for each in MATCHERS["evidence"].signals if each not in unusable and task.has(each)
        ]
        if config.text_model and "names" not in self.signals:
            progress.warn("the text model has no effect, since no names are in use.")
        relations, attributes = (name in self.signals for name in ("relations", "attributes"))

        self.all: list[Source] = []
        self._name_indexes: list[tuple[Vectors, Vectors]] = []
        if "structure" in self.signals:
            self.all.append(Neighbours(task, relations))
        if relations or attributes:
            self.all.append(Profiles(task, self.signals, rng))
        if self._values is not None:
            self.all.append(ValueEvidence(task, self._values, rng))
        names: list[pa.StringArray] = [task.left.names, task.right.names]
        if self._values is not None and not config.text_model:
            names = names_beyond_values(task)
        if "names" in self.signals and all(own.null_count < len(own) for own in names):
            meanings = None
            if config.text_model:
                meanings = embed_names(names, config.text_model, device)
            evidence = name_evidence(names[0], names[1], meanings)
            self._name_indexes = evidence.indexes
            self.all += [lambda belief: evidence, Lexicon(*map(normalise, names))]

    def first_links(self, required: bool) -> Indices:
        if required and not {"values", "names"} & {*self.signals}:
            raise InputError(
                "There is nothing to start from: no seed links, and no names or attribute values "
                "in use on both sides. Give some known links with --links."
            )
        return first_links(self._values, self._name_indexes)
