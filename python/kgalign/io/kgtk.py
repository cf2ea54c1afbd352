"""How KGTK spells values: a cell's first character gives its type."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.graph.vocabulary import Text
from kgalign.io.terms import XSD, contiguous, matches, tidy_literals, unescaped

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TAGGED = r"'(.*)'@([A-Za-z]+(?:-\w+)*)"
_DATE = r"\^\+?(-?\d+)-(\d\d)-(\d\d)(T[^/]*)?"
_POSITION = rf"@({_NUMBER})/({_NUMBER})"
_QUANTITY = (
    rf"\+?({_NUMBER})(?:\[[^\]]*\])?(Q\d+|[A-Za-z]{{1,3}}(?:[./][A-Za-z]{{1,3}}-?\d?|-?\d)*)?"
)
_FORMS = (
    # A spelling, and what makes the value, the datatype and the language from it.
    (r'"(.*)"', r"\1", "", ""),
    (_TAGGED, r"\1", "", r"\2"),
    # Wikidata's precision follows a date: 10 is a month, and 9 and less a year or more.
    (_DATE + r"/\d", r"\1", XSD + "gYear", ""),
    (_DATE + "/10", r"\1-\2", XSD + "gYearMonth", ""),
    (_DATE + "/11", r"\1-\2-\3", XSD + "date", ""),
    (_DATE + r"(?:/\d+)?", r"\1-\2-\3\4", XSD + "dateTime", ""),
    (r"\^(.+)", r"\1", "", ""),
    (_POSITION, r"Point(\2 \1)", "http://www.opengis.net/ont/geosparql#wktLiteral", ""),
    (r"!([^^]*)(?:\^+(.*))?", r"\1", r"\2", ""),
    (_QUANTITY, r"\1", r"\2", ""),
    ("(True|False)", r"\1", XSD + "boolean", ""),
)

OWN_LITERALS = rf"^(?:{_TAGGED}|{_DATE}(?:/\d+)?|{_POSITION}|\".*\"\|\".*\")$"
"""The spellings that only KGTK has."""


def is_literal(cells: Text) -> NDArray[np.bool_]:
    """Which cells are values. The others are symbols."""
    return matches(cells, "^(?:" + "|".join(form[0] for form in _FORMS) + ")$")


def literals(cells: Text) -> tuple[Text, Text, Text]:
    """Each cell's value, datatype and language. A symbol is its own value."""
    cells = contiguous(cells)
    columns = [cells, *[pa.repeat("", len(cells))] * 2]
    waiting = np.ones(len(cells), bool)
    for pattern, *makers in _FORMS:
        if (found := waiting & matches(cells, f"^{pattern}$")).any():
            own = cells.filter(found)
            made = [pc.replace_substring_regex(own, f"^{pattern}$", maker) for maker in makers]
            made[0] = unescaped(pc.replace_substring(made[0], "\\|", "|"))
            columns = [
                pc.replace_with_mask(old, pa.array(found), new)
                for old, new in zip(columns, made, strict=True)
            ]
            waiting &= ~found
    return tidy_literals(*columns)


def split_lists(cells: pa.Array) -> pa.ListArray:
    """The items of `a|b`. A bar in a value has a backslash before it."""
    marked = pc.replace_substring_regex(cells, r"((?:^|[^\\])(?:\\\\)*)\|", "\\1\t")
    return pc.split_pattern(marked, "\t")  # No cell has a tab.
