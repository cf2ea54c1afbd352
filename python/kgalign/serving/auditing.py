"""A sitting whose answers measure the run's precision."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from kgalign.errors import InputError
from kgalign.graph import Indices, both_ways
from kgalign.io.links.open_review import DECISIONS, Decision, Pair
from kgalign.review.audit import audit, in_random_order
from kgalign.runs import Run
from kgalign.serving.cards import Cards
from kgalign.serving.session import AHEAD, Session


class Auditing(Session):
    """Asks about the first `count` links of the random order, or as many as the file has rows.

    Nothing is refitted, since the answers are to be about the run as it is.
    """

    def __init__(self, run: Run, folder: Path, path: Path, count: int) -> None:
        if not len(run.result.found()):
            raise InputError("The run found no links, so there are none to audit.")
        super().__init__(run, folder, path, Cards(run.result, blind=True))
        if len(self.file.pairs("yes", "no")):
            run.audit(path)  # which refuses answers that are not about the sample
        size = max(count, len(self.file.decisions))
        self._sample = self._keys(in_random_order(self.base).pairs[:size])
        self.cards.prepare(self._upcoming(AHEAD))

    def _upcoming(self, count: int) -> list[Pair]:
        return [pair for pair in self._sample if not self.file.decisions.get(pair)][:count]

    def _check(self, pair: Pair, decision: Decision) -> None:
        """Only an unbroken start of the random order is a random sample."""
        if pair not in [*self.file.decisions, *self._upcoming(1)]:
            raise InputError("An audit asks only about its random sample, and in its order.")
        super()._check(pair, decision)

    def _outcome(self) -> dict[str, Any]:
        audited = audit(self.base, self._pairs(*DECISIONS), self._pairs("yes"), self._pairs("no"))
        return {
            "most": len(self._sample),
            "fit": 0,
            "audit": asdict(audited),
            "command": self.update_command if self.base.linker else None,
        }

    def _pairs(self, *decisions: Decision) -> Indices:
        pairs = self.file.pairs(*decisions)
        return both_ways(pairs) if self.base.task.pooled else pairs
