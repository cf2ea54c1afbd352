"""Evidence from an entity's values as a whole, which needs no links to say what goes with what."""

import numpy as np
from scipy.sparse import csr_array, vstack

from kgalign.evidence.base import Comparison, Evidence, Index, State, both_ends
from kgalign.evidence.belief import Belief
from kgalign.evidence.chance import Chance
from kgalign.evidence.codes import Codes
from kgalign.evidence.corpus import Corpus
from kgalign.evidence.facts import MAX_FACTS
from kgalign.evidence.memo import remembered
from kgalign.features.sparse import (
    chosen_cells,
    count_matrix,
    indicator,
    row_of_entries,
    row_sums,
    scale_columns,
    unit_rows,
    with_values,
)
from kgalign.features.text import rarity, tfidf
from kgalign.graph import Floats, Indices
from kgalign.ops.sparse import pair_dots, shortened, top_product

KIND = "values"
_ALIKE = 0.5  # the cosine of two attributes' values from which they are taken to say the same
_ATTRIBUTES_A_VALUE = 16  # more have a value such as 0, which tells nothing of any of them


class Descriptions(Evidence):
    """Shared words, rare equal values, and attributes that hold the same values in both graphs."""

    def __init__(self, corpus: Corpus) -> None:
        split = corpus.sizes[0]
        counts = vstack([texts @ corpus.words[0] for texts in corpus.texts], "csr")
        words = shortened(tfidf(counts), MAX_FACTS)
        weights = scale_columns(indicator(words), rarity(counts))
        self._words = words[:split], words[split:]
        self._weights = weights[:split], indicator(weights[split:])
        self._weight = np.split(np.maximum(row_sums(weights), 1e-6), [split])
        self._described = [
            np.bincount(values.entity, minlength=size) > 0
            for values, size in zip(corpus.values, corpus.sizes, strict=True)
        ]
        self._chance = Chance(*self._words, corpus.sources)
        self._codes = Codes.in_values(corpus)
        self._rare = _rare_values(corpus)
        self._alike = _alike_attributes(corpus)
        comparison = Comparison(indexes=[Index(self._words), Index(self._rare)])
        comparison.add_all(KIND, self._measure)
        self._comparison = remembered(comparison)

    def compare(self, belief: Belief, state: State) -> Comparison:
        return self._comparison

    def _measure(self, pairs: Indices) -> dict[str, Floats]:
        left, right = pairs.T
        shared = pair_dots(*self._weights, pairs)
        own = self._weight[0][left], self._weight[1][right]
        compared, equal, telling = (pair_dots(*vectors, pairs) for vectors in self._alike)
        described = self._described[0][left] & self._described[1][right]
        measured = {
            "both described": described,
            **self._chance("words", pair_dots(*self._words, pairs), pairs, self._chance.sides),
            "shared words": np.log1p(shared),
            **both_ends("share of words", shared / own[0], shared / own[1]),
            **both_ends("other words", *(np.log1p(np.maximum(w - shared, 0)) for w in own)),
            "rare values": np.log1p(pair_dots(*self._rare, pairs)),
            "equal values": np.log1p(telling),
            "unequal values": np.log1p(np.maximum(compared - equal, 0)),
            "share of equal values": np.minimum(equal / np.maximum(compared, 1), 1),
            **self._codes(pairs),
        }
        return {name: values * described for name, values in measured.items()}


def _rare_values(corpus: Corpus) -> tuple[csr_array, csr_array]:
    """Vectors whose dot is the log of how unlikely it is that the equal values are an accident.

    An attribute's values meet one of the other graph by accident as often as the values next to
    them do: the next number, or the next day. Texts do so as often as they repeat in their graph.
    """
    size, vectors = len(corpus.vocabulary), []
    holders = [np.bincount(texts.indices, minlength=size + 1) for texts in corpus.texts]
    for side, (values, code) in enumerate(zip(corpus.values, corpus.value_codes, strict=True)):
        own, other = holders[side], holders[1 - side]
        accidents = (other[corpus.following[code]] > 0) | (own[code] > 1)
        rate = (np.bincount(values.attribute, accidents) + 1) / (np.bincount(values.attribute) + 2)
        expected = rate[values.attribute] + (np.maximum(own[code] * other[code], 1) - 1) / 2
        surprise = np.where((other[code] > 0) & ~corpus.serial[side], np.log1p(1 / expected), 0)
        _, rows = np.unique(values.entity << 32 | code, return_index=True)
        rows = rows[surprise[rows] > 0]
        cells = values.entity[rows].astype(np.int32), code[rows].astype(np.int32)
        matrix = csr_array((np.sqrt(surprise[rows], dtype="f"), cells), (corpus.sizes[side], size))
        vectors.append(shortened(matrix, MAX_FACTS))
    return vectors[0], vectors[1]


def _alike_attributes(corpus: Corpus) -> list[tuple[csr_array, csr_array]]:
    """For attributes that hold much the same values on both sides, three pairs of vectors.

    Their dots are how many such attributes two entities have, in how many they are equal, and how
    rare those values are.
    """
    size, histograms = len(corpus.vocabulary), []
    for values, code, serial in zip(corpus.values, corpus.value_codes, corpus.serial, strict=True):
        shape = size, values.attribute.max(initial=0) + 1
        counts = count_matrix(code[~serial], values.attribute[~serial], shape)
        few = np.diff(counts.indptr) <= _ATTRIBUTES_A_VALUE
        counts = chosen_cells(counts, few[row_of_entries(counts)]).T.tocsr()
        histograms.append(unit_rows(with_values(counts, np.sqrt(counts.data))))
    forward, backward = (
        top_product(own, other.T.tocsr(), 1) for own, other in (histograms, histograms[::-1])
    )
    mutual = forward.multiply(indicator(backward).T).tocoo()
    alike = [ends[mutual.data > _ALIKE] for ends in mutual.coords]

    slots = []
    for values, code, attributes in zip(corpus.values, corpus.value_codes, alike, strict=True):
        field = np.full(values.attribute.max(initial=0) + 1, -1)
        field[attributes] = np.arange(len(attributes))
        rows = np.flatnonzero(field[values.attribute] >= 0)
        slots.append((values.entity[rows], field[values.attribute[rows]], code[rows]))
    owners = np.append(slots[0][0], corpus.sizes[0] + slots[1][0])
    field, code = (np.append(slots[0][part], slots[1][part]) for part in (1, 2))
    tokens, token = np.unique(field << 32 | code, return_inverse=True)
    has = indicator(count_matrix(owners, field, (sum(corpus.sizes), len(alike[0]))))
    holds = indicator(count_matrix(owners, token, (sum(corpus.sizes), len(tokens))))
    telling = scale_columns(holds, np.sqrt(rarity(holds)))
    return [(part[: corpus.sizes[0]], part[corpus.sizes[0] :]) for part in (has, holds, telling)]
