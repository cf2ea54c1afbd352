"""Whether an entity's code, such as a model number, is found anywhere in the other entity."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from kgalign.evidence.base import both_ends
from kgalign.evidence.corpus import Corpus
from kgalign.features.sparse import count_matrix, indicator, row_of_entries, shares_of_rows
from kgalign.features.text import rarity
from kgalign.graph import Floats, Indices
from kgalign.io.terms import matches
from kgalign.ops.sparse import pair_dots, top_entries

_WHOLE = 0.999  # a share that only rounding keeps from 1
_CODE = r"^[^.]*\d[^.]*$"  # a number with a point is an amount
_MAX_LENGTH = 24
_MAX_SPACES = 2


class Codes:
    """Each entity's most telling code, as equal shares of its fragments."""

    def __init__(self, corpus: Corpus, offered: list[csr_array], fragments: csr_array) -> None:
        """`offered` says which rows of `fragments` are each entity's codes."""
        self._entities = corpus.fragments
        telling = np.minimum(*(rarity(part) for part in corpus.fragments))
        worth = (indicator(fragments) @ telling).astype(np.float32)
        self._codes, self._worth = [], []
        for own in offered:
            best = top_entries(
                csr_array((worth[own.indices], own.indices, own.indptr), own.shape), 1
            )
            self._codes.append(shares_of_rows(indicator(best) @ fragments))
            self._worth.append(np.log1p(np.bincount(row_of_entries(best), best.data, own.shape[0])))

    @classmethod
    def in_names(cls, corpus: Corpus) -> "Codes":
        """The words of the names that have a digit."""
        of_texts, words = corpus.words
        is_code = _is_code(words) & (pc.utf8_length(words).to_numpy() > 3)
        offered = []
        for names, code, size in zip(corpus.names, corpus.name_codes, corpus.sizes, strict=True):
            cells = of_texts[code].tocoo()
            kept = is_code[cells.col]
            shape = size, len(words)
            offered.append(count_matrix(names.entity[cells.row[kept]], cells.col[kept], shape))
        return cls(corpus, offered, corpus.word_fragments)

    @classmethod
    def in_values(cls, corpus: Corpus) -> "Codes":
        """The short values that have a digit."""
        is_code = _is_code(corpus.vocabulary)
        offered = []
        for side, (values, code) in enumerate(zip(corpus.values, corpus.value_codes, strict=True)):
            kept = is_code[code] & ~corpus.serial[side]
            shape = corpus.sizes[side], len(corpus.vocabulary)
            offered.append(count_matrix(values.entity[kept], code[kept], shape))
        return cls(corpus, offered, corpus.text_fragments)

    def __call__(self, pairs: Indices) -> dict[str, Floats]:
        found = (
            pair_dots(self._codes[0], self._entities[1], pairs),
            pair_dots(self._entities[0], self._codes[1], pairs),
        )
        worth = [own[ends] for own, ends in zip(self._worth, pairs.T, strict=True)]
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
