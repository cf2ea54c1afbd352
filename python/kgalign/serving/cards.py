"""What the page shows of a question: the pair, its rivals, and the evidence for each."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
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
            described = iter(self._described(np.concatenate(groups), near))
            for pair, group, evidence in zip(
                new, groups, evidence_of(self.basis, groups, IN_FULL), strict=True
            ):
                if self._blind:
                    evidence["contributions"] = []
                self._made[pair] = {"pairs": [*islice(described, len(group))], "evidence": evidence}

    def _near(self, asked: Indices) -> Links:
        """The pairs that share an entity with a question: its links, then its runners-up."""
        links = self._links.take(self._touching(asked))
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
        statuses, partners = self._statuses(pairs), self._partners(pairs)
        for number, (pair, own) in enumerate(zip(described, ends, strict=True)):
            outside = (next((e for e in partners[end] if e not in own), None) for end in own)
            pair |= {
                "score": score[number],
                "confidence": confidence[number],
                "status": statuses[number],
                "taken_by": [None if other is None else self._entity(other) for other in outside],
            }
        return described

    def _touching(self, pairs: Indices) -> Indices:
        """The rows of the links that share an entity with one of the pairs."""
        return np.flatnonzero(np.isin(self._ends, entity_numbers(self.result, pairs)).any(axis=1))

    def _statuses(self, pairs: Indices) -> list[str]:
        task, rows = self.result.task, self._touching(pairs)
        found = lookup_either_way(task, pairs, self._links.pairs[rows])
        in_order = {
            "rejected": among(pairs, task.rejected_links),
            "accepted": among(pairs, task.accepted_links),
            "seed": among(pairs, task.known_links),
            "candidate": found < 0,
            "linked": found < np.searchsorted(rows, self._kept),
        }
        statuses: list[str] = np.select([*in_order.values()], [*in_order], "unsure").tolist()
        return statuses

    def _partners(self, pairs: Indices) -> dict[int, list[int]]:
        """What each of the pairs' entities is linked to."""
        rows, partners = self._touching(pairs), defaultdict(list)
        for one, other in self._ends[rows[rows < self._kept]].tolist():
            partners[one].append(other)
            partners[other].append(one)
        return partners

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
