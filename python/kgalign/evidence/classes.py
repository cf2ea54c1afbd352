"""Which classes the links show to be different, so that their members are never linked."""

from copy import copy

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.evidence.base import Comparison, Feature, State
from kgalign.features.sparse import count_matrix, indicator
from kgalign.graph import Floats, Indices, KnowledgeGraph, Task, positions
from kgalign.graph.links import self_links
from kgalign.graph.ontology import VOCABULARY_TERM, entity_classes
from kgalign.io.terms import matches
from kgalign.ops.sparse import pair_dots

_ROOT = rf"{VOCABULARY_TERM}|[/#:](Thing|Resource|Entity|NamedThing)$"  # everything is one of these
_ENOUGH_LINKS = 10  # that a class would have had, before their absence shows anything
_FEW = 0.1  # of those: fewer between two classes are namesakes, such as a ship and a person
_LUCKY_LINKS = 4  # so many between two classes of one vocabulary may still be mistakes
_OWN = {
    Feature("values", "words"),
    *(Feature("names", n) for n in ("characters", "forward", "meaning")),
}
_ALIKE = 0.5  # a cosine of those that unrelated texts hardly reach
# Of the links between two classes, for each of them that both graphs have. Even across languages,
# many names are alike.
_SOME = 0.25


class Classes:
    """The classes of both graphs' entities."""

    def __init__(self, task: Task) -> None:
        (left, left_names), (right, right_names) = _members(task.left), _members(task.right)
        self._members, self._names = (left, right), (left_names, right_names)

    def __bool__(self) -> bool:
        return all(members.nnz for members in self._members)

    def beside(
        self, side: int, graph: KnowledgeGraph, rows: Indices, pairs: Indices
    ) -> tuple["Classes", Indices]:
        """For just these pairs, whose ends on this side are `rows` of a further graph. And the
        pairs as it numbers them.
        """
        classes, (own, names) = copy(self), _members(graph)
        members = own[rows[pairs[:, side]]], self._members[1 - side][pairs[:, 1 - side]]
        classes._members = members[::-1] if side else members
        classes._names = (self._names[0], names) if side else (names, self._names[1])
        return classes, self_links(len(pairs))

    def fit(
        self, links: Indices, probability: Floats, known: Indices, comparison: Comparison
    ) -> State:
        """The classes whose partners are known, and the pairs of classes that go together."""
        found, given = self._between(links, probability), self._between(known, np.ones(len(known)))
        counts = (found + given).tocoo()
        linked, expected, shared = [], [], []
        for side, members in enumerate(self._members):
            ends = np.append(links[:, side], known[:, side])
            typed = np.diff(self._members[1 - side].indptr)[
                np.append(links[:, 1 - side], known[:, 1 - side])
            ]
            own = (np.append(probability, np.ones(len(known))) * (typed > 0)) @ members[ends]
            sizes = members.sum(axis=0)
            rate = (own**2 / np.maximum(sizes, 1)).sum() / max(own.sum(), 1)
            linked.append(own[counts.coords[side]])
            expected.append(np.maximum(own, rate * sizes))
            shared.append(positions(self._names[side], self._names[1 - side]))

        a, b = counts.coords
        common = counts.data >= _FEW * np.minimum(expected[0][a], expected[1][b])
        usual = 2 * counts.data >= np.maximum(*linked)
        lucky = (shared[0][a] >= 0) & (shared[1][b] >= 0) & (counts.data <= _LUCKY_LINKS)
        # Nodes may match by their place alone, whatever they are. That does not show that a class
        # which the other graph also has goes by a second name there.
        alike = self._between(links, probability * _alike(comparison, links))
        shown = alike[a, b] if len(a) else np.empty(0)
        in_both = (shared[0][a] >= 0).astype(int) + (shared[1][b] >= 0)
        bare = shown < in_both * _SOME * counts.data
        together = (common | usual) & ~lucky & ~bare
        same = np.flatnonzero(shared[0] >= 0)
        pairs = (
            (a[together], given.tocoo().row, same),
            (b[together], given.tocoo().col, shared[0][same]),
        )
        return {
            "settled": [
                names.filter((count >= _ENOUGH_LINKS) | (twin >= 0)).to_pylist()
                for names, count, twin in zip(self._names, expected, shared, strict=True)
            ],
            "together": [
                names.take(np.concatenate(parts)).to_pylist()
                for names, parts in zip(self._names, pairs, strict=True)
            ],
        }

    def different(self, pairs: Indices, state: State) -> NDArray[np.bool_]:
        """Which pairs have only classes whose partners are known, and no two that go together."""
        barred = np.ones(len(pairs), bool)
        ends = []
        for side, (members, names) in enumerate(zip(self._members, self._names, strict=True)):
            unsettled = positions(names, pa.array(state["settled"][side], pa.string())) < 0
            judged = (np.diff(members.indptr) > 0) & (members @ unsettled == 0)
            barred &= judged[pairs[:, side]]
            ends.append(positions(pa.array(state["together"][side], pa.string()), names))
        here = (ends[0] >= 0) & (ends[1] >= 0)
        shape = len(self._names[0]), len(self._names[1])
        together = count_matrix(ends[0][here], ends[1][here], shape)
        return barred & (pair_dots(self._members[0] @ together, self._members[1], pairs) == 0)

    def _between(self, links: Indices, weights: Floats) -> csr_array:
        """[left classes, right classes]: the weight of the links between their members."""
        left, right = (members[ends] for members, ends in zip(self._members, links.T, strict=True))
        return left.T.multiply(weights).tocsr() @ right


def _members(graph: KnowledgeGraph) -> tuple[csr_array, pa.StringArray]:
    """[entities, classes], and the classes."""
    names, members = entity_classes(graph)
    entity, of = members[~matches(names, _ROOT)[members[:, 1]]].T
    return indicator(count_matrix(entity, of, (graph.num_entities, len(names)))), names


def _alike(comparison: Comparison, pairs: Indices) -> NDArray[np.bool_]:
    """Which pairs are alike in themselves, and not only in their neighbours."""
    own = [feature in _OWN for feature in comparison.features]
    return comparison.measure(pairs)[own].max(axis=0, initial=0) > _ALIKE
