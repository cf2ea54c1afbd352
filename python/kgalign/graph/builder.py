"""Turning batches of text triples into a KnowledgeGraph in canonical order."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.graph.knowledge_graph import SIDES, Indices, KnowledgeGraph, Side
from kgalign.graph.rows import distinct_rows
from kgalign.graph.summary import SetAside

Text: TypeAlias = pa.Array | pa.ChunkedArray
Codes: TypeAlias = NDArray[np.int32]
Coded: TypeAlias = tuple[pa.StringArray, list[Codes]]
"""Words, and columns of indices into them."""
Mask: TypeAlias = NDArray[np.bool_]

_PENDING_BYTES = 256 << 20


class Draft(NamedTuple):
    """The edges as they were added, in codes that follow their words' first appearance."""

    entities: pa.StringArray
    relations: pa.StringArray
    heads: Codes
    relation: Codes
    tails: Codes
    owners: Codes
    """The entity of each attribute triple."""


SortOut: TypeAlias = Callable[[Draft], tuple[Mask, Mask]]
"""Says which of a draft's edges really are edges, and which are attribute triples."""


def _in_order(parts: list[Coded], shuffle: int | None = None) -> Coded:
    """Join the parts' columns over the words that they use, sorted, then shuffled by this seed."""
    vocabularies, renumbered, count = [], [], 0
    for words, columns in parts:
        used = np.zeros(len(words), bool)
        for column in columns:
            used[column] = True
        vocabularies.append(words if used.all() else words.filter(used))
        renumbered.append(np.cumsum(used, dtype=np.int32) + (count - 1))
        count += len(vocabularies[-1])
    words = pa.concat_arrays(vocabularies)
    # A dense rank gives one number to a word that is in several parts.
    rank = pc.rank(words, tiebreaker="dense").to_numpy().astype(np.int32) - 1
    distinct = rank.max(initial=-1) + 1
    if shuffle is not None:
        # RandomState's stream is frozen across numpy versions; Generator's is not.
        place = np.empty(distinct, np.int32)
        place[np.random.RandomState(shuffle).permutation(distinct)] = np.arange(distinct)
        rank = place[rank]
    order = np.empty(distinct, np.int64)
    order[rank] = np.arange(count)
    coded = [
        [rank[new[column]] for column in columns]
        for new, (_, columns) in zip(renumbered, parts, strict=True)
    ]
    return words.take(order), [np.concatenate(pieces) for pieces in zip(*coded, strict=True)]


class _Vocabulary:
    """Numbers the strings of several columns together, holding only a bounded batch as text."""

    def __init__(self) -> None:
        self._words = pa.array([], pa.string())
        self._codes: dict[str, list[Codes]] = defaultdict(list)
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

    def finish(self, *columns: str) -> Coded:
        """Hand over the words, in order of first appearance, and these columns' codes."""
        self._wait()
        self._encode(self._pending)
        none = np.empty(0, np.int32)
        words, self._words = self._words, pa.array([], pa.string())
        return words, [np.concatenate([none, *self._codes.pop(name, [])]) for name in columns]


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

    def build(self, sort_out: SortOut | None = None) -> tuple[KnowledgeGraph, list[SetAside]]:
        """The graph, and a record of the rows that were repeats."""
        shuffle = SIDES.index(self.side)
        entities, (heads, tails, owners, declared) = self._entities.finish(
            "head", "tail", "owner", "declared"
        )
        relations, (relation,) = self._relations.finish("relation")
        attributes = [self._attributes.finish("attribute")]
        parts = {name: [words.finish(name)] for name, words in self._literals.items()}
        if sort_out:
            is_edge, is_value = sort_out(Draft(entities, relations, heads, relation, tails, owners))
            owners = np.concatenate([owners, heads[is_value]])
            attributes.append((relations, [relation[is_value]]))
            parts["value"].append((entities, [tails[is_value]]))
            for name in ("datatype", "language"):
                parts[name].append((pa.nulls(1, pa.string()), [np.zeros(is_value.sum(), np.int32)]))
            heads, relation, tails = heads[is_edge], relation[is_edge], tails[is_edge]

        with ThreadPoolExecutor(1) as worker:  # Entities and values are the two long sorts.
            finished = {name: worker.submit(_in_order, parts.pop(name)) for name in self._literals}
            entities, (heads, tails, owners, _) = _in_order(
                [(entities, [heads, tails, owners, declared])], shuffle
            )
            relations, (relation,) = _in_order([(relations, [relation])], shuffle)
            triples, repeated_triples = distinct_rows([heads, relation, tails])
        attribute_names, (attribute,) = _in_order(attributes, shuffle)

        words, codes = {}, [owners, attribute]
        for name, future in finished.items():
            words[name], column = future.result()
            codes += column
        rows, repeated_literals = distinct_rows(codes)
        literals = {"entity": rows[:, 0], "attribute": rows[:, 1]}
        literals |= {name: words[name].take(rows[:, i]) for i, name in enumerate(words, start=2)}

        graph = KnowledgeGraph(entities, relations, attribute_names, triples, pa.table(literals))
        spelling = (entities, attribute_names, words["value"])
        return graph, [
            *self._repeats("triples", repeated_triples, entities, relations, entities),
            *self._repeats("attribute triples", repeated_literals, *spelling),
        ]

    def _repeats(self, what: str, rows: Indices, *words: pa.StringArray) -> list[SetAside]:
        if not len(rows):
            return []
        example = " ".join(text[i].as_py() or "" for text, i in zip(words, rows[0], strict=False))
        return [SetAside(f"{self.side} graph", f"repeated {what}", len(rows), example)]
