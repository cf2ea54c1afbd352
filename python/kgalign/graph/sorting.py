"""Sorting strings, mostly as numbers: Arrow compares them one pair at a time, all over memory."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.graph.knowledge_graph import Indices
from kgalign.graph.rows import row_order
from kgalign.runtime.threads import in_threads

WORDS_A_TASK = 1 << 17
_FEW_WORDS = 100  # which Arrow sorts sooner than threads start
_GLANCE = 1000
"""If so many words share no first byte, the others need not be looked at."""
_MASKS = np.array([2**64 - 2 ** (64 - 8 * kept) for kept in range(9)], np.uint64)


def leading_bytes(words: pa.StringArray) -> NDArray[np.uint64]:
    """Eight bytes of each word, from where the words start to differ. They sort as the words do."""
    if not len(words):
        return np.empty(0, np.uint64)
    text = words.view(pa.binary())
    shared = _shared_bytes(text[:_GLANCE]) and _shared_bytes(text)
    _, offsets, data = words.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(words) + 1, 4 * words.offset)
    keys = np.empty(len(words), np.uint64)

    def fill(first: int) -> None:
        starts = bounds[first : first + WORDS_A_TASK + 1]
        own = np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]
        padded = np.concatenate([own, np.zeros(8, np.uint8)])
        windows = np.ndarray(len(own) + 1, ">u8", padded.data, strides=(1,))
        masks = _MASKS.take(np.diff(starts) - shared, mode="clip")
        keys[first : first + WORDS_A_TASK] = windows[starts[:-1] + (shared - starts[0])] & masks

    list(in_threads(fill, range(0, len(words), WORDS_A_TASK)))
    return keys


def common_prefix[Word: (str, bytes)](words: Collection[Word]) -> Word:
    """Of one word or more."""
    first, last = min(words), max(words)
    differing = (at for at, (a, b) in enumerate(zip(first, last, strict=False)) if a != b)
    return first[: next(differing, len(first))]


def _shared_bytes(text: pa.BinaryArray) -> int:
    return len(common_prefix(pc.min_max(text).as_py().values()))


def sort_order(words: pa.StringArray) -> tuple[Indices, NDArray[np.bool_]]:
    """The order that sorts some words, and which of the sorted words repeat the one before."""
    order, repeats = np.arange(len(words)), np.arange(len(words)) > 0
    if len(words) > _FEW_WORDS:
        pairs = leading_bytes(words).astype("<u8", copy=False).view("<u2").reshape(-1, 4)
        order, repeats = row_order(list(in_threads(_dense, pairs.T[::-1])))
    if len(tied := np.flatnonzero(repeats | np.roll(repeats, -1))):
        own = words.take(order[tied])
        within = pc.sort_indices(own).to_numpy()
        order[tied], own = order[tied[within]], own.take(within)
        repeats[tied[1:]] = pc.equal(own[1:], own[:-1])
    return order, repeats


def _dense(pairs: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """Pairs of bytes, renumbered without gaps. Digits then leave `row_order` the bits it needs."""
    used = np.zeros(1 << 16, bool)
    used[pairs] = True
    return (np.cumsum(used) - 1).astype(np.uint16)[pairs]


def are_surely_distinct(words: pa.StringArray) -> bool:
    """A quick test, which words that differ only near their ends may fail."""
    keys = np.sort(leading_bytes(words))
    return bool((keys[1:] != keys[:-1]).all())
