"""What equal values are worth, before any link says which attributes go together."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kgalign.evidence.corpus import Content, Corpus
from kgalign.evidence.facts import MAX_FACTS
from kgalign.features.numbering import Numbering
from kgalign.features.sparse import (
    chosen_cells,
    count_matrix,
    indicator,
    row_of_entries,
    scale_columns,
    unit_rows,
    with_values,
)
from kgalign.features.text import rarity
from kgalign.graph import Indices
from kgalign.ops.sparse import shortened, top_product

_ALIKE = 0.5  # the cosine of two attributes' values from which they are taken to say the same
_ATTRIBUTES_A_VALUE = 16  # more have a value such as 0, which tells nothing of any of them


class RareValues:
    """Vectors whose dot is the log of how unlikely it is that the equal values are an accident.

    An attribute's values meet one of the other graph by accident as often as the values next to
    them do: the next number, or the next day. Texts do so as often as they repeat in their graph.
    """

    def __init__(self, corpus: Corpus) -> None:
        width = corpus.texts.width
        self._holders = [np.bincount(side.held.indices, minlength=width) for side in corpus.sides]
        self._rates = []
        for side, content in enumerate(corpus.sides):
            own, other, code = self._holders[side], self._holders[1 - side], content.value_codes
            accidents = (other[corpus.following[code]] > 0) | (own[code] > 1)
            met, count = (
                np.bincount(content.values.attribute, counted, len(content.serial))
                for counted in (accidents, None)
            )
            self._rates.append((met + 1) / (count + 2))

    def __call__(self, side: int, content: Content) -> csr_array:
        values, code = content.values, content.value_codes
        own, other = np.maximum(self._holders[side][code], 1), self._holders[1 - side][code]
        expected = self._rates[side][values.attribute] + (np.maximum(own * other, 1) - 1) / 2
        surprise = np.where((other > 0) & content.telling, np.log1p(1 / expected), 0)
        _, rows = np.unique(values.entity << 32 | code, return_index=True)
        rows = rows[surprise[rows] > 0]
        cells = values.entity[rows].astype(np.int32), code[rows].astype(np.int32)
        shape = content.size, content.texts.width
        return shortened(csr_array((np.sqrt(surprise[rows], dtype="f"), cells), shape), MAX_FACTS)


class Alike(NamedTuple):
    """Vectors, and what their dots count."""

    has: csr_array
    """How many such attributes two entities have."""
    holds: csr_array
    """In how many they are equal."""
    telling: csr_array
    """How rare those values are."""


class AlikeAttributes:
    """The attributes that hold much the same values on both sides."""

    def __init__(self, corpus: Corpus) -> None:
        histograms = list(map(_histogram, corpus.sides))
        forward, backward = (
            top_product(own, other.T.tocsr(), 1) for own, other in (histograms, histograms[::-1])
        )
        mutual = forward.multiply(indicator(backward).T).tocoo()
        alike = [ends[mutual.data > _ALIKE] for ends in mutual.coords]
        self._count, self._fields = len(alike[0]), [np.full(size, -1) for size in mutual.shape]
        for field, attributes in zip(self._fields, alike, strict=True):
            field[attributes] = np.arange(self._count)

        slots = [self._slots(side, content) for side, content in enumerate(corpus.sides)]
        keys, tokens = np.unique(np.append(slots[0][1], slots[1][1]), return_inverse=True)
        self._tokens, split = Numbering(keys), np.split(tokens, [len(slots[0][1])])
        held = [
            self._held(content.size, *own, token)
            for content, own, token in zip(corpus.sides, slots, split, strict=True)
        ]
        self._weights = np.sqrt(rarity(*(holds for _, holds in held)))
        self.sides = [Alike(*own, scale_columns(own[1], self._weights)) for own in held]

    def __call__(self, side: int, content: Content) -> Alike:
        """For further records."""
        owners, keys = self._slots(side, content)
        has, holds = self._held(content.size, owners, keys, self._tokens(keys))
        return Alike(has, holds, scale_columns(holds, self._weights))

    def _slots(self, side: int, content: Content) -> tuple[Indices, Indices]:
        """The owner of each value of such an attribute, and its field and code as one key."""
        field = self._fields[side][content.values.attribute]
        rows = np.flatnonzero(field >= 0)
        return content.values.entity[rows], field[rows] << 32 | content.value_codes[rows]

    def _held(
        self, size: int, owners: Indices, keys: Indices, tokens: Indices
    ) -> tuple[csr_array, csr_array]:
        return (
            indicator(count_matrix(owners, keys >> 32, (size, self._count))),
            indicator(count_matrix(owners, tokens, (size, self._tokens.width))),
        )


def _histogram(content: Content) -> csr_array:
    """[attributes, codes], as unit vectors."""
    kept, shape = content.telling, (content.texts.width, len(content.serial))
    counts = count_matrix(content.value_codes[kept], content.values.attribute[kept], shape)
    few = np.diff(counts.indptr) <= _ATTRIBUTES_A_VALUE
    counts = chosen_cells(counts, few[row_of_entries(counts)]).T.tocsr()
    return unit_rows(with_values(counts, np.sqrt(counts.data)))
