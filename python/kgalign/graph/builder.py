"""Turning batches of text triples into a KnowledgeGraph in canonical order."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgalign.graph.knowledge_graph import SIDES, Indices, KnowledgeGraph, Side
from kgalign.graph.literals import LiteralText
from kgalign.graph.rows import distinct_rows
from kgalign.graph.summary import SetAside
from kgalign.graph.vocabulary import Codes, Text, Vocabulary, in_order

Mask: TypeAlias = NDArray[np.bool_]


class Draft(NamedTuple):
    """The statements as they were added, in codes that follow their words' first appearance."""

    words: pa.StringArray
    relations: pa.StringArray
    heads: Codes
    relation: Codes
    tails: Codes
    is_entity: Mask
    """Which words are known to be entities: all but those that are only a statement's tail."""


SortOut: TypeAlias = Callable[[Draft], tuple[Mask, Mask]]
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
        self._literals, self._cells = LiteralText(), LiteralText()
        self._cell_rows: list[Codes] = []
        self._cell_columns: list[Codes] = []

    def add_entities(self, entities: Text) -> int:
        """Declare entities, which then exist even if no triple names them.

        Returns how many were declared before.
        """
        self._entities.add("declared", entities)
        return self._entities.sizes["declared"] - len(entities)

    def add_attributes(self, attributes: Text) -> int:
        """Declare attributes for `add_cells`. Returns how many were declared before."""
        self._attributes.add("declared", attributes)
        return self._attributes.sizes["declared"] - len(attributes)

    def add_cells(self, entities: Codes, attributes: Codes, values: Text) -> None:
        """Add plain values, by their entities' and attributes' places among those declared.

        This spares a table's reader from spelling out a row's key for each of its cells.
        """
        self._cell_rows.append(entities)
        self._cell_columns.append(attributes)
        self._cells.add(len(values), values)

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
        shuffle = SIDES.index(self.side)
        entities, (subjects, objects, heads, tails, owners, declared) = self._entities.finish(
            "subject", "object", "head", "tail", "owner", "declared"
        )
        relations, (predicates, relation) = self._relations.finish("predicate", "relation")
        attributes = [self._attributes.finish("attribute", "declared")]
        text = self._literals
        if len(subjects):
            assert sort_out, "Statements need to be sorted out."
            is_entity = np.zeros(len(entities), bool)
            for codes in (subjects, heads, tails, owners, declared):
                is_entity[codes] = True
            draft = Draft(entities, relations, subjects, predicates, objects, is_entity)
            is_edge, is_value = sort_out(draft)
            owners = np.concatenate([owners, subjects[is_value]])
            attributes.append((relations, [predicates[is_value], predicates[:0]]))
            text.add(int(is_value.sum()), entities.take(objects[is_value]))
            heads, relation, tails = (
                np.concatenate([known, found[is_edge]])
                for known, found in ((heads, subjects), (relation, predicates), (tails, objects))
            )
            del draft, subjects, predicates, objects

        entities, (heads, tails, owners, declared) = in_order(
            [(entities, [heads, tails, owners, declared])], shuffle
        )
        relations, (relation,) = in_order([(relations, [relation])], shuffle)
        names, (attribute, columns) = in_order(attributes, shuffle)
        owners = np.concatenate([owners, *map(declared.take, self._cell_rows)])
        attribute = np.concatenate([attribute, *map(columns.take, self._cell_columns)])
        text.extend(self._cells)
        with ThreadPoolExecutor(1) as worker:
            sorting = worker.submit(distinct_rows, [heads, relation, tails])
            literals, repeated = text.in_order(owners, attribute)
            triples, repeated_triples = sorting.result()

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
