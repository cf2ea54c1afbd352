"""Texts as sparse tf-idf vectors of their words, or of their character n-grams."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.features.numbering import Numbering
from kgalign.features.sparse import count_matrix, unit_rows, with_values

_MAX_CHARACTERS = 160
_HASH_BITS = 22
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def word_counts(texts: pa.StringArray) -> tuple[csr_array, pa.StringArray]:
    """[texts, words]: how often each normalised text has each word. And the words."""
    lists = pc.split_pattern(texts, " ")
    words = lists.flatten()
    present = pc.binary_length(words).to_numpy() > 0
    encoded = (words if present.all() else words.filter(present)).dictionary_encode()
    rows = lists.value_parent_indices().to_numpy()[present]
    shape = len(texts), len(encoded.dictionary)
    return count_matrix(rows, encoded.indices.to_numpy(), shape), encoded.dictionary


@dataclass(frozen=True)
class Ngrams:
    """Counts the hashed character n-grams of whole texts."""

    sizes: tuple[int, ...]
    columns: Numbering

    @classmethod
    def fit(cls, texts: pa.StringArray, sizes: tuple[int, ...]) -> tuple[Self, csr_array]:
        """With a column for each that these texts have, and their counts."""
        rows, buckets = _hashed_ngrams(texts, sizes)
        used = np.zeros(1 << _HASH_BITS, bool)
        used[buckets] = True
        number, columns = np.zeros(len(used), np.int32), Numbering(kept := np.flatnonzero(used))
        number[kept] = np.arange(len(kept))
        return cls(sizes, columns), count_matrix(rows, number[buckets], (len(texts), columns.width))

    def __call__(self, texts: pa.StringArray) -> csr_array:
        """[texts, n-grams]"""
        rows, buckets = _hashed_ngrams(texts, self.sizes)
        return count_matrix(rows, self.columns(buckets), (len(texts), self.columns.width))


@dataclass(frozen=True)
class Characters:
    """Turns the start of a normalised text, with its ends marked, into a unit vector of n-grams."""

    ngrams: Ngrams
    weights: NDArray[np.float32]

    @classmethod
    def fit(cls, texts: pa.StringArray, sizes: tuple[int, ...]) -> tuple[Self, csr_array]:
        """Weighed by their rarity in these texts, and the texts' vectors."""
        ngrams, counts = Ngrams.fit(_marked(texts), sizes)
        weights = rarity(counts)
        return cls(ngrams, weights), tfidf(counts, weights)

    def __call__(self, texts: pa.StringArray) -> csr_array:
        return tfidf(self.ngrams(_marked(texts)), self.weights)


def _marked(texts: pa.StringArray) -> pa.StringArray:
    clipped = pc.utf8_slice_codeunits(texts, 0, _MAX_CHARACTERS)
    return pc.if_else(pc.equal(texts, ""), "", pc.binary_join_element_wise("", clipped, "", " "))


def _hashed_ngrams(texts: pa.StringArray, sizes: tuple[int, ...]) -> tuple[NDArray, NDArray]:
    """The text and the hash of each n-gram."""
    points = np.frombuffer("".join(texts.to_pylist()).encode("utf-32-le"), np.uint32)
    owner = np.repeat(np.arange(len(texts), dtype=np.int32), pc.utf8_length(texts).to_numpy())
    rows, columns = [], []
    hashes = np.zeros(len(points) + 1, np.uint64)
    for size in range(1, max(sizes) + 1):
        hashes = (hashes[:-1] + points[size - 1 :]) * _MULTIPLIER
        if size in sizes:
            inside = owner[: len(hashes)] == owner[size - 1 :]
            rows.append(owner[: len(hashes)][inside])
            columns.append((hashes[inside] >> np.uint64(64 - _HASH_BITS)).astype(np.int32))
    return np.concatenate(rows), np.concatenate(columns)


def rarity(*counts: csr_array) -> NDArray[np.float32]:
    """Each column's inverse document frequency, over the rows of all these matrices."""
    frequency = sum(np.bincount(part.indices, minlength=part.shape[1]) for part in counts)
    rows = sum(part.shape[0] for part in counts)
    return np.log1p(rows / np.maximum(frequency, 1)).astype(np.float32)


def tfidf(counts: csr_array, weights: NDArray[np.float32]) -> csr_array:
    """Unit rows, given each column's `rarity`."""
    return unit_rows(with_values(counts, np.sqrt(counts.data) * weights[counts.indices]))
