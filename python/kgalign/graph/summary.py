"""The record of what was read, and of what was set aside."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SourceRead:
    """One file, or one in-memory table."""

    source: str
    format: str
    counts: dict[str, int]
    """For example {"triples": 70414}."""
    sha256: str
    notes: tuple[str, ...] = ()
    """What the reader concluded, such as which row is the header."""


@dataclass(frozen=True)
class SetAside:
    """Rows that were read but are not in the task."""

    source: str
    reason: str
    count: int
    example: str


@dataclass(frozen=True)
class Summary:
    """Every row of the inputs is in the task, or is counted in `set_aside`."""

    read: tuple[SourceRead, ...] = ()
    set_aside: tuple[SetAside, ...] = ()
    remarks: tuple[str, ...] = ()
    """What was concluded from several sources together."""
    sides: tuple[str | None, str | None] = (None, None)
    """The file or folder that the left and the right graph came from, if each came from one."""

    def lines(self) -> list[str]:
        """Plain text, with the examples quoted and their control characters escaped."""
        lines = []
        for read in self.read:
            counts = ", ".join(f"{count:,} {what}" for what, count in read.counts.items())
            lines.append(f"Read {read.source} ({read.format}): {counts or 'nothing'}")
            lines += [f"  {note}" for note in read.notes]
        for aside in self.set_aside:
            lines.append(
                f"Set aside from {aside.source}: {aside.count:,} {aside.reason}, "
                f"such as {aside.example[:200]!r}"
            )
        return [*lines, *self.remarks]
