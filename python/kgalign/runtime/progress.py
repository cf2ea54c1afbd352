"""Progress bars and messages, all on stderr.

Text given to this module is shown as it is: never read as markup, and with control characters
spelt out, so that an identifier cannot restyle or rewrite the terminal.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from kgalign.runtime import launcher

console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_quiet = ContextVar("quiet", default=False)

# C0 and C1 controls, line and paragraph separators, and the marks that reorder a line.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_LOG_LINES = 10.0


def printable(text: str) -> str:
    """Spell out the characters that a terminal would act on, as Python's escapes."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def _print(message: str, style: str) -> None:
    lines = "\n".join(printable(line) for line in message.split("\n"))
    console.print(Text(lines, style=style), soft_wrap=True)


def say(message: str) -> None:
    """Print a message, which may have several lines."""
    if launcher.is_first() and not _quiet.get():
        _print(message, "")


def warn(message: str) -> None:
    """Print something that the user should know before trusting the result."""
    if launcher.is_first():
        _print(f"warning: {message}", "yellow")


def error(message: str) -> None:
    """Print why a command failed."""
    _print(f"error: {message}", "red")


@contextmanager
def quiet(enabled: bool = True) -> Iterator[None]:
    """Show warnings inside the block, but no bars and no other messages."""
    token = _quiet.set(_quiet.get() or enabled)
    try:
        yield
    finally:
        _quiet.reset(token)


class Bar:
    """A running bar. Where stderr is no terminal, it prints a line every few seconds instead."""

    def __init__(self, display: Progress, task: TaskID, at_most: bool) -> None:
        self._display = display
        self._task = task
        self._at_most = at_most
        self._logged_at = self._started_at = time.monotonic()
        self._steps = 0.0  # since then, so less those that a resumed job had behind it

    def skip(self, steps: float) -> None:
        """Count steps that were done before."""
        self._display.update(self._task, completed=steps)

    def advance(self, steps: float = 1) -> None:
        """Count steps as done."""
        self._display.advance(self._task, steps)
        self._steps += steps
        now = time.monotonic()
        if self._display.disable and now - self._logged_at > _SECONDS_BETWEEN_LOG_LINES:
            self._logged_at = now
            task = self._display.tasks[0]
            parts = [f"{task.description}: {task.completed:,.0f}"]
            if task.total and self._steps:
                left = (task.total - task.completed) * (now - self._started_at) / self._steps
                bound, about = ("at most ", "up to") if self._at_most else ("", "about")
                parts[0] += f" of {bound}{task.total:,.0f}"
                parts.append(f"{about} {timedelta(seconds=round(left))} left")
            say(", ".join(filter(None, [*parts, task.fields["note"]])))

    def note(self, text: str) -> None:
        """Show a short status beside the bar, such as the current loss."""
        self._display.update(self._task, note=printable(text))


@contextmanager
def bar(description: str, total: float | None = None, *, at_most: bool = False) -> Iterator[Bar]:
    """Show a bar for the length of the block. Bars may nest. `at_most` if it may end early."""
    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(compact=True),
        TextColumn("{task.fields[note]}", style="dim", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=_quiet.get() or not (console.is_terminal and launcher.is_first()),
    )
    with display:
        yield Bar(display, display.add_task(printable(description), total=total, note=""), at_most)


def track[T](iterable: Iterable[T], description: str, total: float | None = None) -> Iterator[T]:
    """Iterate under a bar."""
    if total is None and isinstance(iterable, Sized):
        total = len(iterable)
    with bar(description, total) as running:
        for item in iterable:
            yield item
            running.advance()
