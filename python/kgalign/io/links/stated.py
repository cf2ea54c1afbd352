"""Links that the graphs state themselves, such as an owl:sameAs from one to the other."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.graph import (
    SIDES,
    Indices,
    KnowledgeGraph,
    Side,
    Task,
    among,
    both_ways,
    distinct_links,
    positions,
)
from kgalign.graph.builder import Mask
from kgalign.graph.links import no_links
from kgalign.graph.pruning import pruned
from kgalign.io.log import Log
from kgalign.io.terms import contiguous, mask, matches

_OWL = r"(https?://www\.w3\.org/2002/07/owl#|owl:)"
_SKOS = r"(https?://www\.w3\.org/2004/02/skos/core#|skos:)"
_DIFFERENT = rf"^{_OWL}differentFrom$"
_IDENTITY = rf"^({_OWL}(sameAs|equivalentClass|equivalentProperty)|{_SKOS}exactMatch)$|{_DIFFERENT}"


@dataclass(frozen=True)
class StatedLinks:
    """Two graphs without their statements about each other, and what those statements said."""

    left: KnowledgeGraph
    right: KnowledgeGraph
    same: Indices
    different: Indices


def take_stated_links(left: KnowledgeGraph, right: KnowledgeGraph, log: Log) -> StatedLinks:
    """Take out the statements that an entity of one graph is, or is not, an entity of the other."""
    both = _Statements(left), _Statements(right)
    if not any(len(own.subjects) for own in both):
        return StatedLinks(left, right, no_links(), no_links())
    across = distinct_links(both[0].across(both[1]), both[1].across(both[0])[:, ::-1])
    if not len(across):
        return StatedLinks(left, right, no_links(), no_links())

    graphs, same, different = [], [], []
    for end, (side, own) in enumerate(zip(SIDES, both, strict=True)):
        readings = [
            np.column_stack([positions(first, left.entities), positions(second, right.entities)])
            for first, second in own.readings
        ]
        found = [among(pairs, across) for pairs in readings]
        taken = found[0] | found[1]
        pairs = np.where(found[0][:, None], *readings)
        same.append(pairs[taken & ~own.denies])
        different.append(pairs[taken & own.denies])
        graphs.append(own.without(taken, side, linked=across[:, end]))
        if taken.any():
            log.remark(
                f"Stated in the {side} graph, and taken out of its edges: "
                f"{len(same[-1]):,} links and {len(different[-1]):,} non-matches with the other"
            )

    def renumbered(pairs: Indices) -> Indices:
        sides = zip((left, right), graphs, pairs.T, strict=True)
        ends = [positions(old.entities.take(own), new.entities) for old, new, own in sides]
        return distinct_links(np.column_stack(ends))

    denied = distinct_links(*different)
    if len(disputed := denied[among(denied, distinct_links(*same))]):
        log.remark(f"{len(disputed):,} pairs are called both the same and different: rejected")
    affirmed = distinct_links(*same, without=denied)
    return StatedLinks(graphs[0], graphs[1], renumbered(affirmed), renumbered(denied))


def with_stated_links(task: Task, stated: StatedLinks, log: Log) -> Task:
    """Add the stated links as seeds, and the stated differences as rejected pairs.

    A file of links overrules both, and what a benchmark's split holds out stays held out.
    """
    held_out = distinct_links(task.validation_links, task.test_links)
    for others, fate in ((task.rejected_links, "non-matches"), (held_out, "held out")):
        if count := among(stated.same, others).sum():
            log.remark(f"{count:,} links that the graphs state are not seeds: they are {fate}")
    seeds = distinct_links(stated.same, without=distinct_links(task.rejected_links, held_out))
    rejected = distinct_links(stated.different, without=task.known_links)
    return replace(
        task,
        seed_links=distinct_links(task.seed_links, seeds),
        rejected_links=distinct_links(task.rejected_links, rejected),
    )


def stated_in_pool(pool: KnowledgeGraph, log: Log) -> tuple[Indices, Indices]:
    """The links and the non-matches that a pool's sources state, each both ways round.

    A statement's object stands for the entity of that IRI in every source that has one.
    """
    statements = _Statements(pool)
    named = pa.table({"iri": pool.entities, "entity": np.arange(pool.num_entities)})
    objects = statements.readings[0][1]
    rows = pa.table({"iri": objects, "row": np.arange(len(objects))})
    rows = rows.join(named, "iri", join_type="inner")
    row, entity = rows["row"].to_numpy(), rows["entity"].to_numpy()
    pairs = np.column_stack([statements.owners[row], entity])
    assert pool.sources is not None
    # Any other identifier means nothing outside its own source.
    meant = matches(rows["iri"], "://") | np.equal(*pool.sources.of_entity[pairs].T)
    different = both_ways(pairs[meant & statements.denies[row]])
    same = distinct_links(both_ways(pairs[meant & ~statements.denies[row]]), without=different)
    if len(same) or len(different):
        log.remark(
            f"The sources state {len(same) // 2:,} links and {len(different) // 2:,} non-matches"
        )
    return same, different


class _Statements:
    """One graph's statements of sameness and difference: the edges, then the values.

    A table of triples may have read the other graph's identifiers as values.
    """

    def __init__(self, graph: KnowledgeGraph) -> None:
        self.graph = graph
        self._is_edge = matches(graph.relations, _IDENTITY)[graph.triples[:, 1]]
        self._is_value = matches(graph.attributes, _IDENTITY)[
            graph.literals["attribute"].to_numpy()
        ]
        heads, relations, tails = graph.triples[self._is_edge].T
        values = graph.literals.filter(self._is_value)
        self.owners = np.append(heads, values["entity"].to_numpy())
        self.subjects = graph.entities.take(self.owners)
        objects = pa.concat_arrays([graph.entities.take(tails), contiguous(values["value"])])
        self.readings = (self.subjects, objects), (objects, self.subjects)
        self.denies = np.append(
            matches(graph.relations, _DIFFERENT)[relations],
            matches(graph.attributes, _DIFFERENT)[values["attribute"].to_numpy()],
        )

    def across(self, other: "_Statements") -> Indices:
        """The pairs of an entity of this graph and one of the other that the statements join."""
        found = []
        for near, far in self.readings:
            pairs = np.column_stack(
                [positions(near, self.graph.entities), positions(far, other.graph.entities)]
            )
            usable = (pairs >= 0).all(axis=1)
            # A blank node means nothing outside its file, even where two files label one alike.
            usable &= ~mask(pc.starts_with(far, "_:").fill_null(False))
            near, far, pairs = near.filter(usable), far.filter(usable), pairs[usable]
            if not len(pairs):
                continue
            is_ours = self._uses(near) | (self._spells(near) & ~other._uses(near))
            # Where both graphs use an identifier, or neither, only its spelling tells whose it is.
            is_theirs = other._uses(far) & ~self._uses(far)
            is_theirs |= other._spells(far) & ~other._spells(near)
            found.append(pairs[is_ours & is_theirs])
        return distinct_links(*found)

    def without(self, taken: Mask, side: Side, linked: Indices) -> KnowledgeGraph:
        """The graph less these statements, and the other graph's entities that only they name."""
        if not taken.any():
            return self.graph
        triples, literals = ~self._is_edge, ~self._is_value
        triples[self._is_edge], literals[self._is_value] = np.split(~taken, [self._is_edge.sum()])
        entities = self._used.copy()
        entities[linked] = True
        return pruned(self.graph, side, triples=triples, literals=literals, entities=entities)

    @cached_property
    def _used(self) -> Mask:
        """Which entities the graph would have without any of these statements."""
        graph, used = self.graph, np.ones(self.graph.num_entities, bool)
        owners = graph.literals["entity"].to_numpy()
        used[graph.triples[self._is_edge, ::2]] = used[owners[self._is_value]] = False
        used[graph.triples[~self._is_edge, ::2]] = used[owners[~self._is_value]] = True
        return used

    @cached_property
    def _namespace(self) -> str:
        """The longest start, up to a separator, that most of the graph's identifiers share."""
        names = self.graph.entities.filter(self._used & ~matches(self.graph.entities, "^_:"))
        namespace, half = "", len(names) / 2
        while True:
            parts = pc.extract_regex(names, "(?s)^(?P<start>[^/#:]*[/#:]+)(?P<rest>.*)").drop_null()
            counts = pc.value_counts(parts.field("start"))
            most = counts.field("values").filter(pc.greater(counts.field("counts"), half))
            if not len(most):
                return namespace
            namespace += most[0].as_py()
            names = parts.field("rest").filter(pc.equal(parts.field("start"), most[0]))

    def _uses(self, identifiers: pa.Array) -> Mask:
        return np.append(self._used, False)[positions(identifiers, self.graph.entities)]

    def _spells(self, identifiers: pa.Array) -> Mask:
        return mask(pc.starts_with(identifiers, self._namespace))
