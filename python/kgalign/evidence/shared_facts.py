"""Each entity predicts its partner's facts, and a candidate is judged by how many it has."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kgalign.evidence.base import Comparison, Index
from kgalign.evidence.batch import Batch
from kgalign.evidence.facts import MAX_FACTS, Facts, Translation
from kgalign.features.sparse import (
    product,
    row_norms,
    row_of_entries,
    scale_columns,
    unit_rows,
    with_values,
)
from kgalign.features.text import rarity, tfidf
from kgalign.graph import Floats, Indices
from kgalign.graph.links import locate
from kgalign.graph.rows import ranges, sums
from kgalign.ops.sparse import pair_dots, shortened, take_rows

type _Met = Callable[[Indices], tuple[Floats, Floats, Floats]]
"""For one end of each pair: the surprise of its predictions that the other end meets, that as a
cosine, and the length of all its predictions."""


class _Predicting(NamedTuple):
    """A row for each entity of a side."""

    facts: Facts
    surprise: csr_array
    """For each of the other side's tokens that it predicts, how much it would tell."""
    length: Floats
    known: csr_array
    properties: csr_array
    """These two are over the right side's properties."""


def shared_facts(
    kind: str,
    facts: Sequence[Facts],
    translation: Translation,
    same: csr_array,
    further: Callable[[Batch], Facts],
) -> Comparison:
    """`same` is [left objects, right objects]: the probability that the two are the same."""
    objects, chances = (same, same.T.tocsr()), translation.likely
    known = [np.minimum(same.sum(axis=1 - side), 1) for side in (0, 1)]
    weights, rare = translation.weights, rarity(facts[1].properties)

    def predicting(side: int, own: Facts) -> _Predicting:
        other = facts[1 - side]
        predicted = product(own.tokens, _token_map(own, other, objects[side], chances[side]))
        surprise = scale_columns(with_values(predicted, np.minimum(predicted.data, 1)), other.odds)
        surprise = shortened(with_values(surprise, np.log1p(surprise.data)), MAX_FACTS)
        held = own.known_properties(known[side])
        if side:
            return _Predicting(
                own, surprise, row_norms(surprise), held, tfidf(own.properties, rare)
            )
        properties = unit_rows(own.properties.sign() @ translation.forward)
        return _Predicting(own, surprise, row_norms(surprise), held @ weights, properties)

    def extension(batch: Batch) -> Comparison:
        side, own = batch.side, predicting(batch.side, further(batch))
        ours = _token_map(own.facts, facts[1 - side], objects[side], chances[1 - side].T.tocsr())
        met = [partial(_met_by_records, own.facts, sides[1 - side], ours, side)] * 2
        met[side] = partial(_met, own, facts[1 - side], side)
        index = Index(batch.beside(own.surprise, [part.rare for part in facts]))
        return _between(kind, batch.beside(own, sides), met, [index])

    sides = [predicting(side, own) for side, own in enumerate(facts)]
    met: list[_Met] = [partial(_met, sides[side], facts[1 - side], side) for side in (0, 1)]
    units = [unit_rows(side.surprise) for side in sides]
    indexes = [Index((units[0], facts[1].rare)), Index((facts[0].rare, units[1]))]
    return _between(kind, sides, met, indexes) + Comparison(extensions=[extension])


def _between(
    kind: str, sides: Sequence[_Predicting], met: Sequence[_Met], indexes: list[Index]
) -> Comparison:
    def measure(pairs: Indices) -> dict[str, Floats]:
        (left, right), (forward, backward) = sides, (own(pairs) for own in met)
        # The tenth shared fact tells less than the first, hence the logarithms.
        return {
            "forward facts": np.log1p(forward[0]),
            "forward cosine": forward[1],
            "backward facts": np.log1p(backward[0]),
            "backward cosine": backward[1],
            "left expected": np.log1p(forward[2]),
            "right expected": np.log1p(backward[2]),
            # Where both have a known object for corresponding properties, they should share it.
            "comparable": np.log1p(pair_dots(left.known, right.known, pairs)),
            "properties": pair_dots(left.properties, right.properties, pairs),
        }

    comparison = Comparison(indexes=indexes)
    comparison.add_all(kind, measure)
    return comparison


def _met(
    own: _Predicting, other: Facts, side: int, pairs: Indices
) -> tuple[Floats, Floats, Floats]:
    shared, rare = (
        pair_dots(vectors, own.surprise, pairs) if side else pair_dots(own.surprise, vectors, pairs)
        for vectors in (other.shares, other.rare)
    )
    length = own.length[pairs[:, side]]
    return shared, rare / np.maximum(length, 1e-12), length


def _met_by_records(
    records: Facts, other: _Predicting, token_map: csr_array, side: int, pairs: Indices
) -> tuple[Floats, Floats, Floats]:
    """The other side's predictions lack the tokens that only a record has, so a record's tokens
    are looked up among the candidate's, by a map of the chances that those predict them.
    """
    starts, record = records.shares.indptr, pairs[:, side]
    pair, entry = ranges(starts[record], starts[record + 1] - starts[record])
    token = records.shares.indices[entry]
    chance = pair_dots(
        token_map, other.facts.tokens, np.column_stack([token, pairs[pair, 1 - side]])
    )
    surprise = np.log1p(np.minimum(chance, 1) * records.odds[token])
    shared, rare, more = (
        sums(pair, surprise * weight, len(pairs))
        for weight in (
            records.shares.data[entry],
            records.rare.data[entry],
            surprise * (records.token_owners[token] == 0),
        )
    )
    length = np.sqrt(other.length[pairs[:, 1 - side]] ** 2 + more)
    return shared, rare / np.maximum(length, 1e-12), length


def _token_map(own: Facts, other: Facts, same: csr_array, chances: csr_array) -> csr_array:
    """[own tokens, other tokens]: the chance that both the object and the property correspond."""
    objects = take_rows(same, own.token_keys >> 32)
    tokens = row_of_entries(objects)
    properties = take_rows(chances, own.token_property[tokens])
    via = row_of_entries(properties)
    found = locate(
        other.token_keys, objects.indices.astype(np.int64)[via] << 32 | properties.indices
    )
    via, weights = via[found >= 0], properties.data[found >= 0]
    starts = np.searchsorted(tokens[via], np.arange(len(own.token_keys) + 1)).astype(np.int32)
    return csr_array(
        (objects.data[via] * weights, found[found >= 0].astype(np.int32), starts),
        shape=(len(own.token_keys), len(other.token_keys)),
    )
