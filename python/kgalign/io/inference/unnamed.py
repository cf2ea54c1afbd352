"""What the rows are, in a table that has no header, or one in words of its own."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from kgalign.io.inference import words
from kgalign.io.inference.layout import filled_width, headerless, is_header, usual_width
from kgalign.io.inference.statements import MANY_RELATIONS, NEARLY_ALL, unsure_rows
from kgalign.io.schema import EDGE_ROLES, ENDS, Column, Layout, TableSchema
from kgalign.io.tables import Table
from kgalign.io.terms import NUMBER, among, is_empty, matches

_SAMPLE_ROWS = 100_000
"""The first hundred rows of a dump may all be about one entity, or of one relation."""
_WEIGHTS = ("weight", "count", "score")
_SERIAL = re.compile(r"\d|://")


def positional(layout: Layout, rows: str, roles: tuple[str, ...] = EDGE_ROLES) -> TableSchema:
    return TableSchema(layout, rows, dict(zip(layout.names, map(Column, roles), strict=False)))


def propose(
    table: Table, layout: Layout, sure: bool, wanted: str | None, of_values: bool
) -> TableSchema:
    """Unless the layout is `sure`, its header is only the first row, and may be data."""
    preview = table.preview(layout.dialect)
    top = [] if layout.header is None else preview.rows[layout.header]
    if sure and not all(map(words.is_unnamed, layout.names)):
        top = list(layout.names)
    bare = layout if sure else headerless(table, layout.dialect)
    has_weights = matches(pa.array(preview.column(2, layout.header), pa.string()), NUMBER).all()
    weight = "".join(words.words(top[2])[-1:]) if len(top) == 3 and has_weights else ""
    headed = bool(top) and (sure or weight in _WEIGHTS or is_header(preview, layout.header or 0))
    is_worded = headed and any(map(words.is_header_word, top))
    is_top_header = weight in _WEIGHTS or _heads_triples(top, preview.below(layout.header))
    as_triples = layout if is_top_header else bare
    width = len(layout.names) if sure else max(filled_width(top), usual_width(preview))
    if width < 3 <= len(layout.names) and not headed:
        width = 3  # Triples whose tails are empty.

    if wanted:
        if width > 3:  # The user has to say which columns are which.
            return TableSchema(layout if headed else bare, wanted)
        is_pairs = wanted == "edges" and (width == 2 or has_weights)
        return positional(as_triples, wanted, ENDS if is_pairs else EDGE_ROLES)
    first, form = ", ".join(top)[:120], table.format(layout.dialect)
    why = f"it has {width} columns ({form}), and {first!r} is not clearly a header"
    if width in (2, 3):
        sample = _Sample(table, layout, width)
        if not of_values and not is_worded and sample.is_edge_list(weight):
            return positional(layout if headed else as_triples, "edges", ENDS)
        if width == 3:
            if not sample.is_under_attributes(
                top, sure or as_triples is layout
            ) and not sample.lacks_relations(of_values):
                return positional(as_triples, "triples")
            why = (
                "it has no clear header, and the second column, which should be the relation, "
                f"has {len(sample.distinct[1]):,} different values in {sample.count:,} rows"
            )
    if headed:
        return TableSchema(layout, "entities")
    return unsure_rows(table, bare, why if top or width == 3 else "it has no header")


class _Sample:
    """The distinct cells of the first columns of the first rows."""

    def __init__(self, table: Table, layout: Layout, width: int) -> None:
        chunks: list[list[pa.Array]] = [[] for _ in range(width)]
        self.count = 0
        for rows in table.batches(layout, {str(place): place for place in range(width)}, width):
            rows = rows.filter(~is_empty(rows[0]))
            for own, cells in zip(chunks, rows.columns, strict=False):
                own += (
                    pc.binary_join(cells, ",") if pa.types.is_list(cells.type) else cells
                ).chunks
            self.count += len(rows)
            if self.count >= _SAMPLE_ROWS:
                break
        self.distinct = [pc.unique(pa.chunked_array(own, pa.string())) for own in chunks]

    def is_edge_list(self, third: str) -> bool:
        """Whether two columns draw on the same identifiers, and any third is a weight."""
        heads, tails, *weights = self.distinct
        if weights:  # Triples of three ids look the same, so not everything may be whole.
            all_ids = all(matches(column, r"^\d+$").all() for column in self.distinct)
            if (all_ids and third not in _WEIGHTS) or not matches(weights[0], NUMBER).all():
                return False
        if third == "weight" and len(heads) < NEARLY_ALL * self.count:
            return True  # Between two kinds of entity, which have no identifier in common.
        is_like_relations = 4 * len(tails) < len(heads)
        return (
            2 * int(among(tails, heads).sum()) >= min(len(heads), len(tails)) > 0
            and not is_like_relations
        )

    def is_under_attributes(self, top: list[str], is_header: bool) -> bool:
        """Whether the row on `top` of three columns names attributes, as `id,name,born` does."""
        heads, middles, tails = self.distinct
        if len(top) < 3 or top[1].lower() in words.RELATION_WORDS:
            return False
        if among(middles, top[1:2]).any():
            return is_header and words.squeezed(top[0]) in words.KEYS
        if words.is_key_word(top[0]) and self.count and not among(heads, top[:1]).any():
            return True
        # Entities have a row each, and seldom refer to one another.
        refers = among(tails, heads).any() or among(tails, top[:1]).any()
        refers = refers or among(heads, top[2:3]).any()
        is_new = not any(among(column, top).any() for column in self.distinct)
        if is_header and words.squeezed(top[1]) in words.WHOLE_NAMES:
            return True
        if is_new and all(map(words.is_header_word, top[:2])):
            return True
        if is_new and self.count > 1 and any(map(words.is_header_word, top[:3:2])):
            return len(heads) >= (1 if refers else 0.5) * self.count
        is_plain = not any(map(_SERIAL.search, top[1:3]))
        has_a_row_each = len(heads) >= max(3, NEARLY_ALL * self.count)
        return is_plain and has_a_row_each and not refers and len(middles) > 1

    def lacks_relations(self, of_values: bool) -> bool:
        """Whether the second column has too many different cells for a relation."""
        _, middles, tails = self.distinct
        most = NEARLY_ALL * self.count
        if not of_values:  # The relations may be in the last column.
            most = min(most, 3 * len(tails))
        return len(middles) >= MANY_RELATIONS and len(middles) > most


def _heads_triples(first: list[str], below: list[list[str]]) -> bool:
    """Whether `first` is a header of triples, though we don't know all of its words."""
    if not below or len(first) < 2:
        return False
    if first == ["0", "1", "2"]:  # What pandas calls unnamed columns.
        return not any(row[1].isdigit() for row in below if len(row) > 1)
    cells = set(first)
    if any(cell in cells for row in below for cell in row if cell):
        return False
    plain_words = not any(map(_SERIAL.search, first))
    above_serials = all(_SERIAL.search(row[0]) for row in below)
    return (plain_words and above_serials) or first[1].lower() in words.RELATION_WORDS
