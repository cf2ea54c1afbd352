"""What a kind of evidence is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgalign.evidence.batch import Batch
from kgalign.evidence.belief import Belief
from kgalign.graph import Floats, Indices, no_links
from kgalign.ops.sparse import Vectors, pair_dots

type State = Mapping[str, Any]
"""What a kind has learnt from the links: arrays, numbers and text, in lists and dicts."""


class Feature(NamedTuple):
    """A number measured on each pair, which is 0 where there is nothing to measure."""

    kind: str
    """The kind of evidence, as users see it."""
    name: str


class Correspondence(NamedTuple):
    """A left relation or attribute, and the right one that says the same."""

    kind: str
    left: str
    right: str
    inverse: bool
    weight: float
    support: int


class Index(NamedTuple):
    """Left and right vectors whose largest dots are worth measuring."""

    vectors: tuple[Vectors, Vectors]
    owners: tuple[Indices, Indices] | None = None
    """The entity of each row, where an entity may have several."""


type Measure = Callable[[Indices], Mapping[Feature, Any]]
"""From [n, 2] pairs to [n] numbers for each of some features."""


@dataclass
class Comparison:
    """How to find candidates and how to measure them, given a belief."""

    measures: list[Measure] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)
    correspondences: list[Correspondence] = field(default_factory=list)
    objections: list[Callable[[Indices], NDArray[np.bool_]]] = field(default_factory=list)
    """Each says which pairs disagree in a way that links hardly ever do."""
    extensions: list[Callable[[Batch], "Comparison"]] = field(default_factory=list)
    """Each gives a part of the comparison again, with further records in the place of a side."""

    @classmethod
    def of_sides[T](
        cls,
        between: Callable[[T, T], "Comparison"],
        sides: Sequence[T],
        further: Callable[[Batch], T],
    ) -> "Comparison":
        """Of two sides' vectors, given how to get the same for further records."""
        comparison = between(*sides)
        comparison.extensions = [lambda batch: between(*batch.beside(further(batch), sides))]
        return comparison

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(
            {feature: None for measure in self.measures for feature in measure(no_links())}
        )

    def extended(self, batch: Batch) -> "Comparison":
        """For these records' pairs. Evidence with no extension, such as a model's, measures 0."""
        extended = sum((extension(batch) for extension in self.extensions), Comparison())
        extended.features = self.features
        return extended

    def measure(self, pairs: Indices) -> Floats:
        """[features, pairs]"""
        rows = {feature: row for row, feature in enumerate(self.features)}
        measured = np.zeros((len(rows), len(pairs)), np.float32)
        for measure in self.measures:
            for feature, values in measure(pairs).items():
                measured[rows[feature]] = values
        return measured

    def contradicted(self, pairs: Indices) -> NDArray[np.bool_]:
        """Which pairs any evidence objects to."""
        found = [objection(pairs) for objection in self.objections]
        return np.any([np.zeros(len(pairs), bool), *found], axis=0)

    def add(self, feature: Feature, measure: Callable[[Indices], Any]) -> None:
        self.measures.append(lambda pairs: {feature: measure(pairs)})

    def add_dot(
        self, feature: Feature, left: Vectors, right: Vectors, search: bool = False
    ) -> None:
        """Add the dot of these vectors as a feature, and with `search` as an index too."""
        self.add(feature, partial(pair_dots, left, right))
        if search:
            self.indexes.append(Index((left, right)))

    def add_context(self, feature: Feature, left: Floats, right: Floats) -> None:
        """Add a number about each entity alone, as context for the kind's other features."""
        self.add(feature._replace(name=f"left {feature.name}"), lambda pairs: left[pairs[:, 0]])
        self.add(feature._replace(name=f"right {feature.name}"), lambda pairs: right[pairs[:, 1]])

    def add_all(self, kind: str, measure: Callable[[Indices], Mapping[str, Any]]) -> None:
        """Add the features that one function measures together, under their names."""
        self.measures.append(
            lambda pairs: {Feature(kind, name): own for name, own in measure(pairs).items()}
        )

    def __add__(self, other: "Comparison") -> "Comparison":
        return Comparison(*(getattr(self, p.name) + getattr(other, p.name) for p in fields(self)))


class Evidence(ABC):
    """One kind of evidence, prepared for two graphs."""

    def fit(self, belief: Belief) -> State:
        """Learn what can't be read off the links each time. The `Linker` keeps it."""
        return {}

    @abstractmethod
    def compare(self, belief: Belief, state: State) -> Comparison:
        """Apply the links, and what `fit` learnt from them."""


def both_ends(name: str, left: Floats, right: Floats) -> dict[str, Floats]:
    """A number that each end of a pair has, in a way that doesn't depend on which is the left."""
    return {f"least {name}": np.minimum(left, right), f"most {name}": np.maximum(left, right)}
