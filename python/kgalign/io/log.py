"""Collecting the summary while the inputs are read."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, SupportsIndex, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgalign.graph import SetAside, SourceRead, Summary
from kgalign.io.files import File, sha256


class Log:
    """A `Summary` in the making."""

    def __init__(self) -> None:
        self._read: list[SourceRead] = []
        self._set_aside: dict[tuple[str, str], SetAside] = {}
        self._remarks: list[str] = []

    def read(
        self,
        source: object,
        format: str,
        counts: dict[str, int],
        digest: str | None = None,
        notes: Iterable[str] = (),
    ) -> None:
        """Enter a source. With no `digest` it is a file, which is hashed."""
        digest = digest or sha256(cast(File, source))
        self._read.append(SourceRead(str(source), format, counts, digest, tuple(notes)))

    def note(self, note: str, source: str | None = None) -> None:
        """Add a remark about a source: by default, the one that was read last."""
        last = max(n for n, read in enumerate(self._read) if source in (None, read.source))
        self._read[last] = replace(self._read[last], notes=(*self._read[last].notes, note))

    def remark(self, remark: str) -> None:
        """Add a sentence that is about no single source."""
        self._remarks.append(remark)

    def set_aside(self, *records: SetAside) -> None:
        """Records with the same source and reason add up, and keep the first example."""
        for record in records:
            key = (record.source, record.reason)
            if earlier := self._set_aside.get(key):
                record = replace(earlier, count=earlier.count + record.count)
            if record.count:
                self._set_aside[key] = record

    def drop(
        self, source: object, rows: pa.Table, unwanted: NDArray[np.bool_], reason: str
    ) -> pa.Table:
        """`rows` without the unwanted ones, which are counted."""
        if not unwanted.any():
            return rows
        example = describe(rows, int(unwanted.argmax()))
        self.set_aside(SetAside(str(source), reason, int(unwanted.sum()), example))
        return rows.filter(~unwanted)

    def summary(self) -> Summary:
        return Summary(tuple(self._read), tuple(self._set_aside.values()), tuple(self._remarks))


def row_at(rows: pa.Table, index: SupportsIndex) -> dict[str, Any]:
    return rows.slice(index, 1).to_pylist()[0]


def describe(rows: pa.Table, index: int) -> str:
    """One row's text, after its line number if it has one."""
    row = row_at(rows, index)
    text = " ".join(cell for cell in row.values() if isinstance(cell, str) and cell)
    return f"line {row['line']}: {text}".rstrip(": ") if "line" in row else text
