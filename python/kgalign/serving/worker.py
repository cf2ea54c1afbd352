"""Refitting in a process of its own, so that no question ever waits for it."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from typing import Any

from kgalign.errors import InputError
from kgalign.graph.task import LINK_SETS
from kgalign.runs import Run
from kgalign.runs.result import Result
from kgalign.runtime import progress

# Where the cores are few, the server and the browser go first. A refit still gets a quarter of a
# busy core, where the lowest priority would leave it a seventieth.
_NICENESS = 5
# All that the page reads of a result, but for the graphs, which answers don't change.
_CHANGING = ("record", "proposals", "candidates", "linker", "correspondences", "curves", "metrics")


class RefitError(Exception):
    """Why a refit gave no result."""


class Worker:
    """Updates a saved run with a review file, and saves nothing. It ends with its parent."""

    def __init__(self, folder: Path, base: Result, answers: Path) -> None:
        self._base = base
        self._arguments = folder, base.record["config"]["min_confidence"], answers
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, *self._arguments), daemon=True)
        self._process.start()
        theirs.close()

    def refitted(self) -> Result:
        """The run with the answers that the file now holds."""
        if not self._process.is_alive():
            self._start()
        try:
            self._pipe.send(None)
            reply = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            raise RefitError("Its process ended, perhaps for lack of memory.") from None
        if isinstance(reply, str):
            raise RefitError(reply)
        links, fields = reply
        return replace(self._base, task=replace(self._base.task, **links), **fields)

    def stop(self) -> None:
        self._process.kill()


def _work(pipe: Connection, folder: Path, min_confidence: float, answers: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    Thread(target=_end_with_parent, daemon=True).start()
    os.nice(_NICENESS)
    opened = cache(lambda: Run.open(folder).with_min_confidence(min_confidence))
    with suppress(InputError):  # The first refit will say so.
        opened()
        import_module("kgalign.api")  # torch loads while the first question is being read
    with suppress(EOFError, OSError):
        while True:
            pipe.recv()
            pipe.send(_refit(opened, answers))


def _refit(opened: Callable[[], Run], answers: Path) -> Any:
    try:
        with progress.quiet():
            result = opened().update(review=answers).result
    except Exception as error:  # The page says so, and the review goes on.
        return str(error) or type(error).__name__
    links = {name: getattr(result.task, name) for name in LINK_SETS}
    return links, {name: getattr(result, name) for name in _CHANGING}


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(0)
