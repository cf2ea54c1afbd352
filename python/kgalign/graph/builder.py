"""Turning batches of text triples into a KnowledgeGraph in canonical order."""

from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.graph.knowledge_graph import SIDES, Indices, KnowledgeGraph, Side
from kgalign.graph.rows import distinct_rows
from kgalign.graph.summary import SetAside

Text: TypeAlias = pa.Array | pa.ChunkedArray

_PENDING_BYTES = 256 << 20


class _Vocabulary:
    """Numbers the strings of several columns together, holding only a bounded batch as text."""

    def __init__(self) -> None:
        self._words = pa.array([], pa.string())
        self._codes: dict[str, list[NDArray[np.int32]]] = defaultdict(list)
        self._pending: list[tuple[str, pa.Array]] = []
        self._pending_bytes = 0
        self._encoding: Future[None] | None = None

    def add(self, column: str, text: Text) -> None:
        chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
        self._pending += [(column, chunk) for chunk in chunks if len(chunk)]
        self._pending_bytes += text.nbytes
        # Each flush hashes the known words again. Waiting for more text than that keeps it linear.
        if self._pending_bytes > max(_PENDING_BYTES, 4 * self._words.nbytes):
            self._flush()

    def _flush(self) -> None:
        """Encode the pending text on another thread, while the caller reads on."""
        self._wait()
        worker = ThreadPoolExecutor(1)
        self._encoding = worker.submit(self._encode, self._pending)
        worker.shutdown(wait=False)
        self._pending, self._pending_bytes = [], 0

    def _wait(self) -> None:
        if self._encoding:
            self._encoding.result()

    def _encode(self, pending: list[tuple[str, pa.Array]]) -> None:
        if not pending:
            return
        columns, chunks = zip(*pending, strict=True)
        pending.clear()
        # Codes follow first appearance, so the known words keep theirs.
        encoded = pa.chunked_array([self._words, *chunks]).dictionary_encode("encode")
        self._words = encoded.chunks[-1].dictionary
        for column, chunk in zip(columns, encoded.chunks[-len(columns) :], strict=True):
            self._codes[column].append(chunk.indices.to_numpy())

    def finish(
        self, *columns: str, shuffle: int | None = None
    ) -> tuple[pa.StringArray, list[NDArray[np.int32]]]:
        """Hand over the words, sorted and then shuffled by this seed, and these columns' codes."""
        self._wait()
        self._encode(self._pending)
        order = pc.sort_indices(self._words).to_numpy()
        if shuffle is not None:
            # RandomState's stream is frozen across numpy versions; Generator's is not.
            order = order[np.random.RandomState(shuffle).permutation(len(order))]
        rank = np.empty(len(order), np.int32)
        rank[order] = np.arange(len(order), dtype=np.int32)
        codes = [np.concatenate([rank[:0], *self._codes.pop(name, [])]) for name in columns]
        words, self._words = self._words.take(order), pa.array([], pa.string())
        return words, [rank[column] for column in codes]


class GraphBuilder:
    """Collects one graph's triples, a batch of Arrow strings at a time.

    Identifiers are sorted, then shuffled by a fixed permutation that differs between the sides. So
    any format and any row order give the same graph, and an index says nothing about the answer,
    even where both graphs spell their identifiers alike.
    """

    def __init__(self, side: Side) -> None:
        self.side = side
        self._entities, self._relations, self._attributes = (_Vocabulary() for _ in range(3))
        self._literals = {name: _Vocabulary() for name in ("value", "datatype", "language")}

    def add_entities(self, entities: Text) -> None:
        """Declare entities, which then exist even if no triple names them."""
        self._entities.add("declared", entities)

    def add_edges(self, heads: Text, relations: Text, tails: Text) -> None:
        self._entities.add("head", heads)
        self._relations.add("relation", relations)
        self._entities.add("tail", tails)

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
        for name, text in zip(self._literals, (value, datatype, language), strict=True):
            missing = pa.nulls(len(entities), pa.string())
            self._literals[name].add(name, missing if text is None else text)

    def build(self) -> tuple[KnowledgeGraph, list[SetAside]]:
        """The graph, and a record of the rows that were repeats."""
        shuffle = SIDES.index(self.side)
        with ThreadPoolExecutor(1) as worker:  # Entities and values are the two long sorts.
            finished = {name: worker.submit(v.finish, name) for name, v in self._literals.items()}
            entities, (heads, tails, owners) = self._entities.finish(
                "head", "tail", "owner", shuffle=shuffle
            )
        relations, (relation,) = self._relations.finish("relation", shuffle=shuffle)
        attributes, (attribute,) = self._attributes.finish("attribute", shuffle=shuffle)
        triples, repeated_triples = distinct_rows([heads, relation, tails])

        words, codes = {}, [owners, attribute]
        for name, future in finished.items():
            words[name], column = future.result()
            codes += column
        rows, repeated_literals = distinct_rows(codes)
        literals = {"entity": rows[:, 0], "attribute": rows[:, 1]}
        literals |= {name: words[name].take(rows[:, i]) for i, name in enumerate(words, start=2)}

        graph = KnowledgeGraph(entities, relations, attributes, triples, pa.table(literals))
        return graph, [
            *self._repeats("triples", repeated_triples, entities, relations, entities),
            *self._repeats(
                "attribute triples",
                repeated_literals,
                entities,
                attributes,
                words["value"],
            ),
        ]

    def _repeats(self, what: str, rows: Indices, *words: pa.StringArray) -> list[SetAside]:
        if not len(rows):
            return []
        example = " ".join(text[i].as_py() or "" for text, i in zip(words, rows[0], strict=False))
        return [SetAside(f"{self.side} graph", f"repeated {what}", len(rows), example)]
