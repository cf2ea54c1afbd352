"""Which column of a table is its key."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.graph.sorting import are_surely_distinct
from kgalign.io.cells import Part, as_keys
from kgalign.io.inference import words
from kgalign.io.inference.references import is_kin
from kgalign.io.tables.typed import PANDAS_INDEX
from kgalign.io.terms import IRI, contiguous, is_empty, matches

_SAMPLE = 1000
_CODE = r"^[^\s@]*\d[^\s@]*$"
_MEASURE = r"^[-+]?\d*[.,]\d+$|^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|^[-+$€£]"
_SPARSEST_SERIAL = 1000
"""Numbers that fill more than a thousandth of their range meet another source's by chance."""
_ROW_NUMBERS = ("index", "level0", "row", "rownumber", "rownum", "id", "")


def propose_key(
    part: Part, is_own: Callable[[str], bool], is_foreign: Callable[[str], bool]
) -> None:
    """Give the schema its key, or a doubt.

    The two functions say whether a column is named after this table, or after another.
    """
    columns = part.cells.columns
    filled = [
        n for n, cells in columns.items() if cells.type == pa.string() and not is_empty(cells).all()
    ]
    indexes = [name for name in filled if not words.is_key_word(name) and is_index(part, name)]
    filled = [name for name in filled if name not in indexes]
    first = filled[0] if filled and not is_foreign(filled[0]) else None
    has_foreign = any(map(is_foreign, filled))
    filled = [name for name in filled if not is_foreign(name) and not is_kin(name)]

    called = [name for name in filled if words.is_key_word(name)]
    sure = [name for name in called if words.squeezed(name) in words.KEYS or is_own(name)]
    sure.sort(key=lambda name: (words.squeezed(name) != "id", not is_own(name)))
    if first in called and first not in sure:
        sure.append(first)
    faults = {}
    for name in sure:
        if not (fault := _fault(part, name)):
            part.schema.key = (name,)
            return
        faults[name] = fault
    for name, fault in faults.items():
        # A column with few values, such as a song's key, was never meant to tell the rows apart.
        if words.squeezed(name) == "id" or 2 * pc.count_distinct(columns[name]).as_py() > len(
            columns[name]
        ):
            part.schema.doubts.append(fault)
            return

    # Beside one reference, a further `x_id` is more likely another than the key.
    rest = [] if has_foreign else [name for name in called if name not in sure]
    fitting = [name for name in rest if not _fault(part, name)]
    if len(fitting) > 1:
        part.schema.doubts.append(
            f"{part.table.name}: can't tell which column is the key: {fitting[0]!r} or "
            f"{fitting[1]!r}. Call it id, or set `key`"
        )
        return
    likely = [first] if first and _looks_like_key(part, first) else []
    if likely and matches(part.sample(likely[0], _SAMPLE)[1], IRI).all():
        if fault := _fault(part, likely[0]):
            part.schema.doubts.append(fault)
            return
        fitting = fitting or likely
    labels = [name for name in filled if name.startswith(PANDAS_INDEX)]
    others = (name for name in (*labels, *likely, *indexes) if not _fault(part, name))
    part.schema.key = tuple(fitting or islice(others, 1))


def is_index(part: Part, name: str) -> bool:
    """Whether a column only numbers the rows, as pandas' and R's saved tables do."""
    if not (words.is_unnamed(name) or words.squeezed(name) in _ROW_NUMBERS):
        return False
    layout = part.schema.layout
    if name.startswith("column ") and (layout.header is None or name != layout.names[0]):
        return False
    values = part.sample(name, _SAMPLE)[1]
    return 0 < len(values) == len(pc.unique(values)) and bool(matches(values, r"^\d+$").all())


def is_evidence(part: Part, key: str) -> bool:
    """Whether a key describes its entity, as an ISBN does, and so is also one of its values."""
    if words.squeezed(key) in words.KEYS or words.is_unnamed(key):
        return False
    if not words.CODES.isdisjoint(words.words(key)):
        return True
    cells = as_keys(part.sample(key, _SAMPLE)[1])
    if matches(cells, IRI).all():
        return False
    serials = defaultdict(list)
    for cell in cells.to_pylist():
        if found := re.fullmatch(r"(\D*)(\d{1,18})(\D*)", cell):
            serials[found[1], found[3]].append(int(found[2]))
    numbers = max(serials.values(), key=len, default=[])
    if 2 * len(numbers) < len(cells):
        return True
    return max(numbers) - min(numbers) > _SPARSEST_SERIAL * len(part.cells.lines)


def _looks_like_key(part: Part, name: str) -> bool:
    own = words.words(name)
    if words.is_unnamed(name) and part.schema.layout.header is not None:
        return True
    if not (words.CODES | words.SERIALS).isdisjoint(own[-1:]) or words.squeezed(name).endswith(
        "id"
    ):
        return True
    if words.is_header_word(name) or not words.QUANTITIES.isdisjoint(own):
        return False
    values = as_keys(part.sample(name, _SAMPLE)[1])
    return bool((matches(values, f"{_CODE}|{IRI}") & ~matches(values, _MEASURE)).all())


def _fault(part: Part, name: str) -> str | None:
    """Why a column can't simply be the key. Rows that are wholly the same are one row."""
    cells, lines = contiguous(part.cells.columns[name]), part.cells.lines
    if (empty := is_empty(cells)).any():
        return (
            f"{part.table.name}:{lines[empty.argmax()]}: {name!r} looks like the key, but is empty "
            "here. Fill it in, or set `key`: to that column, which leaves such rows out, or to []"
        )
    if are_surely_distinct(cells):
        return None
    encoded = cells.dictionary_encode()
    if len(encoded.dictionary) == len(cells):
        return None
    codes = encoded.indices.to_numpy()
    # Codes follow first appearance, so each new one is a new maximum.
    is_new = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    later = np.flatnonzero(~is_new)
    earlier = np.flatnonzero(is_new)[codes[later]]
    for other, column in part.cells.columns.items():
        text = pc.binary_join(column, "\0") if pa.types.is_list(column.type) else column
        differ = np.flatnonzero(pc.not_equal(text.take(earlier), text.take(later)))
        if len(differ) and (words.is_key_word(other) or not is_index(part, other)):
            one, two = earlier[differ[0]], later[differ[0]]
            return (
                f"{part.table.name}:{lines[two]}: {name!r} looks like the key, but "
                f"{cells[two].as_py()!r} is on line {lines[one]} too, with another {other!r}. "
                "Set `key`: to that column, which makes such rows one entity, or to []"
            )
    return None
