"""The spellings of identifiers and values inside a table's cells."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.graph.vocabulary import Text

SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*:"
IRI = rf"^({SCHEME}//|urn:|_:)"
NUMBER = r"^[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)? ?%?$"
XSD = "http://www.w3.org/2001/XMLSchema#"
RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
LABEL = r"(?i)(^|[/#:.])(label|pref_?label|name|full_?name|title)>?$"
"""The attributes that hold names, unless a schema says otherwise."""

# Every plain or tagged string has one of these in RDF and none in a table, so neither is kept.
_IMPLIED_DATATYPES = ["", XSD + "string", "http://www.w3.org/1999/02/22-rdf-syntax-ns#langString"]
_ANNOTATED = (
    r'(?s)^(?:"(?P<quoted>.*)"(?:\^\^(?P<type><[^<>]+>|\w+:\w+)|@(?P<tag>[A-Za-z]+(?:-\w+)*))'
    r"|(?P<bare>.*)\^\^(?P<bare_type><[^<>]+>))(?: \.)?$"
)
_ESCAPE = re.compile(r"""\\(?:u[0-9A-Fa-f]{4}|U000[0-9A-Fa-f]{5}|[tbnrf"'\\])""")


def mask(condition: Text) -> NDArray[np.bool_]:
    """An Arrow condition as a numpy one."""
    return np.asarray(condition, dtype=bool)


def matches(text: Text, pattern: str) -> NDArray[np.bool_]:
    return mask(pc.match_substring_regex(text, pattern))


def among(text: Text, others: Text | Iterable[str]) -> NDArray[np.bool_]:
    """Which cells are among the others."""
    if not isinstance(others, pa.Array | pa.ChunkedArray):
        others = pa.array(list(others), pa.string())
    return mask(pc.is_in(text, others))


def is_empty(text: Text) -> NDArray[np.bool_]:
    """Which cells hold no text, or an empty list."""
    length = pc.list_value_length if pa.types.is_list(text.type) else pc.binary_length
    return length(text).to_numpy() == 0


def contiguous(text: Text) -> pa.Array:
    if isinstance(text, pa.Array):
        return text
    return text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()


def _inside(text: pa.Array) -> pa.Array:
    """Each cell without its first and last byte. Only those that had ASCII there remain text."""
    return pc.binary_slice(text.view(pa.binary()), 1, -1).view(pa.string())


def trimmed(cells: Text) -> Text:
    return pc.utf8_trim_whitespace(cells)


def unquote(cells: pa.Array, quote: str = '"') -> pa.Array:
    """Undo CSV quoting in the cells that are well quoted. Any other quote is text."""
    quoted = mask(pc.starts_with(cells, quote)) & mask(pc.ends_with(cells, quote))
    if not quoted.any():
        return cells
    inside = _inside(cells)
    quotes = pc.count_substring(cells, quote).to_numpy()
    if (quotes > 2).any():
        quotes = quotes - 2 * pc.count_substring(inside, 2 * quote).to_numpy()
        inside = pc.replace_substring(inside, 2 * quote, quote)
    return pc.utf8_trim_whitespace(pc.if_else(quoted & (quotes == 2), inside, cells))


def identifiers(cells: Text) -> Text:
    """Take the angle brackets off IRIs. Other text in brackets, such as `<b>`, keeps them."""
    if not pc.any(pc.starts_with(cells, "<")).as_py():
        return cells
    encoded = contiguous(cells).dictionary_encode()
    words = encoded.dictionary
    bracketed = matches(words, rf"^<{SCHEME}[^<>]*>$")
    return pc.if_else(bracketed, _inside(words), words).take(encoded.indices)


def is_annotated(cells: Text) -> NDArray[np.bool_]:
    """Which cells spell a literal with its datatype or language, as `"chat"@fr` does."""
    found = mask(pc.starts_with(cells, '"')) | mask(pc.ends_with(cells, ">"))
    if found.any():
        found[found] = matches(cells.filter(found), _ANNOTATED)
    return found


def literals(
    cells: Text, datatype: Text | None = None, language: Text | None = None
) -> tuple[Text, Text, Text]:
    """Split `"v"^^<type>`, `v^^<type>` and `"v"@tag` into value, datatype and language."""
    blank = pa.repeat("", len(cells))
    columns = [blank if text is None else contiguous(text) for text in (cells, datatype, language)]
    annotated = is_annotated(cells)
    if annotated.any():
        parts = pc.extract_regex(columns[0].filter(annotated), _ANNOTATED)
        quoted, quoted_type, tag, bare, bare_type = parts.flatten()
        value = pc.binary_join_element_wise(unescaped(quoted), bare, "")
        types = pc.binary_join_element_wise(quoted_type, bare_type, "")
        columns = [
            pc.replace_with_mask(old, pa.array(annotated), new)
            for old, new in zip(columns, (value, types, tag), strict=True)
        ]
    value, types, tags = columns
    types = pc.replace_substring_regex(identifiers(types), "^xsd:", XSD)
    return tidy_literals(value, types, tags)


def tidy_literals(value: Text, datatype: Text, language: Text) -> tuple[Text, Text, Text]:
    """The one form that a literal has, whichever format it came from."""
    implied = pc.is_in(datatype, pa.array(_IMPLIED_DATATYPES))
    return (
        pc.utf8_trim_whitespace(value),
        pc.if_else(implied, None, datatype),
        pc.if_else(pc.equal(language, ""), None, pc.ascii_lower(language)),
    )


def unescaped(texts: pa.Array) -> pa.Array:
    """Spell out the backslash escapes of N-Triples."""
    escaped = pc.match_substring(texts, "\\")
    plain = [_ESCAPE.sub(_unescape, text) for text in texts.filter(escaped).to_pylist()]
    return pc.replace_with_mask(texts, escaped, pa.array(plain, pa.string())) if plain else texts


def _unescape(found: re.Match[str]) -> str:
    character = found[0].encode().decode("unicode_escape")
    return found[0] if "\ud800" <= character <= "\udfff" else character
