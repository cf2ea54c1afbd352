"""When to write a checkpoint, and when to stop: decided once for all processes."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from kgalign.runtime import distributed
from kgalign.runtime.checkpoints import files, signals, together

# A slower write lengthens the wait in proportion, so that writing keeps to its share of the time.
_QUICK_WRITE_SECONDS = 0.1


class Keeper:
    """The checkpoints of one run. Only the first process touches the folder."""

    def __init__(self, folder: Path, seconds: float, journal: list[Any]) -> None:
        self._folder = folder
        self._seconds = seconds
        self._journal = journal
        together.first(lambda: files.repair(folder))
        journal += together.first(self._last_journal)
        self._due = time.monotonic() + seconds

    def read(self, name: str) -> Any:
        def find() -> Any:
            checkpoint = files.latest(self._folder).get(name)
            return checkpoint and files.read(checkpoint.path)["state"]

        return together.first(find)

    def offer(self, name: str, state: Callable[[], Any], now: bool) -> None:
        start = time.monotonic()
        due, stop = now or start >= self._due, signals.pending()
        if distributed.world_size() > 1:
            votes = torch.tensor([[due, stop]], dtype=torch.int64)
            votes = distributed.gather_rows(votes, distributed.world_size())
            due, stop = bool(votes[0, 0]), int(votes[:, 1].max())
        if due or stop:
            together.first(lambda: self._write(name, state()))
            end = time.monotonic()
            self._due = end + self._seconds * max(1, (end - start) / _QUICK_WRITE_SECONDS)
        if stop:
            raise signals.exception(stop)

    def _write(self, name: str, state: Any) -> None:
        files.write(self._folder, name, {"state": state, "journal": self._journal})

    def _last_journal(self) -> list[Any]:
        checkpoints = files.listed(self._folder)
        return files.read(checkpoints[-1].path)["journal"] if checkpoints else []
