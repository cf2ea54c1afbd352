"""Whether an entity's code, such as a model number, is found anywhere in the other entity."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from kgalign.evidence.base import both_ends
from kgalign.evidence.corpus import Content, Corpus
from kgalign.features.sparse import (
    count_matrix,
    indicator,
    product,
    row_of_entries,
    shares_of_rows,
    with_values,
)
from kgalign.features.text import rarity
from kgalign.graph import Floats, Indices
from kgalign.io.terms import matches
from kgalign.ops.sparse import pair_dots, take_rows, top_entries

_WHOLE = 0.999  # a share that only rounding keeps from 1
_CODE = r"^[^.]*\d[^.]*$"  # a number with a point is an amount
_MAX_LENGTH = 24
_MAX_SPACES = 2


class Coded(NamedTuple):
    """A row for each entity."""

    code: csr_array
    """Its most telling code, as equal shares of its fragments."""
    worth: Floats
    fragments: csr_array
    """All that it has."""


class Codes:
    """Picks each entity's code from those that `in_names` or `in_values` offers."""

    def __init__(self, corpus: Corpus, offer: Callable[[Content], tuple[csr_array, csr_array]]):
        self._offer = offer
        self._telling = np.minimum(*(rarity(side.fragments) for side in corpus.sides))

    def __call__(self, content: Content) -> Coded:
        own, fragments = self._offer(content)
        worth = (indicator(fragments) @ self._telling).astype(np.float32)
        best = top_entries(with_values(own, worth[own.indices]), 1)
        return Coded(
            shares_of_rows(product(indicator(best), fragments)),
            np.log1p(np.bincount(row_of_entries(best), best.data, content.size)),
            content.fragments,
        )


def in_names(content: Content) -> tuple[csr_array, csr_array]:
    """[entities, words]: the words of the names that have a digit. And the words' fragments."""
    texts = content.texts
    is_code = _is_code(texts.words) & (pc.utf8_length(texts.words).to_numpy() > 3)
    words = take_rows(texts.word_counts, content.name_rows)
    kept = is_code[words.indices]
    owners, shape = content.names.entity[row_of_entries(words)], (content.size, len(is_code))
    return count_matrix(owners[kept], words.indices[kept], shape), texts.word_fragments


def in_values(content: Content) -> tuple[csr_array, csr_array]:
    """[entities, texts]: the short values that have a digit. And the texts' fragments."""
    texts, rows = content.texts, content.value_rows
    kept, shape = _is_code(texts.texts)[rows] & content.telling, (content.size, len(texts.texts))
    return count_matrix(content.values.entity[kept], rows[kept], shape), texts.text_fragments


def compare_codes(left: Coded, right: Coded, pairs: Indices) -> dict[str, Floats]:
    found = (
        pair_dots(left.code, right.fragments, pairs),
        pair_dots(left.fragments, right.code, pairs),
    )
    worth = left.worth[pairs[:, 0]], right.worth[pairs[:, 1]]
    whole = [share > _WHOLE for share in found]
    return {
        **both_ends("share of code", *found),
        **both_ends("code found", worth[0] * whole[0], worth[1] * whole[1]),
        **both_ends("code missed", worth[0] * ~whole[0], worth[1] * ~whole[1]),
    }


def _is_code(texts: pa.StringArray) -> np.ndarray:
    short = pc.utf8_length(texts).to_numpy() <= _MAX_LENGTH
    return (
        short & matches(texts, _CODE) & (pc.count_substring(texts, " ").to_numpy() <= _MAX_SPACES)
    )
