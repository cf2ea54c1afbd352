"""Turning batches of text triples into a KnowledgeGraph in canonical order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.graph.knowledge_graph import SIDES, Indices, KnowledgeGraph, Side
from kgalign.graph.literals import Columns, LiteralText
from kgalign.graph.rows import distinct_rows
from kgalign.graph.summary import SetAside
from kgalign.graph.vocabulary import Codes, Text, Vocabulary, in_order
from kgalign.runtime.threads import begun

type Mask = NDArray[np.bool_]


class Draft(NamedTuple):
    """The statements as they were added, in codes that follow their words' first appearance."""

    words: pa.StringArray
    relations: pa.StringArray
    heads: Codes
    relation: Codes
    tails: Codes
    is_entity: Mask
    """Which words are known to be entities: all but those that are only a statement's tail."""


type SortOut = Callable[[Draft], tuple[Mask, Mask]]
"""Says which of a draft's statements are edges, and which are attribute triples."""


class GraphBuilder:
    """Collects one graph's triples, a batch of Arrow strings at a time.

    Identifiers are sorted, then shuffled by a fixed permutation that differs between the sides. So
    any format and any row order give the same graph, and an index says nothing about the answer,
    even where both graphs spell their identifiers alike.
    """

    def __init__(self, side: Side) -> None:
        self.side = side
        self._entities, self._relations, self._attributes = (Vocabulary() for _ in range(3))
        self._literals = LiteralText()
        self._declared: list[pa.Array] = []
        self._tables: list[list[Text]] = []

    def add_entities(self, entities: pa.Array, values: Sequence[tuple[str, Text]] = ()) -> None:
        """Declare entities, which then exist even if no triple names them.

        `values` are columns of plain text under their attributes, with a cell for each entity. An
        empty cell is no value. That spares a table from spelling out a row's key for each cell.
        """
        filled = [pair for pair in values if pc.max(pc.binary_length(pair[1])).as_py()]
        self._attributes.add("column", pa.array([name for name, _ in filled], pa.string()))
        self._declared.append(entities)
        self._tables.append([cells for _, cells in filled])

    def add_edges(self, heads: Text, relations: Text, tails: Text) -> None:
        self._entities.add("head", heads)
        self._relations.add("relation", relations)
        self._entities.add("tail", tails)

    def add_statements(self, heads: Text, relations: Text, tails: Text) -> None:
        """Add triples whose tails may be entities or values, for `build` to sort out."""
        self._entities.add("subject", heads)
        self._relations.add("predicate", relations)
        self._entities.add("object", tails)

    def add_literals(
        self,
        entities: Text,
        attributes: Text,
        value: Text | None = None,
        datatype: Text | None = None,
        language: Text | None = None,
    ) -> None:
        """Add attribute triples. With no `value`, only the attributes' presence is known."""
        self._entities.add("owner", entities)
        self._attributes.add("attribute", attributes)
        self._literals.add(len(entities), value, datatype, language)

    def build(self, sort_out: SortOut | None = None) -> tuple[KnowledgeGraph, list[SetAside]]:
        """The graph, and a record of the rows that were repeats."""
        shuffle, text = SIDES.index(self.side), self._literals
        declared = pa.concat_arrays([pa.array([], pa.string()), *self._declared])
        entities, (subjects, objects, heads, tails, owners) = self._entities.finish(
            "subject", "object", "head", "tail", "owner"
        )
        relations, (predicates, relation) = self._relations.finish("predicate", "relation")
        attributes = [self._attributes.finish("attribute", "column")]
        none = np.empty(0, np.int32)
        if len(subjects):
            assert sort_out, "Statements need to be sorted out."
            is_entity = np.zeros(len(entities), bool)
            if len(declared):
                is_entity |= np.asarray(pc.is_in(entities, declared))
            for codes in (subjects, heads, tails, owners):
                is_entity[codes] = True
            is_edge, is_value = sort_out(
                Draft(entities, relations, subjects, predicates, objects, is_entity)
            )
            owners = np.concatenate([owners, subjects[is_value]])
            attributes.append((relations, [predicates[is_value], none]))
            text.add(int(is_value.sum()), entities.take(objects[is_value]))
            heads, relation, tails = (
                np.concatenate([known, found[is_edge]])
                for known, found in ((heads, subjects), (relation, predicates), (tails, objects))
            )
            del subjects, predicates, objects

        every = np.arange(len(declared), dtype=np.int32)
        entities, (heads, tails, owners, rows) = in_order(
            [(entities, [heads, tails, owners, none]), (declared, [none, none, none, every])],
            shuffle,
        )
        relations, (relation,) = in_order([(relations, [relation])], shuffle)
        names, (attribute, columns) = in_order(attributes, shuffle)
        tables = [
            Columns(*table)
            for table in zip(
                np.split(rows, np.cumsum([*map(len, self._declared)])),
                np.split(columns, np.cumsum([*map(len, self._tables)])),
                self._tables,
                strict=False,
            )
        ]
        sorting = begun(lambda: distinct_rows([heads, relation, tails]), len(heads))
        literals, repeated = text.in_order(owners, attribute, tables)
        triples, repeated_triples = sorting()

        graph = KnowledgeGraph(entities, relations, names, triples, literals)
        repeats = []
        if len(repeated_triples):
            first: Indices = repeated_triples[0]
            words = entities[first[0]], relations[first[1]], entities[first[2]]
            repeats.append(self._repeats("triples", len(repeated_triples), words))
        if len(repeated):
            row = literals.slice(repeated[0], 1).to_pylist()[0]
            words = entities[row["entity"]], names[row["attribute"]], row["value"] or ""
            repeats.append(self._repeats("attribute triples", len(repeated), words))
        return graph, repeats

    def _repeats(self, what: str, count: int, words: tuple[object, ...]) -> SetAside:
        return SetAside(f"{self.side} graph", f"repeated {what}", count, " ".join(map(str, words)))
