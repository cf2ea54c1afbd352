"""Further records of one source, to compare with the other source's entities."""

from collections.abc import Sequence
from typing import NamedTuple

from kgalign.evidence.corpus import Content
from kgalign.graph import Indices, KnowledgeGraph


class Batch(NamedTuple):
    """The records change nothing that was learnt or counted, so none depends on the others."""

    side: int
    graph: KnowledgeGraph
    """The records' names and literals, under their source's attributes."""
    edges: Indices
    """[n, 3] as `directed_edges` has them, each from a record to an entity of its source."""
    content: Content

    def beside[T](self, own: T, sides: Sequence[T]) -> tuple[T, T]:
        """The left and the right of something, with the records' own in their source's place."""
        return (sides[0], own) if self.side else (own, sides[1])
