"""What a source of evidence is given in each round, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeAlias

from scipy.sparse import csr_array

from kgalign.graph import Indices
from kgalign.linker.base import Floats
from kgalign.linker.scorer import Feature
from kgalign.ops.sparse import Vectors, pair_dots

Measure: TypeAlias = Callable[[Indices], Floats]


class Belief(NamedTuple):
    """The links as they stand."""

    soft: csr_array
    """[left entities, right entities]: the probability of each link, and 1 for a known one."""
    sure: Indices
    """The known links, and those that are probably right."""
    steady: Indices
    """The same array from round to round, until `sure` has outgrown it: for slow learners."""


class Correspondence(NamedTuple):
    """A left relation or attribute, and the right one that says the same."""

    kind: str
    left: str
    right: str
    inverse: bool
    weight: float
    support: int


@dataclass
class Evidence:
    """What a source can tell about pairs of entities, given a belief."""

    measures: dict[Feature, Measure] = field(default_factory=dict)
    indexes: list[tuple[Vectors, Vectors]] = field(default_factory=list)
    """Left and right vectors whose largest dots are worth measuring."""
    correspondences: list[Correspondence] = field(default_factory=list)

    def compare(
        self, feature: Feature, left: Vectors, right: Vectors, search: bool = False
    ) -> None:
        """Add the dot of these vectors as a feature, and with `search` as an index too."""
        self.measures[feature] = partial(pair_dots, left, right)
        if search:
            self.indexes.append((left, right))

    def describe(self, feature: Feature, left: Floats, right: Floats) -> None:
        """Add a number about each entity alone, as context for the kind's other features."""
        self.measures[replace(feature, name=f"left {feature.name}")] = lambda p: left[p[:, 0]]
        self.measures[replace(feature, name=f"right {feature.name}")] = lambda p: right[p[:, 1]]


Source: TypeAlias = Callable[[Belief], Evidence]
