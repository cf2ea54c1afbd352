"""Which entities may be paired with which, and which pairs may be given out as links."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgalign.decide.cardinality import Cardinality
from kgalign.features.values import normalise
from kgalign.graph import Indices, KnowledgeGraph, Task, among, positions, unlinked
from kgalign.graph.ontology import VOCABULARY_TERM, Kind, class_relations, entity_kinds
from kgalign.graph.selection import of_types
from kgalign.io.terms import matches

_PAGE = max(Kind) + 1  # a node about another, such as an item's article, is a kind of its own
_UNPAIRED = -1
_REPEATING = 0.8  # of a relation's edges: an album and its title track are a lesser share
_MIN_PAGES = 5  # fewer may be towns that are called after their regions
_HARDLY_ANY = 0.05  # a graph with a smaller share of classes has only those of its own schema


class Scope:
    """Individuals pair with individuals, classes with classes, and properties with properties."""

    def __init__(
        self, task: Task, types: Collection[str], folded: list[NDArray[np.bool_]] | None = None
    ) -> None:
        """`folded` are the nodes that have become part of another's description."""
        graphs = task.left, task.right
        self.rejected, self.pooled = task.rejected_links, task.pooled
        self.sources = task.left.sources
        self._groups, self.linkable = [], []
        for side, (graph, wanted) in enumerate(zip(graphs, of_types(task, types), strict=True)):
            kinds = entity_kinds(graph)
            auxiliary = kinds == Kind.AUXILIARY
            kinds[auxiliary] = Kind.INDIVIDUAL
            kinds[(kinds == Kind.INDIVIDUAL) & _pages(graph)] = _PAGE
            kinds[auxiliary & matches(graph.entities, VOCABULARY_TERM)] = _UNPAIRED
            if folded:
                kinds[folded[side]] = _UNPAIRED
            self._groups.append(kinds)
            self.linkable.append(wanted & ~auxiliary & (kinds != _UNPAIRED))

        # An ontology's terms may be another source's rows, or its SKOS concepts.
        shares = [
            float((kinds[own] == Kind.CLASS).sum() / (own.sum() or 1))
            for kinds, own in zip(self._groups, self.linkable, strict=True)
        ]
        if max(shares) > 0.5 and min(shares) < _HARDLY_ANY:
            terms = self._groups[int(np.argmax(shares))]
            terms[terms == Kind.CLASS] = Kind.INDIVIDUAL

        self.paired = [
            np.isin(own, other) & (own != _UNPAIRED)
            for own, other in (self._groups, self._groups[::-1])
        ]
        """Which entities have any of their kind to pair with."""

    def leave_out(self, side: int, entities: Indices) -> None:
        """Pair these entities with none."""
        self._groups[side][entities], self.paired[side][entities] = _UNPAIRED, False

    def free(self, linked: Indices) -> tuple[Indices, Indices]:
        """The left and the right entities that may be paired, and are in none of these links."""
        left, right = unlinked(linked, (len(self.paired[0]), len(self.paired[1])))
        return left[self.paired[0][left]], right[self.paired[1][right]]

    def cardinality(self, duplicated: tuple[bool, bool], known: Indices) -> Cardinality:
        """For a left or a right source with duplicates. Any source of a pool may have them."""
        if self.sources is None:
            source = np.zeros(len(self.paired[0]), int), np.ones(len(self.paired[1]), int)
            sizes = np.array([own.sum() for own in self.paired])
            return Cardinality(source, sizes, np.array(duplicated), known, pooled=False)
        own, count = self.sources.of_entity, len(self.sources.sizes)
        sizes = np.bincount(own[self.paired[0]], minlength=count)
        return Cardinality((own, own), sizes, np.ones(count, bool), known, pooled=True)

    def allows(self, pairs: Indices) -> NDArray[np.bool_]:
        """Which pairs may be taken to be the same, if only as evidence for others."""
        left, right = self._groups[0][pairs[:, 0]], self._groups[1][pairs[:, 1]]
        return (left == right) & (left != _UNPAIRED) & ~among(pairs, self.rejected)

    def partners(self, side: int) -> NDArray[np.bool_]:
        """Which of the other side's entities may be linked to this side's usual kind."""
        own = self._groups[side][self.linkable[side] & self.paired[side]]
        return self.linkable[1 - side] & (
            self._groups[1 - side] == np.bincount(own, minlength=1).argmax()
        )

    def links(self, pairs: Indices) -> NDArray[np.bool_]:
        """Which of the pairs that it allows may be links."""
        return self.linkable[0][pairs[:, 0]] & self.linkable[1][pairs[:, 1]]


def _pages(graph: KnowledgeGraph) -> NDArray[np.bool_]:
    """The nodes that repeat the name of their only neighbour, as most under that relation do."""
    heads, relation, tails = graph.triples[~class_relations(graph)[graph.triples[:, 1]]].T
    is_page = np.zeros(graph.num_entities, bool)
    if graph.names is None or not len(heads):
        return is_page
    names = normalise(graph.names)
    code = np.where(matches(names, "."), positions(names, pa.array(names.unique())), -1)
    repeats = (code[heads] == code[tails]) & (code[heads] >= 0) & (heads != tails)
    counts = np.bincount(relation, repeats)
    usual = (counts >= _MIN_PAGES) & (counts >= _REPEATING * np.bincount(relation))
    heads, tails = heads[repeats & usual[relation]], tails[repeats & usual[relation]]
    # The page is the end that less is said of, or else the one that points to the other.
    said = np.bincount(graph.triples[:, ::2].ravel(), minlength=graph.num_entities)
    pointed_to = np.bincount(graph.triples[:, 2], minlength=graph.num_entities) > 0
    head_is_page = ~pointed_to[heads] & (
        (said[heads] <= said[tails]) | _is_page_class(graph)[heads]
    )
    is_page[np.where(head_is_page, heads, tails)] = True
    return is_page


def _is_page_class(graph: KnowledgeGraph) -> NDArray[np.bool_]:
    typed = graph.triples[class_relations(graph)[graph.triples[:, 1]]]
    documents = matches(graph.entities.take(typed[:, 2]), r"[/#:](Article|WebPage|Document)$")
    return np.bincount(typed[documents, 0], minlength=graph.num_entities) > 0
