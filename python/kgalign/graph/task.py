"""An alignment task: two graphs, and the links that are known between them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from kgalign.errors import InputError
from kgalign.graph.knowledge_graph import Indices, KnowledgeGraph, check_indices
from kgalign.graph.links import distinct_links, no_links, unlinked
from kgalign.graph.summary import Summary

LINK_SETS = (
    *("seed_links", "validation_links", "test_links"),
    *("accepted_links", "rejected_links", "refused_links"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """Two graphs and their links. Each set of links is int64 [n, 2], as (left, right) entities."""

    left: KnowledgeGraph
    right: KnowledgeGraph
    seed_links: Indices = field(default_factory=no_links)
    validation_links: Indices = field(default_factory=no_links)
    """A benchmark folder's own, else empty."""
    test_links: Indices = field(default_factory=no_links)
    """For the scorer alone."""
    accepted_links: Indices = field(default_factory=no_links)
    """The seed links that came from a review. A split never holds them out."""
    rejected_links: Indices = field(default_factory=no_links)
    """Pairs that are never linked."""
    summary: Summary = field(default_factory=Summary)
    refused_links: Indices = field(default_factory=no_links)
    """The rejected pairs that came from a review, and not from a file of links or the graphs."""

    def __post_init__(self) -> None:
        for side, graph in (("left", self.left), ("right", self.right)):
            if not graph.num_entities:
                raise InputError(f"The {side} graph is empty: it has no triples.")
        for name in LINK_SETS:
            check_indices(name, getattr(self, name), self.sizes)
        widths = [each.vectors.shape[1] for each in (self.left.images, self.right.images) if each]
        if len(set(widths)) > 1:
            raise InputError(
                f"The left image vectors are {widths[0]} wide and the right {widths[1]}. "
                "Both must come from the same model."
            )

    @property
    def sizes(self) -> tuple[int, int]:
        """How many entities the left and the right graph have."""
        return self.left.num_entities, self.right.num_entities

    @property
    def pooled(self) -> bool:
        """Whether both graphs are one pool of sources. Each link is then there both ways round."""
        return self.left.sources is not None

    @property
    def known_links(self) -> Indices:
        """The links that the user gave for training or validation."""
        return np.concatenate([self.seed_links, self.validation_links])

    def once(self, links: Indices) -> Indices:
        """One of its sets of links, with each of a pool's only one way round."""
        return links[links[:, 0] < links[:, 1]] if self.pooled else links

    @property
    def unlinked(self) -> tuple[Indices, Indices]:
        """The left and the right entities that are in no known link, sorted."""
        return unlinked(self.known_links, self.sizes)

    @property
    def input_hashes(self) -> dict[str, str]:
        """The SHA-256 of each file or table that was read."""
        return {read.source: read.sha256 for read in self.summary.read}

    def has(self, signal: str) -> bool:
        """Whether both graphs have this signal."""
        return self.left.has(signal) and self.right.has(signal)

    def usable_signals(
        self, wanted: Iterable[str], without: Collection[str] = ()
    ) -> tuple[str, ...]:
        """Those of the `wanted` signals that both graphs have, and that are not left out."""
        return tuple(signal for signal in wanted if signal not in without and self.has(signal))

    def split(self, seed_ratio: float, seed: int = 0) -> "Task":
        """Pool all the links, and draw this share of them as seeds. The rest become test links."""
        if not 0 <= seed_ratio <= 1:
            raise InputError(f"The seed ratio must be between 0 and 1, not {seed_ratio}.")
        if seed < 0:
            raise InputError(f"The random seed must be 0 or more, not {seed}.")
        links = distinct_links(
            self.seed_links,
            self.validation_links,
            self.test_links,
            without=self.accepted_links,
        )
        is_seed = np.random.default_rng(seed).permutation(len(links)) < round(
            seed_ratio * len(links)
        )
        return replace(
            self,
            seed_links=distinct_links(
                links[is_seed], self.accepted_links, without=self.rejected_links
            ),
            validation_links=no_links(),
            test_links=links[~is_seed],
        )

    def blind(self) -> "Task":
        """The same task without its test links: all that training and matching may see."""
        return replace(self, test_links=no_links())

    def __repr__(self) -> str:
        return (
            f"Task(left={self.left}, right={self.right}, {len(self.seed_links):,} seed links, "
            f"{len(self.validation_links):,} validation links, {len(self.test_links):,} test links)"
        )
