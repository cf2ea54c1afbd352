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

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kgalign.runtime.checkpoints.keeper import Keeper


SECONDS = 2.0
"""The least time between two checkpoints that were only offered."""

_keeper: ContextVar[Keeper | None] = ContextVar("keeper", default=None)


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


def once[T](name: str, compute: Callable[[], T], *, now: bool = False) -> T:
    """The result of a single long step: the saved one, or else computed and offered."""
    if (result := saved(name)) is None:
        result = compute()
        offer(name, lambda: result, now=now)
    return result


def repeat[T](
    name: str,
    step: Callable[[T], tuple[T, bool]],
    start: T,
    most: int,
    codec: tuple[Callable[[T], Any], Callable[[Any], T]],
) -> T:
    """Apply `step` until it says that it is done, or `most` times, and offer each result.

    `codec` turns a result into a state, and back. A resumed run goes on from the last one written.
    """
    value, count, done = start, 0, False
    if (state := saved(name)) is not None:
        value, count, done = codec[1](state["value"]), state["count"], state["done"]

    def current() -> dict[str, Any]:
        return {"value": codec[0](value), "count": count, "done": done}

    while count < most and not done:
        (value, done), count = step(value), count + 1
        offer(name, current)
    return value


@contextmanager
def kept_in(
    folder: Path, seconds: float | None = None, journal: list[Any] | None = None
) -> Iterator[None]:
    """Keep the block's checkpoints in this folder, and go on from those that are there.

    `journal` is a list that the block adds to. Every checkpoint carries it, and a block that goes
    on from one starts with its items.
    """
    from kgalign.runtime.checkpoints.keeper import Keeper

    seconds = SECONDS if seconds is None else seconds
    token = _keeper.set(Keeper(folder, seconds, [] if journal is None else journal))
    try:
        yield
    finally:
        _keeper.reset(token)
