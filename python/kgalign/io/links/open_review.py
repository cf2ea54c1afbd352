"""A review file that is filled in an answer at a time, while others may be doing the same."""

import csv
import io
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.graph import SIDES, Indices, Task
from kgalign.io.files import write_text
from kgalign.io.lines import line_blocks
from kgalign.io.links.pools import spelt_for
from kgalign.io.links.resolve import resolve, resolve_judged
from kgalign.io.links.review import BYTE_ORDER_MARK, read_review, review_rows
from kgalign.io.links.spreadsheets import guarded
from kgalign.io.log import Log
from kgalign.runtime.locks import exclusive

type Pair = tuple[int, int]
type Decision = Literal["yes", "no", "unsure", ""]
DECISIONS: tuple[Decision, ...] = ("", "unsure", "no", "yes")
"""Where several rows have one pair, the latest of these stands."""

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_COLUMNS = (*SIDES, "decision", "left_name", "right_name")


class OpenReview:
    """An answer changes one cell or adds one row, and the rest of the file stays as it was typed.

    Not for several threads at once.
    """

    def __init__(self, path: Path, task: Task) -> None:
        if path.suffix.lower() not in _DELIMITERS or (path.exists() and not path.is_file()):
            raise InputError(f"{path}: the answers are kept in a file that ends in .csv or .tsv.")
        self.path, self.task = path, task
        self.decisions: dict[Pair, Decision] = {}
        """Every pair of the file, in its order."""
        self._lines = [_DELIMITERS[path.suffix.lower()].join(_COLUMNS) + "\r\n"]
        self._content: bytes | None = None
        with self.locked():
            pass

    def pairs(self, *decisions: Decision) -> Indices:
        """Those with one of these decisions."""
        pairs = [pair for pair, decision in self.decisions.items() if decision in decisions]
        return np.array(pairs, np.int64).reshape(-1, 2)

    def key(self, left: int, right: int) -> Pair:
        """A pool's pair is the same either way round."""
        return (right, left) if self.task.pooled and right < left else (left, right)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other servers from the file, and take in what has been written to it meanwhile."""
        while True:
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                file = self.path.open("a+b")
            except OSError as error:
                raise InputError(
                    f"{self.path}: cannot be written: {error.strerror}. Choose a file with --out."
                ) from None
            with file, exclusive(file, wait=True):
                # Each write puts a new file in this one's place, and a lock on the old bars nobody.
                if not os.path.samestat(os.fstat(file.fileno()), self.path.stat()):
                    continue
                file.seek(0)
                if not (content := file.read()):  # new, or deleted while its answers were here
                    self._write(self._lines)
                    self._content = None
                    continue
                if content != self._content:
                    self._read()
                    self._content = content
                yield
                return

    def decide(self, pair: Pair, decision: Decision) -> None:
        """Put a decision on the disk. This must be the last thing done while `locked`."""
        lines, rows = self._lines.copy(), self._rows.get(pair, [])
        if not rows:
            if not "".join(lines).endswith(self._newline[-1]):
                lines[max(n for n, line in enumerate(lines) if line)] += self._newline
            rows = [len(lines)]
            lines.append(self._spelt(self._new_row(pair)))
        for row in rows:
            cells = self._cells(lines, row)
            cells[self._places["decision"]] = decision
            lines[row] = self._spelt(cells)
        self._write(lines)
        self._lines, self._rows[pair], self.decisions[pair] = lines, rows, decision

    def _read(self) -> None:
        log = Log()
        table, review = review_rows(self.path, log), read_review(self.path, log)
        review = spelt_for(review, self.task.left) if self.task.pooled else review
        names = self.task.left.identifiers, self.task.right.identifiers
        resolve_judged(review, *names, log)  # which refuses all that an update would
        pairs, rows = resolve(review, *names, log)

        self._layout, self._places = table.layout, table.places
        blocks = line_blocks(self.path, table.layout.dialect.encoding)
        self._lines = pa.chunked_array(blocks, pa.string()).to_pylist()
        first = self._lines[0]
        self._newline = first[len(first.rstrip("\r\n")) :] or "\r\n"
        found: dict[Pair, list[int]] = defaultdict(list)
        decisions: dict[Pair, Decision] = {}
        for ends, row in zip(pairs.tolist(), rows.to_pylist(), strict=True):
            pair, line = self.key(*ends), row["line"] - 1
            decision: Decision = "yes" if row["same"] else "no"
            if row["same"] is None:
                written = self._cells(self._lines, line)[self._places["decision"]].strip()
                decision = "unsure" if written else ""
            found[pair].append(line)
            decisions[pair] = max(decision, decisions.get(pair, ""), key=DECISIONS.index)
        self._rows, self.decisions = dict(found), decisions

    def _cells(self, lines: list[str], start: int) -> list[str]:
        """The row that starts on this line. If it has several, they all become that one."""
        following = (lines[number] for number in range(start, len(lines)))
        reader = csv.reader(
            following, delimiter=self._layout.dialect.delimiter, skipinitialspace=True
        )
        cells, end = next(reader), start + reader.line_num
        lines[start:end] = ["".join(lines[start:end])] + [""] * (end - start - 1)
        return cells + [""] * (self._places["decision"] + 1 - len(cells))

    def _new_row(self, pair: Pair) -> list[str]:
        cells = dict.fromkeys(self._layout.names, "")
        for side, entity in zip(SIDES, pair, strict=True):
            graph = getattr(self.task, side)
            if f"{side}_name" in cells:
                cells[f"{side}_name"] = graph.names[entity].as_py() or ""
            cells[self._layout.names[self._places[side]]] = graph.identifiers[entity].as_py()
        return [guarded(cell) for cell in cells.values()]

    def _spelt(self, cells: list[str]) -> str:
        text = io.StringIO(newline="")
        csv.writer(text, delimiter=self._layout.dialect.delimiter).writerow(cells)
        return text.getvalue().removesuffix("\r\n") + self._newline

    def _write(self, lines: list[str]) -> None:
        text = "".join([BYTE_ORDER_MARK, *lines])
        write_text(self.path, [text])
        self._content = text.encode()
