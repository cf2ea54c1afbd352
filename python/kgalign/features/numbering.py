"""Columns for the tokens that some sources have, and for those that further records bring."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgalign.graph import Indices
from kgalign.graph.links import locate
from kgalign.graph.rows import scrambled

SPARE = 4096
"""Columns that no known token has. Unknown ones share them, so they weigh as the rarest tokens do
and match nothing. A record has far fewer, and so hardly two in one column."""
_TEXTS_A_BLOCK = 1 << 14  # whose bytes, at eight times their size, stay in the cache


class Numbering:
    """Distinct keys, each numbered by its place."""

    def __init__(self, keys: NDArray[np.integer]) -> None:
        self.width = len(keys) + SPARE
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def __call__(self, keys: NDArray[np.integer]) -> Indices:
        found = locate(self._keys, keys)
        numbers = len(self._keys) + (keys % SPARE).astype(np.int64)
        numbers[found >= 0] = self._order[found[found >= 0]]
        return numbers


def hashes(texts: pa.StringArray) -> NDArray[np.uint64]:
    """A 64-bit hash of each text's bytes. A null has that of an empty text."""
    texts = texts.fill_null("") if texts.null_count else texts
    _, offsets, data = texts.buffers()
    found = np.zeros(len(texts), np.uint64)
    for first in range(0, len(texts), _TEXTS_A_BLOCK):
        count = min(len(texts) - first, _TEXTS_A_BLOCK)
        bounds = np.frombuffer(offsets, np.int32, count + 1, 4 * (texts.offset + first))
        own, bounds = (
            np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]],
            bounds - bounds[0],
        )
        place = np.arange(len(own)) - np.repeat(bounds[:-1], np.diff(bounds))
        totals = np.zeros(len(own) + 1, np.uint64)
        np.cumsum(scrambled(place << 8 | own), out=totals[1:])
        found[first : first + count] = np.diff(totals[bounds])
    return found
