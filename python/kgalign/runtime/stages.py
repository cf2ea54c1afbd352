"""How long each stage of a run takes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_seconds: ContextVar[dict[str, float] | None] = ContextVar("seconds", default=None)


@contextmanager
def recorded() -> Iterator[dict[str, float]]:
    """The seconds of each stage that is `timed` inside the block."""
    seconds: dict[str, float] = {}
    token = _seconds.set(seconds)
    try:
        yield seconds
    finally:
        _seconds.reset(token)


@contextmanager
def timed(name: str) -> Iterator[None]:
    """Time the block, less the stages inside it."""
    seconds = {} if (current := _seconds.get()) is None else current
    start, before = time.perf_counter(), sum(seconds.values())
    yield
    inner = sum(seconds.values()) - before
    seconds[name] = seconds.get(name, 0) + time.perf_counter() - start - inner
