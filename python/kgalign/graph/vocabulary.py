"""Numbering strings, in an order that depends only on which strings there are."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgalign.graph.sorting import WORDS_A_TASK, sort_order
from kgalign.runtime.threads import begun, in_threads

type Text = pa.Array | pa.ChunkedArray
type Codes = NDArray[np.int32]
type Coded = tuple[pa.StringArray, list[Codes]]
"""Words, and columns of indices into them."""

_PENDING_BYTES = 256 << 20


def chunks_of(text: Text) -> list[pa.Array]:
    return text.chunks if isinstance(text, pa.ChunkedArray) else [text]


def in_order(parts: list[Coded], shuffle: int) -> Coded:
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
    # A word may be in several parts, but seldom is, so the shuffle is begun for all of them.
    shuffled = begun(partial(_permutation, shuffle, count), count)
    order, repeats = sort_order(words)
    distinct = count - int(repeats.sum())
    chosen, place = shuffled() if distinct == count else _permutation(shuffle, distinct)
    rank = np.empty(count, np.int32)
    rank[order] = place[np.cumsum(~repeats) - 1] if distinct < count else place
    coded = [
        [rank[new[column]] for column in columns]
        for new, (_, columns) in zip(renumbered, parts, strict=True)
    ]
    joined = [np.concatenate(pieces) for pieces in zip(*coded, strict=True)]
    firsts = order[~repeats]
    pieces = np.array_split(chosen, 1 + distinct // WORDS_A_TASK)
    return pa.concat_arrays(list(in_threads(lambda own: words.take(firsts[own]), pieces))), joined


def _permutation(seed: int, count: int) -> tuple[NDArray[np.integer], Codes]:
    """A shuffle and its inverse. RandomState's stream is frozen across numpy versions."""
    chosen, place = np.random.RandomState(seed).permutation(count), np.empty(count, np.int32)
    place[chosen] = np.arange(count, dtype=np.int32)
    return chosen, place


class Vocabulary:
    """Numbers the strings of several columns together, holding only a bounded batch as text."""

    def __init__(self) -> None:
        self._words = pa.array([], pa.string())
        self._codes: dict[str, list[Codes]] = defaultdict(list)
        self._pending: list[tuple[str, pa.Array]] = []
        self._pending_bytes = 0
        self._encoding: Callable[[], None] | None = None

    def add(self, column: str, text: Text) -> None:
        self._pending += [(column, chunk) for chunk in chunks_of(text) if len(chunk)]
        self._pending_bytes += text.nbytes
        # Each flush hashes the known words again. Waiting for more text than that keeps it linear.
        if self._pending_bytes > max(_PENDING_BYTES, 4 * self._words.nbytes):
            self._flush()

    def _flush(self) -> None:
        """Encode the pending text on another thread, while the caller reads on."""
        self._wait()
        self._encoding = begun(partial(self._encode, self._pending))
        self._pending, self._pending_bytes = [], 0

    def _wait(self) -> None:
        if self._encoding:
            self._encoding()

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
