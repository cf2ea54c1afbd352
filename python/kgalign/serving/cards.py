"""What the page shows of a question: the pair, its rivals, and the evidence for each."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np

from kgalign.decide.links import Links
from kgalign.graph import Indices, among
from kgalign.io.links.open_review import Pair
from kgalign.runs.basis import Basis
from kgalign.runs.report.catalogue import RUNNERS_UP
from kgalign.runs.report.encoding import rounded
from kgalign.runs.report.evidence import IN_FULL, evidence_of
from kgalign.runs.report.summary import sources_of
from kgalign.runs.result import Result
from kgalign.runs.runners_up import entity_numbers, runners_up
from kgalign.runs.tables import lookup_either_way, names_of

type Card = dict[str, Any]
"""`pairs`, the first of which is the question, and their `evidence`."""


class Cards:
    """One fit's cards, each made once. A `blind` one holds nothing of what the run thinks."""

    def __init__(self, result: Result, *, blind: bool = False) -> None:
        self.result, self.basis, self._blind = result, Basis(result), blind
        self._made: dict[Pair, Card] = {}
        self._making = Lock()
        self._links = result.links(with_seeds=True, with_unsure=True)
        self._kept = len(result.links(with_seeds=True).pairs)
        self._ends = entity_numbers(result, self._links.pairs)
        self._sources = sources_of(result)

    def __contains__(self, pair: Pair) -> bool:
        return pair in self._made

    def __getitem__(self, pair: Pair) -> Card:
        if pair not in self._made:
            self.prepare([pair])
        return self._made[pair]

    def prepare(self, questions: Sequence[Pair]) -> None:
        """Make these cards together, which takes hardly longer than making one."""
        with self._making:
            if not (new := [pair for pair in questions if pair not in self._made]):
                return
            asked = np.array(new, np.int64)
            near = self._near(asked)
            groups = [self._with_rivals(pair, near) for pair in asked]
            for pair, group, evidence in zip(
                new, groups, evidence_of(self.basis, groups, IN_FULL), strict=True
            ):
                if self._blind:
                    evidence["contributions"] = []
                self._made[pair] = {"pairs": self._described(group, near), "evidence": evidence}

    def _near(self, asked: Indices) -> Links:
        """The pairs that share an entity with a question: its links, then its runners-up."""
        touching = np.isin(self._ends, entity_numbers(self.result, asked)).any(axis=1)
        links = self._links.take(np.flatnonzero(touching))
        others = runners_up(self.result, RUNNERS_UP + 1, asked)  # as one may be the question
        return Links(
            np.concatenate([links.pairs, others.pairs]),
            np.concatenate([links.score, others.score]),
            np.concatenate([np.asarray(links.confidence), np.full(len(others.pairs), np.nan)]),
        )

    def _with_rivals(self, pair: Indices, near: Links) -> Indices:
        """The question, the left entity's other pairs, and the right's. Each keeps its side."""
        pairs, group = near.pairs, [pair[None]]
        if self.result.task.pooled:
            pairs = np.stack([pairs, pairs[:, ::-1]], axis=1).reshape(-1, 2)
        for side in (0, 1):
            is_rival = (pairs[:, side] == pair[side]) & (pairs[:, 1 - side] != pair[1 - side])
            group.append(pairs[is_rival][:RUNNERS_UP])
        return np.concatenate(group)

    def _described(self, pairs: Indices, near: Links) -> list[dict[str, Any]]:
        task, ends = self.result.task, entity_numbers(self.result, pairs).tolist()
        described: list[dict[str, Any]] = [
            {"left": self._entity(left), "right": self._entity(right)} for left, right in ends
        ]
        if self._blind:
            return described
        rows = lookup_either_way(task, pairs, near.pairs)
        score, confidence = (
            rounded(np.append(np.asarray(values, float), np.nan)[rows], 3).to_pylist()
            for values in (near.score, near.confidence)
        )
        for number, pair in enumerate(described):
            own = (self._ends == ends[number][0]) | (self._ends == ends[number][1])
            pair |= {
                "score": score[number],
                "confidence": confidence[number],
                "status": self._status(pairs[number : number + 1], own),
                "taken_by": [self._partner(end, own) for end in ends[number]],
            }
        return described

    def _status(self, pair: Indices, own: np.ndarray) -> str:
        """`own` says which ends of the links are the pair's entities."""
        task = self.result.task
        given = {
            "rejected": task.rejected_links,
            "accepted": task.accepted_links,
            "seed": task.known_links,
        }
        for status, links in given.items():
            if among(pair, links[links[:, 0] == pair[0, 0]])[0]:
                return status
        rows = np.flatnonzero(own[:, 0] & own[:, 1])
        return "candidate" if not len(rows) else "linked" if rows[0] < self._kept else "unsure"

    def _partner(self, entity: int, own: np.ndarray) -> dict[str, Any] | None:
        """What the entity is linked to, outside the pair."""
        rows = np.flatnonzero((own[:, 0] != own[:, 1])[: self._kept])
        links = self._ends[rows]
        others = links[:, ::-1][links == entity]
        return self._entity(int(others[0])) if len(others) else None

    def _entity(self, number: int) -> dict[str, Any]:
        task = self.result.task
        graph, index = task.left, number
        if number >= graph.num_entities:
            graph, index = task.right, number - graph.num_entities
        source = graph.sources.of_entity[index] if graph.sources else int(index != number)
        return {
            "number": number,
            "identifier": graph.identifiers[index].as_py(),
            "name": names_of(graph)[index].as_py(),
            "source": self._sources[source],
        }
