"""Evidence from an entity's values as a whole, which needs no links to say what goes with what."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.evidence.base import Comparison, Evidence, Index, State, both_ends
from kgalign.evidence.batch import Batch
from kgalign.evidence.belief import Belief
from kgalign.evidence.chance import Chance, Surroundings
from kgalign.evidence.codes import Coded, Codes, compare_codes, in_values
from kgalign.evidence.corpus import Content, Corpus
from kgalign.evidence.equal_values import Alike, AlikeAttributes, RareValues
from kgalign.evidence.facts import MAX_FACTS
from kgalign.evidence.memo import remembered
from kgalign.features.sparse import indicator, row_sums, scale_columns
from kgalign.features.text import rarity, tfidf
from kgalign.graph import Floats, Indices
from kgalign.ops.sparse import pair_dots, shortened

KIND = "values"


class _Described(NamedTuple):
    """A row for each entity of a side."""

    words: csr_array
    surroundings: Surroundings
    alike: Alike
    weights: csr_array
    """Vectors whose dot is the rarity of the shared words."""
    weight: Floats
    has_values: NDArray[np.bool_]
    rare: csr_array
    coded: Coded


class Descriptions(Evidence):
    """Shared words, rare equal values, and attributes that hold the same values in both graphs."""

    def __init__(self, corpus: Corpus) -> None:
        self._rarity = rarity(*(side.words for side in corpus.sides))
        self._codes, self._rare = Codes(corpus, in_values), RareValues(corpus)
        self._alike = AlikeAttributes(corpus)
        left, right = map(self._words, corpus.sides)
        self._chance = chance = Chance(left, right, corpus.sources)
        parts = (0, 1), corpus.sides, (left, right), chance.sides, self._alike.sides
        sides = list(map(self._describe, *parts))
        self._comparison = remembered(Comparison.of_sides(self._between, sides, self._further))

    def compare(self, belief: Belief, state: State) -> Comparison:
        return self._comparison

    def _words(self, content: Content) -> csr_array:
        return shortened(tfidf(content.words, self._rarity), MAX_FACTS)

    def _further(self, batch: Batch) -> _Described:
        side, content, words = batch.side, batch.content, self._words(batch.content)
        surroundings = self._chance.further(words, side)
        return self._describe(side, content, words, surroundings, self._alike(side, content))

    def _describe(
        self, side: int, content: Content, words: csr_array, around: Surroundings, alike: Alike
    ) -> _Described:
        weights = scale_columns(indicator(words), self._rarity)
        return _Described(
            words,
            around,
            alike,
            indicator(words) if side else weights,
            np.maximum(row_sums(weights), 1e-6),
            np.bincount(content.values.entity, minlength=content.size) > 0,
            self._rare(side, content),
            self._codes(content),
        )

    def _between(self, left: _Described, right: _Described) -> Comparison:
        indexes = [Index((left.words, right.words)), Index((left.rare, right.rare))]
        comparison = Comparison(indexes=indexes)
        comparison.add_all(KIND, partial(self._measure, left, right))
        return comparison

    def _measure(self, left: _Described, right: _Described, pairs: Indices) -> dict[str, Floats]:
        shared = pair_dots(left.weights, right.weights, pairs)
        own = left.weight[pairs[:, 0]], right.weight[pairs[:, 1]]
        compared, equal, telling = (
            pair_dots(*vectors, pairs) for vectors in zip(left.alike, right.alike, strict=True)
        )
        described = left.has_values[pairs[:, 0]] & right.has_values[pairs[:, 1]]
        cosine = pair_dots(left.words, right.words, pairs)
        measured = {
            "both described": described,
            **self._chance("words", cosine, pairs, (left.surroundings, right.surroundings)),
            "shared words": np.log1p(shared),
            **both_ends("share of words", shared / own[0], shared / own[1]),
            **both_ends("other words", *(np.log1p(np.maximum(w - shared, 0)) for w in own)),
            "rare values": np.log1p(pair_dots(left.rare, right.rare, pairs)),
            "equal values": np.log1p(telling),
            "unequal values": np.log1p(np.maximum(compared - equal, 0)),
            "share of equal values": np.minimum(equal / np.maximum(compared, 1), 1),
            **compare_codes(left.coded, right.coded, pairs),
        }
        return {name: values * described for name, values in measured.items()}
