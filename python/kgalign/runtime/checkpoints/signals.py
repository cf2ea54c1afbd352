"""Ctrl-C and SIGTERM as exceptions, which can wait until the work is saved."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FrameType
from typing import Any

# `timeout` and other launchers deliver one request twice: to the process, and to its group.
_ECHO_SECONDS = 0.5
_WAITING = b"\nStopping as soon as this step is saved. Ctrl-C again stops at once.\n"

_received: ContextVar[list[int] | None] = ContextVar("received", default=None)


def exception(number: int) -> BaseException:
    """What a signal raises. Left uncaught, it ends the process with the usual status."""
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)


def pending() -> int:
    """The signal that is waiting to stop the work, or 0."""
    return received[0] if (received := _received.get()) else 0


@contextmanager
def raised() -> Iterator[None]:
    """Make SIGTERM raise as Ctrl-C does, so that the block's clean-up runs."""
    with _handled_by(_raise):
        yield


@contextmanager
def deferred(announce: bool) -> Iterator[None]:
    """Make the first signal `pending` until the block ends. A second one raises at once."""
    received: list[int] = []
    first_at = 0.0

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal first_at
        if not received:
            first_at = time.monotonic()
            received.append(number)
            if announce:
                # The signal may have come in the middle of a write to sys.stderr.
                with suppress(OSError):
                    os.write(2, _WAITING)
        elif time.monotonic() - first_at > _ECHO_SECONDS:
            raise exception(number)

    token = _received.set(received)
    try:
        with _handled_by(handle):
            yield
    finally:
        _received.reset(token)
    if received:
        raise exception(received[0])


def _raise(number: int, frame: FrameType | None) -> None:
    raise exception(number)


@contextmanager
def _handled_by(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """A signal that the program ignores, or handles in its own way, is left to it."""
    before: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler, _raise):
                before[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for each, earlier in before.items():
            signal.signal(each, earlier)
