"""A graph's facts, and which relations or attributes the links show to correspond.

A fact is (owner, property, object). The objects are entities, which correspond through the links,
or values, which correspond when they are equal.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from kgalign.features.sparse import (
    chosen_cells,
    count_matrix,
    row_of_entries,
    scale_columns,
    unit_rows,
    with_values,
)
from kgalign.graph import Floats, Indices
from kgalign.graph.links import locate
from kgalign.ops.sparse import shortened

MAX_FACTS = 512
"""A hub is compared on this many of its facts, the most telling."""
_SMOOTHING = 3
_MIN_CHANCE = 0.03
_MAX_TRANSLATIONS = 16  # of one property, so that parallel edges don't cost their number squared


class Facts:
    """One graph's distinct facts, indexed by token (object, property) and slot (owner, object)."""

    def __init__(
        self,
        owner: Indices,
        prop: Indices,
        obj: Indices,
        sizes: tuple[int, int, int],
        source: "Facts | None" = None,
    ) -> None:
        """The facts of further records are as rare as they are in their `source`."""
        owners, properties, objects = sizes
        self.slot_keys, slot = np.unique(owner << 32 | obj, return_inverse=True)
        token_keys, token = np.unique(obj << 32 | prop, return_inverse=True)
        self.token_keys = token_keys
        tokens = len(token_keys)
        self.token_property = (token_keys & 0xFFFFFFFF).astype(np.int32)
        self._token_properties = count_matrix(
            np.arange(tokens), self.token_property, (tokens, properties)
        )
        self.population: int = source.population if source else owners
        self.token_owners: Floats = np.bincount(token, minlength=tokens).astype(np.float32)
        if source:
            found, self.token_owners = locate(source.token_keys, token_keys), np.zeros(tokens, "f")
            self.token_owners[found >= 0] = source.token_owners[found[found >= 0]]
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
        self.odds = self.population / np.maximum(self.token_owners, 1)
        """Against an owner's having each token by chance."""
        self.rare = unit_rows(scale_columns(self.shares, np.log1p(self.odds)))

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

    @property
    def likely(self) -> list[csr_array]:
        """For each side, [its properties, the other's]: the few chances that count."""
        likely = []
        for chances in (self.forward, self.backward.T.tocsr()):
            likely.append(
                shortened(chosen_cells(chances, chances.data >= _MIN_CHANCE), _MAX_TRANSLATIONS)
            )
        return likely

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
