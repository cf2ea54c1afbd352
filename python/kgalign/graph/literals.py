"""Collecting the text of attribute triples, and sorting them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.graph.knowledge_graph import Indices
from kgalign.graph.rows import row_order
from kgalign.graph.vocabulary import Codes, Text, chunks_of
from kgalign.runtime.threads import in_threads

_PARTS = ("value", "datatype", "language")
_ROWS_A_TASK = 1 << 18
_FEWEST_ROWS = 1 << 12
"""Of a table in one task, so that one with thousands of columns is not cut into tiny pieces."""
_NO_ROWS = np.empty(0, np.int64)


class Columns(NamedTuple):
    """A table's plain values, of which the empty ones don't count."""

    entities: Codes
    """For each row."""
    attributes: Codes
    """For each column."""
    cells: list[Text]

    def has_no_repeats(self) -> bool:
        return all(np.bincount(codes).max() == 1 for codes in (self.entities, self.attributes))

    def in_order(self) -> pa.Table:
        """Entity, attribute and value. To sort the rows and the columns is to sort the cells.

        Fetching from a random place costs as much for a row as for a cell, so each row's cells are
        joined, moved as one, and cut apart again.
        """
        order, places = row_order([self.entities])[0], np.argsort(self.attributes)
        table = pa.table([self.cells[place] for place in places], list(map(str, places)))
        lengths, counts = np.empty(table.shape, np.int32), np.empty(len(table), np.uint16)
        step = max(_ROWS_A_TASK // len(places), _FEWEST_ROWS)
        starts = range(0, len(table), step)

        def join(start: int) -> pa.Array:
            piece = [pa.concat_arrays(cells.chunks) for cells in table.slice(start, step).columns]
            own = np.array([*map(pc.binary_length, piece)])
            lengths[start : start + step] = own.T
            counts[start : start + step] = np.count_nonzero(own, axis=0)
            return pc.binary_join_element_wise(*piece, "")

        rows = pa.concat_arrays(list(in_threads(join, starts)))
        counts = counts[order]
        ends = np.cumsum([0, *np.add.reduceat(counts, starts, dtype=np.int64)])
        entities, attributes = np.empty((2, ends[-1]), np.int64)

        def cut(number: int) -> pa.Array:
            span, out = slice(number * step, (number + 1) * step), slice(*ends[number : number + 2])
            own = lengths.take(order[span], axis=0)
            filled = own > 0
            entities[out] = np.repeat(self.entities[order[span]], counts[span])
            attributes[out] = np.broadcast_to(self.attributes[places], own.shape)[filled]
            offsets = np.zeros(out.stop - out.start + 1, np.int32)
            np.cumsum(own[filled], out=offsets[1:])
            text = rows.take(order[span]).buffers()[2]
            return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), text)

        values = pa.chunked_array(list(in_threads(cut, range(len(starts)))))
        return pa.table([entities, attributes, values], ["entity", "attribute", "value"])


class LiteralText:
    """Values, datatypes and languages, in the order in which they were added."""

    def __init__(self) -> None:
        self._chunks: dict[str, list[pa.Array | int]] = {part: [] for part in _PARTS}
        """A number stands for so many nulls."""

    def add(self, count: int, *columns: Text | None) -> None:
        for part, text in zip(_PARTS, (*columns, None, None), strict=False):
            absent = text is None or text.null_count == count
            self._chunks[part] += [count] if absent else chunks_of(text)

    def in_order(
        self, entities: Codes, attributes: Codes, tables: list[Columns]
    ) -> tuple[pa.Table, Indices]:
        """The distinct attribute triples, sorted, and for each repeat the row that it repeated.

        Text is compared only where one entity has several values of one attribute. In a table that
        is seldom, and sorting all of its values would take longer than reading them.
        """
        tables = [table for table in tables if table.cells]
        if not len(entities) and len(tables) == 1 and tables[0].has_no_repeats():
            only = tables[0].in_order()
            nulls = pa.nulls(len(only), pa.string())
            return only.append_column("datatype", nulls).append_column("language", nulls), _NO_ROWS
        if others := [table.in_order() for table in tables]:
            more = pa.concat_tables(others)
            self.add(len(more), more["value"])
            entities = np.concatenate([entities, more["entity"]], dtype=np.int32)
            attributes = np.concatenate([attributes, more["attribute"]], dtype=np.int32)
            del more, others

        texts = {part: text for part in _PARTS if (text := self._column(part)) is not None}
        order, is_tie = row_order([entities, attributes])
        repeated = _NO_ROWS
        if is_tie.any():
            tied = np.flatnonzero(is_tie | np.roll(is_tie, -1))
            ranks = [_ranks(text.take(order[tied])) for text in texts.values()]
            within, is_repeat = row_order([np.cumsum(~is_tie[tied]), *ranks])
            order[tied] = order[tied[within]]
            order = np.delete(order, tied[is_repeat])
            repeated = tied[is_repeat] - np.arange(1, is_repeat.sum() + 1)

        codes = {"entity": entities, "attribute": attributes}
        wide = in_threads(
            lambda column: column.take(order).astype(np.int64), codes.values(), len(order)
        )
        table = dict(zip(codes, wide, strict=True))
        pieces = np.array_split(order, 1 + len(order) // _ROWS_A_TASK)
        nulls = pa.nulls(len(order), pa.string())
        for part in _PARTS:
            text = texts.pop(part, None)
            table[part] = nulls if text is None else _taken(text, pieces)
        return pa.table(table), repeated

    def _column(self, part: str) -> pa.Array | None:
        """None if it is all null."""
        chunks = self._chunks.pop(part)
        if all(isinstance(chunk, int) for chunk in chunks):
            return None
        return pa.concat_arrays(
            [pa.nulls(chunk, pa.string()) if isinstance(chunk, int) else chunk for chunk in chunks]
        )


def _taken(text: pa.Array, pieces: list[Indices]) -> pa.ChunkedArray:
    return pa.chunked_array(list(in_threads(text.take, pieces)))


def _ranks(text: pa.Array) -> Indices:
    encoded = text.dictionary_encode("encode")
    ranks = pc.rank(encoded.dictionary).to_numpy().astype(np.int64)
    return ranks[encoded.indices.to_numpy()]
