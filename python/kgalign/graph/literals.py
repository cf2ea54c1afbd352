"""Collecting the text of attribute triples, and sorting them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.graph.knowledge_graph import Indices
from kgalign.graph.rows import row_order
from kgalign.graph.vocabulary import Codes, Text, chunks_of
from kgalign.threads import in_threads

_PARTS = ("value", "datatype", "language")
_ROWS_A_TASK = 1 << 19


class LiteralText:
    """Values, datatypes and languages, in the order in which they were added."""

    def __init__(self) -> None:
        self._chunks: dict[str, list[pa.Array | int]] = {part: [] for part in _PARTS}
        """A number stands for so many nulls."""

    def add(self, count: int, *columns: Text | None) -> None:
        for part, text in zip(_PARTS, (*columns, None, None), strict=False):
            absent = text is None or text.null_count == count
            self._chunks[part] += [count] if absent else chunks_of(text)

    def extend(self, other: "LiteralText") -> None:
        """Move the other's text to the end of this."""
        for part in _PARTS:
            self._chunks[part] += other._chunks.pop(part)

    def in_order(self, entities: Codes, attributes: Codes) -> tuple[pa.Table, Indices]:
        """The distinct attribute triples, sorted, and for each repeat the row that it repeated.

        Text is compared only where one entity has several values of one attribute. In a table that
        is seldom, and sorting all of its values would take longer than reading them.
        """
        texts = {part: text for part in _PARTS if (text := self._column(part)) is not None}
        order, is_tie = row_order([entities, attributes])
        repeated = np.empty(0, np.int64)
        if is_tie.any():
            tied = np.flatnonzero(is_tie | np.roll(is_tie, -1))
            ranks = [_ranks(text.take(order[tied])) for text in texts.values()]
            within, is_repeat = row_order([np.cumsum(~is_tie[tied]), *ranks])
            order[tied] = order[tied[within]]
            order = np.delete(order, tied[is_repeat])
            repeated = tied[is_repeat] - np.arange(1, is_repeat.sum() + 1)

        codes = {"entity": entities, "attribute": attributes}
        wide = in_threads(lambda column: column.take(order).astype(np.int64), codes.values())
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
