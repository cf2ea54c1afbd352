"""Two graphs, made ready to compare: all the evidence that they offer and the user allows."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from kgalign.evidence.base import Evidence
from kgalign.evidence.classes import Classes
from kgalign.evidence.corpus import Corpus
from kgalign.evidence.descriptions import Descriptions
from kgalign.evidence.lexicon import Lexicon
from kgalign.evidence.lots import InLots
from kgalign.evidence.model import Meanings, ModelEvidence
from kgalign.evidence.names import NameEvidence
from kgalign.evidence.neighbours import Neighbours
from kgalign.evidence.positions import Positions
from kgalign.evidence.profiles import Profiles
from kgalign.evidence.values import ValueEvidence
from kgalign.features.descriptions import fold
from kgalign.features.positions import entity_positions
from kgalign.features.text_model import embed_names, embedder
from kgalign.graph import Indices, Task
from kgalign.linker import MATCHERS
from kgalign.linker.calibration import count_facts
from kgalign.linker.copies import Copies, find_copies, without_copies
from kgalign.linker.earlier import Earlier
from kgalign.linker.scope import Scope
from kgalign.models import Embeddings
from kgalign.runtime import progress


class Prepared:
    """Of a `named` task. Nothing here rests on a link, so every round can share it."""

    def __init__(
        self,
        task: Task,
        without: Collection[str] = (),
        types: Collection[str] = (),
        text_model: str | None = None,
        device: torch.device | None = None,
        copied: tuple[bool, bool] = (False, False),
    ) -> None:
        """`copied` says in which of the two sources exact copies are taken for duplicates."""
        graphs, folded = [task.left, task.right], None
        if "structure" not in without:
            graphs, folded = map(list, zip(*map(fold, graphs), strict=True))
        self.scope = Scope(task, types, folded)
        self.classes = Classes(task)
        self.copies = [Copies.none(size) for size in task.sizes]
        for side in np.flatnonzero(copied).tolist():
            apart = np.append(
                task.rejected_links[:, side], np.flatnonzero(~self.scope.linkable[side])
            )
            self.copies[side] = find_copies(graphs[side], task.known_links[:, side], apart)
            graphs[side] = without_copies(graphs[side], self.copies[side])
            self.scope.leave_out(side, self.copies[side].entities)
        left, right = (
            replace(graph, names=pc.if_else(paired, graph.names, None))
            for graph, paired in zip(graphs, self.scope.paired, strict=True)
        )
        self.task = task = replace(task, left=left, right=right)
        self.facts = count_facts(task, without)
        self.earlier: Earlier | None = None
        """For an update, what need not be measured again."""
        self.evidence: dict[str, Evidence] = {}

        wanted = set(task.usable_signals(MATCHERS["evidence"].signals, without))
        if "structure" in wanted:
            self.evidence["neighbours"] = Neighbours(task, "relations" in wanted)
        if wanted & {"relations", "attributes"}:
            self.evidence["profile"] = Profiles(task, wanted)
        self.corpus = corpus = Corpus(task, "values" not in without, "names" not in without)
        if "values" in wanted:
            self._add_values(corpus)
        if "names" in wanted and all(len(side.names.entity) for side in corpus.sides):
            self._add_names(corpus, text_model, device or torch.device("cpu"))
        elif text_model:
            progress.warn("the text model has no effect, since no names are in use.")
        if task.left.sources:
            for name in self.evidence.keys() & {"neighbours", "profile", "lexicon"}:
                self.evidence[name] = InLots(self.evidence[name], task.left.sources)
        used = {"values": {"values", "position"}, "names": {"names"}}
        self.signals = [
            signal
            for signal in MATCHERS["evidence"].signals
            if signal in wanted and (signal not in used or used[signal] & self.evidence.keys())
        ]

    def add_model(self, embeddings: Embeddings, guessed: Indices) -> None:
        """Add the cosines of a model that was trained on the known links and these."""
        self.evidence["model"] = ModelEvidence(embeddings, guessed)

    def _add_values(self, corpus: Corpus) -> None:
        values = [side.values for side in corpus.sides]
        if all(len(own.entity) for own in values):
            self.evidence["description"] = Descriptions(corpus)
            self.evidence["values"] = ValueEvidence(self.task, corpus)
        places = list(map(entity_positions, (self.task.left, self.task.right), values))
        if all(np.isfinite(own).any() for own in places):
            self.evidence["position"] = Positions(*places)

    def _add_names(self, corpus: Corpus, text_model: str | None, device: torch.device) -> None:
        names: list[pa.StringArray] = [self.task.left.names, self.task.right.names]
        self.evidence["names"] = NameEvidence(corpus)
        self.evidence["lexicon"] = Lexicon(corpus)
        if text_model:
            vectors = embed_names(names, text_model, device)
            left, right = vectors.split(self.task.sizes)
            further = embedder(text_model, device)
            self.evidence["meaning"] = Meanings(left, right, corpus.sources, further)
