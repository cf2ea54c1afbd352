"""What every container of a table offers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from kgalign.io.schema import Dialect, Layout

type SourceLike = Any
"""A path; a pandas frame or anything with an Arrow stream; a dict of columns or of pairs; or a list
of rows."""

PREVIEW_ROWS = 100
FILLER = ("", ".")
"""What follows a row's last cell, given a trailing separator or a line like `s p o .`"""


@dataclass(frozen=True)
class Preview:
    """A table's first rows."""

    rows: dict[int, list[str]]
    """Those that hold anything, by line. Line 0 has the names, where the format keeps them."""
    preamble: list[str] = field(default_factory=list)
    """The comments, directives and blank lines that come before them."""
    opaque: frozenset[int] = frozenset()
    """The columns that hold no text: pictures, geometries or embeddings."""

    def typical(self) -> tuple[int, list[str]]:
        """The last row of the commonest width, and its line. (The first may be a header.)"""
        widths = Counter(map(len, self.rows.values()))
        rows = reversed(self.rows.items())
        return max(rows, key=lambda item: widths[len(item[1])], default=(1, []))

    def below(self, line: int | None) -> list[list[str]]:
        return [row for number, row in self.rows.items() if line is None or number > line]

    def column(self, place: int, header: int | None) -> list[str]:
        """The cells of a column that hold anything."""
        return [row[place] for row in self.below(header) if place < len(row) and row[place]]


class Table(ABC):
    """A table that can be read any number of times."""

    name: str
    """What messages call it."""
    stem: str
    """What a schema and identifiers call it."""
    has_header: bool | None = None
    """None where the first rows have to tell."""
    counts_empty_rows = False
    """Whether an empty row has a number. In a frame it has; in a file, it is mostly layout."""

    @abstractmethod
    def preview(self, dialect: Dialect) -> Preview: ...

    @abstractmethod
    def batches(self, layout: Layout, columns: dict[str, int], fewest: int) -> Iterator[pa.Table]:
        """The rows below the header: the cells at these places, and each row's `line`.

        A cell is trimmed text and never null, or a list of such. A blank line or a comment is a
        row of empty cells. A row with less than the `fewest` cells is an error.
        """

    @abstractmethod
    def format(self, dialect: Dialect) -> str:
        """What the summary calls the container."""

    @abstractmethod
    def digest(self) -> str:
        """The SHA-256 of the content."""
