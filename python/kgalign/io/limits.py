"""How much a file may hold. Each limit is far above real use, and is listed in docs/formats.md.

Together they keep the time and memory of reading in proportion to the file's size on disk.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from kgalign.errors import InputError

LINE_BYTES = 16 << 20
"""A line or a cell of a table, or the text of an XML element. It is pyoxigraph's limit too."""
NAME_BYTES = 4_096
"""What an id or a prefix stands for, in the id layout and in a table of links."""
LINES_ABOVE = 1_000_000
COLUMNS = 16_384
ROWS = 1_000_000_000
FILES = 100_000
TABLES = 1_000
"""In one source. Each table's columns are compared with every other table's keys."""
NESTING = 1_000
JSON_NESTING = 100
"""The JSON-LD parser copies a value once for each level above it."""
VECTOR_WIDTH = 65_536
DOWNLOAD_BYTES = 256 << 20
FREE_BYTES = 64 << 20
GROWTH = 300
"""Past `FREE_BYTES`, how many bytes each byte on disk may stand for."""


def exceeded(where: object, most: int, what: str, advice: str = "") -> InputError:
    return InputError(f"{where}: over the limit of {most:,} {what}. {advice}".rstrip())


def check_count(where: object, count: int, most: int, what: str, advice: str = "") -> None:
    if count > most:
        raise exceeded(where, most, what, advice)


@contextmanager
def within_text_limit() -> Iterator[None]:
    """Explain the errors that come of Arrow's strings having 32-bit offsets."""
    try:
        yield
    except (pa.ArrowCapacityError, pa.ArrowInvalid) as error:
        if isinstance(error, pa.ArrowInvalid) and "overflow" not in str(error):
            raise
        raise InputError(
            "A graph's distinct identifiers, or its values, are over the limit of 2 GB of text."
        ) from None
