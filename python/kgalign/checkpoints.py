"""Saving work in progress. Outside a run that has a folder, all of this does nothing.

A long loop picks up its state once, and offers it after every step:

    if (state := checkpoints.saved("training")) is not None:
        restore(state)
    for step in steps_left:
        ...
        checkpoints.offer("training", current_state)

A state is any nesting of dicts, lists and tuples over tensors, numpy arrays and scalars, numbers,
strings and None. It comes back with the same types and bits, its tensors on the CPU.
Under torchrun, every process must make the same calls, and all get the first one's state.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from kgalign import state_files

_keeper: ContextVar["Keeper | None"] = ContextVar("keeper", default=None)


def saved(name: str) -> Any:
    """The latest state that was written under this name, or None."""
    keeper = _keeper.get()
    return None if keeper is None else keeper.read(name)


def offer(name: str, state: Callable[[], Any], *, now: bool = False) -> None:
    """Mark a point that the work can go on from. Costs microseconds unless it writes.

    `state()` is written every few seconds, or `now`. After Ctrl-C or SIGTERM it is written, and
    this raises. Only the first process calls `state`.
    """
    if (keeper := _keeper.get()) is not None:
        keeper.offer(name, state, now)


@contextmanager
def kept_in(folder: Path, seconds: float = 2.0) -> Iterator["Keeper"]:
    """Keep the block's checkpoints in this folder, at least `seconds` apart."""
    keeper = Keeper(folder, seconds)
    token = _keeper.set(keeper)
    try:
        yield keeper
    finally:
        _keeper.reset(token)


class Keeper:
    """The checkpoints of one run."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self._folder = folder
        self._seconds = seconds
        self._due = time.monotonic() + seconds

    def read(self, name: str) -> Any:
        path = self._folder / f"{name}.safetensors"
        return state_files.unflatten(state_files.read_checked(path)) if path.exists() else None

    def offer(self, name: str, state: Callable[[], Any], now: bool) -> None:
        if now or time.monotonic() >= self._due:
            partial = self._folder / "partial"
            state_files.write_checked(state_files.flatten(state()), partial)
            partial.replace(self._folder / f"{name}.safetensors")
            self._due = time.monotonic() + self._seconds
