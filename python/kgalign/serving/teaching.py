"""A sitting whose answers teach the linker, which is refitted in the background."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np

from kgalign.graph import Indices, both_ways, distinct_links, no_links
from kgalign.io.links.open_review import DECISIONS, Pair
from kgalign.review.questions import choose_questions
from kgalign.runs import Run
from kgalign.runs.result import Result
from kgalign.serving.cards import Cards
from kgalign.serving.implied import check_consistent, settled
from kgalign.serving.session import AHEAD, Session
from kgalign.serving.worker import Worker

_CHOSEN = 200  # questions at a time: more than anyone answers during one refit


@dataclass
class _Questions:
    """One fit's questions, best first. More are chosen when they run short."""

    result: Result
    pairs: Indices = field(default_factory=no_links)
    are_all: bool = False

    def choose_more(self, skipped: Indices) -> None:
        skipped = distinct_links(skipped, self.pairs)
        skipped = both_ways(skipped) if self.result.task.pooled else skipped
        more = choose_questions(self.result, _CHOSEN, skipped).pairs
        self.pairs, self.are_all = np.concatenate([self.pairs, more]), len(more) < _CHOSEN


class Teaching(Session):
    """Asks the file's unanswered rows, and then the latest fit's best questions.

    It stops asking when the file has `most` answers. A run with no linker is never refitted.
    """

    def __init__(self, run: Run, folder: Path, path: Path, most: int | None) -> None:
        super().__init__(run, folder, path, Cards(run.result))
        check_consistent(self.base, self.file.pairs("yes"), self.file.pairs("no"))
        self._most, self._questions = most, _Questions(self.base)
        self._fits, self._problem = 0, ""
        self._wanted: dict[Pair, str] = {}
        self._fitted = self._wanted
        self._changed = Event()
        with self._current():
            self.cards.prepare(self._upcoming(AHEAD))
        self._worker = Worker(folder, self.base, path) if self.base.linker else None
        if self._worker:
            Thread(target=self._keep_fitting, args=(self._worker,), daemon=True).start()

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Whoever changed a yes or a no, a refit is then due."""

        def notice() -> None:
            decisions = self.file.decisions.items()
            verdicts = {pair: str(each) for pair, each in decisions if each in ("yes", "no")}
            if verdicts != self._wanted:
                self._wanted = verdicts
                self._changed.set()

        with super()._current():
            notice()
            yield
            notice()

    def _upcoming(self, count: int) -> list[Pair]:
        return self._best(self._questions, count)

    def _best(self, questions: _Questions, count: int) -> list[Pair]:
        file = self.file
        if self._most is not None:
            count = max(0, min(count, self._most - sum(map(bool, file.decisions.values()))))
        while True:
            is_open = ~settled(self.base, file.pairs("yes"), file.pairs("no"), questions.pairs)
            fresh = (
                key for key in self._keys(questions.pairs[is_open]) if key not in file.decisions
            )
            upcoming = [*self._keys(file.pairs("")), *fresh]
            if len(upcoming) >= count or questions.are_all:
                return upcoming[:count]
            questions.choose_more(file.pairs(*DECISIONS))

    def _outcome(self) -> dict[str, Any]:
        first, latest = (
            {"links": len(result.links().pairs), "estimate": result.record["estimate"]}
            for result in (self.base, self.cards.result)
        )
        changes = None if self.cards.result is self.base else self.cards.result.record["updated"]
        return {
            "most": self._most,
            "fit": self._fits,
            "first": first,
            "latest": latest | {"updated": changes},
            "refitting": self._worker is not None and self._fitted is not self._wanted,
            "problem": self._problem,
            "command": self.update_command if self._worker else None,
        }

    def _keep_fitting(self, worker: Worker) -> None:
        """Answers that come during a refit all go into the next one."""
        while self._changed.wait():
            with self._lock:
                self._changed.clear()
                wanted = self._wanted
            try:
                self._adopt(worker.refitted() if wanted else self.base)
                problem = ""
            except Exception as error:  # The page says so, and the review goes on.
                problem = str(error) or type(error).__name__
            with self._lock:
                self._fitted, self._problem = wanted, problem

    def _adopt(self, result: Result) -> None:
        """A fit takes over only once its first cards are ready."""
        questions, cards = _Questions(result), Cards(result)
        with self._lock:
            skipped = self.file.pairs(*DECISIONS)
        questions.choose_more(skipped)
        with self._lock:
            upcoming = self._best(questions, AHEAD)
        cards.prepare(upcoming)
        with self._lock:
            self._questions, self.cards, self._fits = questions, cards, self._fits + 1

    def close(self) -> None:
        super().close()
        if self._worker:
            self._worker.stop()
