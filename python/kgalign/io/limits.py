"""How much a file may hold. Each limit is far above real use, and is listed in docs/formats.md.

Together they keep the time and memory of reading in proportion to the file's size on disk.
"""

from pathlib import Path

from kgalign.errors import InputError

LINE_BYTES = 16 << 20
"""A line or a cell of a table, or the text of an XML element. It is pyoxigraph's limit too."""
NAME_BYTES = 4_096
"""What an id or a prefix stands for, in the id layout and in a table of links."""
LINES_ABOVE = 1_000_000
COLUMNS = 16_384
ROWS = 1_000_000_000
NESTING = 1_000
VECTOR_WIDTH = 65_536
DOWNLOAD_BYTES = 256 << 20
FREE_BYTES = 64 << 20
GROWTH = 300
"""Past `FREE_BYTES`, how many bytes each byte on disk may stand for."""


def check_count(where: object, count: int, most: int, what: str, advice: str = "") -> None:
    if count > most:
        raise InputError(f"{where}: over the limit of {most:,} {what}. {advice}".rstrip())


def check_growth(path: Path, size: int, stored: int | None = None) -> None:
    """Refuse a file if its first `stored` bytes (by default, all) stand for too many, `size`."""
    if size > FREE_BYTES + GROWTH * (path.stat().st_size if stored is None else stored):
        raise InputError(
            f"{path}: it expands to over {GROWTH} times its size, which is the limit. "
            "If it is genuine, save it again without compression or abbreviations."
        )
