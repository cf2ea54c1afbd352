"""Where the entities of one task are in a newer one, by their identifiers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgalign.graph.knowledge_graph import Indices, KnowledgeGraph, positions
from kgalign.graph.links import pair_keys
from kgalign.graph.task import Task


@dataclass(frozen=True)
class Moves:
    """From the `old` task's numbers to the `new` one's."""

    old: Task
    new: Task

    @cached_property
    def places(self) -> tuple[Indices, Indices]:
        """Of each old left and right entity, or -1."""
        return _places(self.old.left, self.new.left), _places(self.old.right, self.new.right)

    @cached_property
    def back(self) -> "Moves":
        return Moves(self.new, self.old)

    @property
    def is_none(self) -> bool:
        """Whether both tasks have the same entities in the same order."""
        stay = (np.array_equal(own, np.arange(len(own))) for own in self.places)
        return self.old.sizes == self.new.sizes and all(stay)

    def ends(self, pairs: Indices) -> Indices:
        """The pairs by the new numbers, with -1 for an entity that has gone."""
        return np.column_stack([self.places[0][pairs[:, 0]], self.places[1][pairs[:, 1]]])

    def __call__(self, pairs: Indices) -> tuple[Indices, Indices]:
        """The pairs that the new task still has, sorted by its numbers, and their old rows."""
        keys = pair_keys(self.ends(pairs))  # negative where either end has gone
        rows = np.argsort(keys, kind="stable")[np.count_nonzero(keys < 0) :]
        keys = keys[rows]
        return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]), rows


def _places(old: KnowledgeGraph, new: KnowledgeGraph) -> Indices:
    if old.qualified == new.qualified:
        return np.arange(old.num_entities)
    return positions(old.qualified, new.qualified)
