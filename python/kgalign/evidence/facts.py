"""Facts that two entities share, under relations or attributes that are learnt to correspond.

A fact is (owner, property, object). The objects are entities, which correspond through the links,
or values, which correspond when they are equal.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from kgalign.evidence.base import (
    Comparison,
    Feature,
    Measure,
)
from kgalign.features.sparse import (
    count_matrix,
    row_norms,
    row_of_entries,
    scale_columns,
    unit_rows,
    with_values,
)
from kgalign.features.text import tfidf
from kgalign.graph import Floats, Indices
from kgalign.graph.links import locate
from kgalign.ops.sparse import pair_dots, shortened

MAX_FACTS = 512
"""A hub is compared on this many of its facts, the most telling."""
_SMOOTHING = 3
_MIN_CHANCE = 0.03
_MAX_TRANSLATIONS = 16  # of one property, so that parallel edges don't cost their number squared


class Facts:
    """One graph's distinct facts, indexed by token (object, property) and slot (owner, object)."""

    def __init__(
        self, owner: Indices, prop: Indices, obj: Indices, sizes: tuple[int, int, int]
    ) -> None:
        owners, properties, objects = sizes
        self.slot_keys, slot = np.unique(owner << 32 | obj, return_inverse=True)
        token_keys, token = np.unique(obj << 32 | prop, return_inverse=True)
        self.token_keys = token_keys
        tokens = len(token_keys)
        self.token_property = (token_keys & 0xFFFFFFFF).astype(np.int32)
        self._token_properties = count_matrix(
            np.arange(tokens), self.token_property, (tokens, properties)
        )
        self.token_owners = np.bincount(token, minlength=tokens).astype(np.float32)
        self.slot_properties = shortened(
            count_matrix(slot, prop, (len(self.slot_keys), properties)), _MAX_TRANSLATIONS
        )
        self.objects = count_matrix(
            self.slot_keys >> 32, self.slot_keys & 0xFFFFFFFF, (owners, objects)
        )
        self.properties = count_matrix(owner, prop, (owners, properties))
        self.tokens = count_matrix(owner, token, (owners, tokens))

        # Several properties between the same two things are one piece of evidence, not several.
        share = 1 / np.bincount(slot)[slot].astype(np.float32)
        cells = (owner.astype(np.int32), token.astype(np.int32))
        self.shares = shortened(csr_array((share, cells), shape=self.tokens.shape), MAX_FACTS)
        rarity = np.log1p(owners / self.token_owners)
        self.rare = unit_rows(scale_columns(self.shares, rarity))

    def known_properties(self, known: Floats) -> csr_array:
        """[owners, properties]: up to 1 where the owner has an object with this `known` weight."""
        weights = scale_columns(self.shares, known[self.token_keys >> 32])
        totals = weights @ self._token_properties
        return with_values(totals, np.minimum(totals.data, 1))


@dataclass(frozen=True)
class Translation:
    """Which left and right properties go together, among facts whose both ends are linked."""

    together: csr_array
    """[left properties, right properties]: on how many linked facts the two meet."""
    forward: csr_array
    """The same cells: the chance of the right property, given the left."""
    backward: csr_array
    """The same cells: the chance of the left property, given the right."""

    @property
    def weights(self) -> csr_array:
        """The same cells: the geometric mean of the two chances."""
        return with_values(self.together, np.sqrt(self.forward.data * self.backward.data))

    def best(self) -> Iterator[tuple[int, int, float, int]]:
        """(left, right, weight, support) for the pairs in which either is the other's best."""
        weight = self.weights.data
        ends = row_of_entries(self.together), self.together.indices
        best = np.zeros(len(weight), bool)
        for end, size in zip(ends, self.together.shape, strict=True):
            highest = np.zeros(size, weight.dtype)
            np.maximum.at(highest, end, weight)
            best |= weight == highest[end]
        columns = (*ends, weight, self.together.data.astype(int))
        return zip(*(column[best].tolist() for column in columns), strict=True)


def translate(left: Facts, right: Facts, owners: Indices, objects: Indices) -> Translation:
    """Learn the translation from pairs of owners and pairs of objects that correspond."""
    counts, keys = [], []
    for side, facts in enumerate((left, right)):
        mapped = []
        ends = facts.slot_keys >> 32, facts.slot_keys & 0xFFFFFFFF
        for links, end, size in zip((owners, objects), ends, facts.objects.shape, strict=True):
            partner = np.full(size, -1)
            partner[links[:, side]] = links[:, 1 - side]
            mapped.append(partner[end])
        keys.append(mapped[0] << 32 | mapped[1])  # negative where either end has no partner
        counts.append((keys[-1] >= 0).astype(np.float32) @ facts.slot_properties)
    slots = np.flatnonzero(keys[0] >= 0)
    twins = locate(right.slot_keys, keys[0][slots])
    slots, twins = slots[twins >= 0], twins[twins >= 0]
    together = (left.slot_properties[slots].T @ right.slot_properties[twins]).tocsr()

    def chances() -> list[Floats]:
        ends = row_of_entries(together), together.indices
        return [together.data / (n[end] + _SMOOTHING) for n, end in zip(counts, ends, strict=True)]

    together.data[(together.data < 2) | (np.maximum(*chances()) < _MIN_CHANCE)] = 0
    together.eliminate_zeros()
    together.sort_indices()
    return Translation(together, *(with_values(together, chance) for chance in chances()))


def shared_facts(
    kind: str,
    left: Facts,
    right: Facts,
    translation: Translation,
    same: csr_array,
) -> Comparison:
    """Each entity predicts its partner's facts, and a candidate is judged by how many it has.

    `same` is [left objects, right objects]: the probability that the two are the same.
    """
    comparison = Comparison()
    expected = []
    for side, (own, other) in enumerate(((left, right), (right, left))):
        ways = (same, translation.forward) if side == 0 else (same.T, translation.backward.T)
        token_map = _token_map(own, other, *(matrix.tocsr() for matrix in ways))
        predicted = own.tokens @ token_map
        np.minimum(predicted.data, 1, out=predicted.data)
        surprise = scale_columns(predicted, other.tokens.shape[0] / other.token_owners)
        surprise = shortened(with_values(surprise, np.log1p(surprise.data)), MAX_FACTS)

        order, name = ((1, "forward"), (-1, "backward"))[side]
        comparison.add(Feature(kind, f"{name} facts"), log_dots(*(surprise, other.shares)[::order]))
        vectors = (unit_rows(surprise), other.rare)[::order]
        feature = Feature(kind, f"{name} cosine")
        comparison.add_dot(feature, vectors[0], vectors[1], search=True)
        expected.append(np.log1p(row_norms(surprise)))
    comparison.add_context(Feature(kind, "expected"), *expected)

    # Where both entities have a known object for corresponding properties, they should share it.
    known = [
        facts.known_properties(np.minimum(same.sum(axis=1 - side), 1))
        for side, facts in enumerate((left, right))
    ]
    comparison.add(Feature(kind, "comparable"), log_dots(known[0] @ translation.weights, known[1]))
    comparison.add_dot(
        Feature(kind, "properties"),
        unit_rows(left.properties.sign() @ translation.forward),
        tfidf(right.properties),
    )
    return comparison


def _token_map(own: Facts, other: Facts, same: csr_array, chances: csr_array) -> csr_array:
    """[own tokens, other tokens]: the chance that both the object and the property correspond."""
    chances = with_values(chances, np.where(chances.data < _MIN_CHANCE, 0, chances.data)).copy()
    chances.eliminate_zeros()
    objects = same[own.token_keys >> 32].tocoo()
    properties = shortened(chances, _MAX_TRANSLATIONS)[own.token_property[objects.row]].tocoo()
    keys = objects.col.astype(np.int64)[properties.row] << 32 | properties.col
    found = locate(other.token_keys, keys)
    kept = np.flatnonzero(found >= 0)
    via = properties.row[kept]
    return csr_array(
        (
            objects.data[via] * properties.data[kept],
            (objects.row[via], found[kept].astype(np.int32)),
        ),
        shape=(len(own.token_keys), len(other.token_keys)),
    )


def log_dots(left: csr_array, right: csr_array) -> Measure:
    """log(1 + dot), since the tenth shared fact tells less than the first."""
    return lambda pairs: np.log1p(pair_dots(left, right, pairs))
