"""Names and values as a model's input: the tokens that occur in both graphs, with their weights.

Entities are numbered through the left graph and on through the right.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.features.names import all_names
from kgalign.features.reading import read_values
from kgalign.features.sparse import count_matrix, row_of_entries, unit_rows
from kgalign.features.text import Characters, word_counts
from kgalign.graph import Indices, KnowledgeGraph
from kgalign.graph.rows import sums

_NGRAMS = (2, 3)
_DIGITS = (3, 4)  # significant ones, on which two sources' numbers may agree; 4 is a date's year
_UNSAID = 0.3  # the least `rest`, so that one common token doesn't make two entities the same


class Tokens(NamedTuple):
    """A cosine of these sparse rows compares two entities."""

    rows: Indices
    """[E, 3]: entity, kind and token, by entity. A model learns what each kind is worth."""
    weights: NDArray[np.float32]
    kinds: int
    rest: NDArray[np.float32]
    """[entities]: the length of what an entity has beside these, which matches nothing."""


def name_tokens(left: KnowledgeGraph, right: KnowledgeGraph) -> Tokens:
    """The tf-idf of the character n-grams of all of an entity's names."""
    sides, count = (all_names(left), all_names(right)), left.num_entities + right.num_entities
    _, vectors = Characters.fit(pa.concat_arrays([side.text for side in sides]), _NGRAMS)
    owner = np.r_[sides[0].entity, sides[1].entity + left.num_entities]
    vectors = unit_rows(count_matrix(owner, np.arange(len(owner)), (count, len(owner))) @ vectors)
    entity, token = row_of_entries(vectors), vectors.indices.astype(np.int64)
    shared = _holders(entity, token, left.num_entities).min(axis=0) > 0
    rows, weights = np.column_stack([entity, 0 * entity, token])[shared], vectors.data[shared]
    rest = np.sqrt(np.maximum(1 - sums(rows[:, 0], weights**2, count), _UNSAID**2))
    return Tokens(rows, weights, 1, rest.astype(np.float32))


def value_tokens(left: KnowledgeGraph, right: KnowledgeGraph) -> Tokens:
    """Each value, its words, and a number's first digits. A kind is an attribute in one form."""
    sides = [read_values(graph, names=False) for graph in (left, right)]
    entity = np.r_[sides[0].entity, sides[1].entity + left.num_entities].astype(np.int64)
    attribute = np.r_[sides[0].attribute, sides[1].attribute + left.num_attributes]
    texts = pa.concat_arrays([side.text for side in sides])
    number = np.concatenate([side.number for side in sides])

    forms = [(np.arange(len(texts)), texts.dictionary_encode().indices.to_numpy())]
    phrases = np.flatnonzero(pc.match_substring(texts, " "))
    words, _ = word_counts(texts.take(phrases))
    forms.append((phrases[row_of_entries(words)], words.indices))
    numbers = np.flatnonzero(np.isfinite(number) & (number != 0))
    forms += [(numbers, _first_digits(number[numbers], digits)) for digits in _DIGITS]
    parts = [
        np.column_stack([entity[of], attribute[of], codes]) * [1, len(forms), len(forms)]
        + [0, form, form]
        for form, (of, codes) in enumerate(forms)
    ]
    rows = np.vstack(parts)
    count = left.num_entities + right.num_entities
    holders = _holders(rows[:, 0], rows[:, 2], left.num_entities)
    shared = np.flatnonzero(holders.min(axis=0) > 0)
    shared = shared[np.argsort(rows[shared, 0], kind="stable")]
    rarity = np.log1p(count / holders.max(axis=0)[shared]) / np.log1p(count)
    kinds = len(forms) * (left.num_attributes + right.num_attributes)
    weights = (rarity**2).astype(np.float32)
    return Tokens(rows[shared], weights, kinds, np.full(count, _UNSAID, np.float32))


def _first_digits(numbers: NDArray[np.float64], digits: int) -> Indices:
    """A code that numbers share if they agree in sign, magnitude and so many leading digits."""
    exponent = np.floor(np.log10(np.abs(numbers))) - (digits - 1)
    # Rounding first keeps 0.29, which is stored as 0.28999..., from losing a digit.
    leading = np.trunc(np.round(numbers / 10**exponent, 6))
    return np.unique(exponent * 10 ** (digits + 1) + leading, return_inverse=True)[1]


def _holders(entity: Indices, token: Indices, num_left: int) -> Indices:
    """[2, E]: how often each row's token occurs in the left graph, and in the right."""
    size, is_left = int(token.max(initial=0)) + 1, entity < num_left
    sides = [np.bincount(token[own], minlength=size) for own in (is_left, ~is_left)]
    return np.stack([counts[token] for counts in sides])
