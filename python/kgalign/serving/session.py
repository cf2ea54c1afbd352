"""A person's sitting: which question is next, and what becomes of each answer."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from kgalign.errors import InputError
from kgalign.graph import Indices, distinct_links
from kgalign.io.links.open_review import Decision, OpenReview, Pair
from kgalign.review.paths import reviewed, update_command
from kgalign.runs import Run, report
from kgalign.serving.cards import Card, Cards
from kgalign.serving.implied import check_consistent

AHEAD = 48  # cards: making half of them takes less time than as many answers, however quick


class ConflictError(Exception):
    """The pair's decision is no longer the one that the page showed."""


class Session(ABC):
    """Its methods may be called from any thread. The file is the only record of the answers."""

    def __init__(self, run: Run, folder: Path, path: Path, cards: Cards) -> None:
        self.base, self.folder, self.cards = run.result, folder, cards
        self.file = OpenReview(path, run.result.task)
        self._lock = RLock()
        self._background = ThreadPoolExecutor(1)
        self._preparing: Future[None] | None = None

    @abstractmethod
    def _upcoming(self, count: int) -> list[Pair]:
        """The next questions."""

    @abstractmethod
    def _outcome(self) -> dict[str, Any]:
        """What the answers have shown."""

    def _check(self, pair: Pair, decision: Decision) -> None:
        """Refuse an answer that must not be kept."""
        answered = np.array([pair])
        yes, no = (
            distinct_links(
                distinct_links(self.file.pairs(kind), without=answered),
                answered[: int(decision == kind)],
            )
            for kind in ("yes", "no")
        )
        check_consistent(self.base, yes, no)

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Alone with the file, as it is now."""
        with self._lock, self.file.locked():
            yield

    @property
    def update_command(self) -> str:
        """What makes a run of the answers."""
        return update_command(self.folder, self.file.path)

    def status(self) -> dict[str, Any]:
        with self._current():
            answers = Counter(self.file.decisions.values())
            return {"file": str(self.file.path), "answers": answers} | self._outcome()

    def question(self, ends: Pair | None = None) -> Card | None:
        """The card of the next question if there is one, or that of these two entities."""
        with self._current():
            cards, upcoming = self.cards, self._upcoming(AHEAD)
            decisions = self.file.decisions.copy()
            is_idle = self._preparing is None or self._preparing.done()
            if is_idle and not all(pair in cards for pair in upcoming[: AHEAD // 2]):
                self._preparing = self._background.submit(cards.prepare, upcoming)
        if ends is None and not upcoming:
            return None
        card = cards[upcoming[0] if ends is None else self._pair(ends)]
        pairs = [
            pair | {"decision": decisions.get(self._pair(_ends(pair)), "")}
            for pair in card["pairs"]
        ]
        return card | {"pairs": pairs}

    def answer(self, ends: Pair, decision: Decision, was: Decision) -> None:
        """Put a decision on the disk, in place of the one that it `was`."""
        pair = self._pair(ends)
        with self._current():
            if (found := self.file.decisions.get(pair, "")) != was:
                change = f"was answered {found}" if found else "had its answer taken back"
                raise ConflictError(f"This pair {change} in another tab or program. That stands.")
            self._check(pair, decision)
            self.file.decide(pair, decision)

    def report(self) -> dict[str, Any]:
        """The report's data, of the latest fit."""
        cards = self.cards
        if cards.result is self.base:
            return report.parts_of(cards.basis, str(self.folder))
        parts = report.parts_of(cards.basis, str(reviewed(self.folder)))
        parts["summary"]["preparation"] = f"{self.update_command}\n"
        return parts

    def close(self) -> None:
        self._background.shutdown(wait=False, cancel_futures=True)

    def _pair(self, ends: Pair) -> Pair:
        """From the page's numbers, in which the right graph's entities follow the left's."""
        task = self.base.task
        left, right = ends[0], ends[1] - (0 if task.pooled else task.sizes[0])
        if ends[0] == ends[1] or not (0 <= left < task.sizes[0] and 0 <= right < task.sizes[1]):
            raise InputError(f"The entities {ends[0]} and {ends[1]} are no pair of this run.")
        return self.file.key(left, right)

    def _keys(self, pairs: Indices) -> list[Pair]:
        return [self.file.key(*pair) for pair in pairs.tolist()]


def _ends(described: dict[str, Any]) -> Pair:
    return described["left"]["number"], described["right"]["number"]
