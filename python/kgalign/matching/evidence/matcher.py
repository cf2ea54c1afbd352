"""The order of the rounds, and which links each part may learn from."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch

from kgalign import progress
from kgalign.errors import InputError
from kgalign.features.names import entity_names
from kgalign.features.text import normalise
from kgalign.features.text_model import embed_names
from kgalign.graph import Task, distinct_links
from kgalign.matching.base import Indices, Learn, Matching, known_links
from kgalign.matching.confidence import Calibration
from kgalign.matching.embedded import model_source
from kgalign.matching.evidence.lexicon import Lexicon
from kgalign.matching.evidence.names import name_evidence
from kgalign.matching.evidence.neighbours import Neighbours
from kgalign.matching.evidence.profiles import Profiles
from kgalign.matching.evidence.start import first_links
from kgalign.matching.evidence.values import ValueEvidence, shared_values
from kgalign.matching.rounds import Correspondence, Rounds, Source, hold_back
from kgalign.matching.settings import EvidenceConfig

_NO_START = (
    "There is nothing to start from: no seed links, and the graphs share no more rare names or "
    "values than unrelated graphs would. Give some known links with --links, or try --text-model."
)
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
    """Link the entities on all the evidence that there is.

    Some seed links are held back and treated like any unlinked entities, so that the scorer and
    the confidence are fitted to what they will meet. The last rounds take them as known.
    """
    rng = np.random.default_rng(seed)
    anchors, held = hold_back(task, config.held_back, rng)
    sources = _Sources(task, config, without, device, rng)
    rounds = Rounds(task, anchors, rng)
    if len(anchors) < _ENOUGH_SEEDS:
        rounds.suppose(sources.first_links(required=not len(anchors)))
    started = len(anchors) + len(rounds.candidates) > 0

    def run(most: int, examples: Indices) -> None:
        for number in progress.track(range(most), "Weighing evidence"):
            before = len(rounds.belief.sure)
            rounds.run(sources.all, examples)
            if number and len(rounds.belief.sure) < _MIN_GROWTH * before:
                break

    if not started:
        return replace(rounds.matching(Calibration(), config.candidates), messages=(_NO_START,))
    run(config.rounds, held)
    # A model that has memorised the rounds' links can only repeat them, so it sees them only when
    # there are too few seeds to train on.
    taught = anchors if len(held) else np.concatenate([anchors, rounds.links(_SURE)])
    if embeddings := learn(distinct_links(taught, without=task.validation_links)):
        sources.all.append(model_source(embeddings))
        run(config.rounds, held)

    calibration = rounds.calibrate(held)
    if len(held):
        rounds.anchor(known_links(task))
        run(config.final_rounds, held[:0])

    rows = [match._asdict() for match in rounds.correspondences]
    table = pa.Table.from_pylist(rows, _CORRESPONDENCES)
    matching = rounds.matching(calibration, config.candidates)
    return replace(
        matching,
        signals=tuple(sources.signals),
        correspondences=table.sort_by([("kind", "descending"), ("support", "descending")]),
    )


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
        graphs = task.left, task.right
        edges = all(len(graph.triples) for graph in graphs)
        self._values = None if "values" in without else shared_values(task, "names" not in without)
        names = [] if "names" in without else [entity_names(graph) for graph in graphs]
        present = {
            "structure": edges,
            "relations": edges,
            "attributes": all(len(graph.literals) for graph in graphs),
            "values": self._values is not None,
            "names": all(side.null_count < len(side) for side in names),
        }
        self.signals = [name for name, there in present.items() if there and name not in without]
        relations, attributes = (name in self.signals for name in ("relations", "attributes"))

        self.all: list[Source] = []
        self._name_indexes = []
        if "structure" in self.signals:
            self.all.append(Neighbours(task, relations))
        if relations or attributes:
            self.all.append(Profiles(task, self.signals, rng))
        if self._values is not None:
            self.all.append(ValueEvidence(task, self._values, rng))
        if "names" in self.signals:
            meanings = None
            if config.text_model:
                meanings = embed_names(names, config.text_model, device)
            evidence = name_evidence(*names, meanings)
            self._name_indexes = evidence.indexes
            self.all += [lambda belief: evidence, Lexicon(*map(normalise, names), rng)]

    def first_links(self, required: bool) -> Indices:
        if required and not {"values", "names"} & {*self.signals}:
            raise InputError(
                "There is nothing to start from: no seed links, and no names or attribute values "
                "in use on both sides. Give some known links with --links."
            )
        return first_links(self._values, self._name_indexes)
