"""Texts as sparse tf-idf vectors of their words, or of their character n-grams."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.features.sparse import count_matrix, unit_rows, with_values

_MAX_CHARACTERS = 160
_HASH_BITS = 22
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def word_counts(texts: pa.StringArray) -> tuple[csr_array, pa.StringArray]:
    """[texts, words]: how often each normalised text has each word. And the words."""
    lists = pc.split_pattern(texts, " ")
    words = lists.flatten()
    present = pc.not_equal(words, "")
    encoded = words.filter(present).dictionary_encode()
    rows = lists.value_parent_indices().filter(present).to_numpy()
    shape = len(texts), len(encoded.dictionary)
    return count_matrix(rows, encoded.indices.to_numpy(), shape), encoded.dictionary


def ngram_counts(texts: pa.StringArray, sizes: tuple[int, ...] = (2, 3)) -> csr_array:
    """[texts, n-grams]: character n-grams of the start of each normalised text, and of its ends."""
    clipped = pc.utf8_slice_codeunits(texts, 0, _MAX_CHARACTERS)
    padded = pc.if_else(pc.equal(texts, ""), "", pc.binary_join_element_wise("", clipped, "", " "))
    return bare_ngram_counts(padded, sizes)


def bare_ngram_counts(texts: pa.StringArray, sizes: tuple[int, ...]) -> csr_array:
    """[texts, n-grams]: the hashed character n-grams of whole texts."""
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
    buckets = np.concatenate(columns)
    used = np.zeros(1 << _HASH_BITS, bool)
    used[buckets] = True
    number = np.zeros(len(used), np.int32)
    number[used] = np.arange(width := int(used.sum()))
    return count_matrix(np.concatenate(rows), number[buckets], (len(texts), width))


def rarity(counts: csr_array) -> NDArray[np.float32]:
    """Each column's inverse document frequency."""
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log1p(counts.shape[0] / np.maximum(frequency, 1)).astype(np.float32)


def tfidf(counts: csr_array) -> csr_array:
    """Unit rows, in which a column weighs more the fewer rows have it."""
    return unit_rows(with_values(counts, np.sqrt(counts.data) * rarity(counts)[counts.indices]))
