"""Why an entity got the link that it got."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.decide.clusters import components
from kgalign.errors import InputError
from kgalign.graph import SIDES, Indices, KnowledgeGraph, Side, Task, among, both_ways, positions
from kgalign.runs.basis import Basis
from kgalign.runs.common_ground import compared_values, shared_neighbours
from kgalign.runs.result import Result
from kgalign.runs.tables import lookup, names_of

Status = Literal["linked", "unsure", "candidate", "given", "accepted", "rejected"]

_SUGGESTIONS = 5


@dataclass(frozen=True)
class Entity:
    """An identifier, and a readable name if there is one."""

    identifier: str
    name: str | None


@dataclass(frozen=True)
class Edge:
    """An edge of an entity. It is `inverse` if it comes from the neighbour."""

    relation: str
    inverse: bool
    neighbour: Entity


@dataclass(frozen=True)
class Value:
    """An attribute's value, as the input spelt it."""

    attribute: str
    text: str


@dataclass(frozen=True)
class Candidate:
    """A possible partner. Each tuple of evidence holds the left side, then the right."""

    partner: Entity
    status: Status
    """"linked" is in the alignment, and "unsure" would be but for the minimum confidence."""
    score: float | None
    confidence: float | None
    taken_by: Entity | None
    """The other entity that this partner is linked to, if any."""
    contributions: dict[str, float]
    shared_neighbours: list[tuple[Edge, Edge]]
    same_values: list[tuple[Value, Value]]
    different_values: list[tuple[Value, Value]]
    names: tuple[str, str] | None
    """The closest two of their names, which are the ones that were compared."""
    kilometres: float | None
    """How far apart their positions are."""


@dataclass(frozen=True)
class Explanation:
    """An entity's link, then its other candidates, best first."""

    side: Side
    entity: Entity
    candidates: list[Candidate]
    source: str | None = None
    """In a run of `resolve`, which has no sides."""
    cluster: list[Entity] = field(default_factory=list)
    """There, the other members of its cluster."""


def explain(result: Result, entity: str, count: int) -> list[Explanation]:
    """Explain the entity with this identifier, or failing that the one with this name."""
    if count < 1:
        raise InputError(f"The number of candidates must be at least 1, not {count}.")
    basis = Basis(result)
    return [_explain(basis, column, index, count) for column, index in _find(result.task, entity)]


def _find(task: Task, text: str) -> list[tuple[int, int]]:
    """The side (0 or 1) and the index of each entity that `text` stands for."""
    graphs = (task.left,) if task.pooled else (task.left, task.right)
    for spelling in (text, text.strip().removeprefix("<").removesuffix(">")):
        found = [_where(pc.equal(graph.entities, spelling)) for graph in graphs]
        if task.pooled and not len(found[0]):
            found = [_where(pc.equal(task.left.qualified, spelling))]
        if any(map(len, found)):
            return [(column, index) for column, rows in enumerate(found) for index in rows.tolist()]

    folded = pc.utf8_lower(text)
    named = [_where(pc.equal(pc.utf8_lower(names_of(graph)), folded)) for graph in graphs]
    if max(map(len, named)) == 1:
        return [(column, int(rows[0])) for column, rows in enumerate(named) if len(rows)]

    similar: list[str] = []
    for graph, rows in zip(graphs, named, strict=True):
        if not any(map(len, named)):
            searched = pc.binary_join_element_wise(
                graph.entities, names_of(graph).fill_null(""), "\n"
            )
            rows = _where(pc.match_substring(searched, text, ignore_case=True))
        similar += sorted(graph.identifiers.take(rows).to_pylist(), key=len)[:_SUGGESTIONS]
    nowhere = "is in no source" if task.pooled else "is in neither graph"
    problem = "names several entities" if any(map(len, named)) else nowhere
    if similar:
        listed = "".join(f"\n  {identifier!r}" for identifier in similar)
        raise InputError(f"{text!r} {problem}. Did you mean one of these?{listed}")
    left, right = graphs[0].identifiers[0].as_py(), graphs[-1].identifiers[-task.pooled].as_py()
    raise InputError(f"{text!r} {problem}. Their identifiers look like {left!r} and {right!r}.")


def _where(mask: pa.BooleanArray) -> Indices:
    return np.flatnonzero(mask.fill_null(False))


def _explain(basis: Basis, column: int, index: int, count: int) -> Explanation:
    result = basis.result
    task, candidates, proposals = basis.task, result.candidates, result.proposals
    graph, other = (task.left, task.right)[:: -1 if column else 1]

    if task.pooled:
        proposals = proposals.take(np.flatnonzero((proposals.pairs == index).any(axis=1)))
        proposals = replace(proposals, pairs=_turned_to(index, proposals.pairs))

    def own(pairs: Indices) -> Indices:
        return pairs[pairs[:, column] == index]

    links, linked = result.links(with_seeds=True).pairs, result.found()
    rivals, mates = links[links[:, column] != index], np.empty(0, np.int64)
    if task.pooled:
        cluster = components(links, graph.num_entities)
        mates = np.setdiff1d(np.flatnonzero(cluster == cluster[index]), index)
        linked, rivals = np.column_stack([np.full(len(mates), index), mates]), both_ways(links)
        rivals = rivals[cluster[rivals[:, 0]] != cluster[index]]

    rows = np.flatnonzero(candidates.pairs[:, column] == index)
    ranked = candidates.pairs[rows[np.argsort(-candidates.score[rows], kind="stable")]]
    first = np.concatenate([own(task.known_links), own(proposals.pairs)])
    pairs = np.concatenate([first, ranked[~among(ranked, first)]])[:count]
    pairs = np.concatenate([pairs, own(task.rejected_links)])

    statuses: dict[Status, Indices] = {
        "rejected": task.rejected_links,
        "accepted": task.accepted_links,
        "given": task.known_links,
        "linked": linked,
        "unsure": proposals.pairs,
    }
    rival_rows = positions(pa.array(pairs[:, 1 - column]), pa.array(rivals[:, 1 - column]))
    neighbours, values = shared_neighbours(basis, pairs), compared_values(basis, pairs)
    names, apart = basis.names(pairs), basis.kilometres(pairs)

    explained = []
    found = zip(lookup(pairs, candidates.pairs[rows]), lookup(pairs, proposals.pairs), strict=True)
    for number, (listed, proposed) in enumerate(found):
        pair, rival = pairs[number : number + 1], rival_rows[number]
        parts = candidates.contributions if listed >= 0 else {}
        confidence = proposals.confidence if proposed >= 0 else None
        mine = pc.field("pair") == number
        compared = values.filter(mine).to_pylist()
        explained.append(
            Candidate(
                partner=_entity(other, pair[0, 1 - column]),
                status=next((s for s in statuses if among(pair, own(statuses[s]))[0]), "candidate"),
                score=float(candidates.score[rows[listed]]) if listed >= 0 else None,
                confidence=None if confidence is None else float(confidence[proposed]),
                taken_by=_entity(graph, rivals[rival, column]) if rival >= 0 else None,
                contributions={name: float(part[rows[listed]]) for name, part in parts.items()},
                shared_neighbours=[
                    (_edge(task.left, "left", row), _edge(task.right, "right", row))
                    for row in neighbours.filter(mine).to_pylist()
                ],
                same_values=[_value_pair(task, row) for row in compared if row["same"]],
                different_values=[_value_pair(task, row) for row in compared if not row["same"]],
                names=names[number],
                kilometres=None if np.isnan(apart[number]) else float(apart[number]),
            )
        )
    source = graph.sources.names[graph.sources.of_entity[index]] if graph.sources else None
    members = [_entity(graph, mate) for mate in mates.tolist()]
    return Explanation(SIDES[column], _entity(graph, index), explained, source, members)


def _turned_to(entity: int, pairs: Indices) -> Indices:
    """A pool's pairs, with this entity first in each."""
    return np.where(pairs[:, :1] == entity, pairs, pairs[:, ::-1])


def _entity(graph: KnowledgeGraph, index: int) -> Entity:
    return Entity(graph.identifiers[index].as_py(), names_of(graph)[index].as_py())


def _edge(graph: KnowledgeGraph, side: Side, row: dict[str, Any]) -> Edge:
    relation = graph.relations[row[f"{side}_relation"]].as_py()
    return Edge(relation, row[f"{side}_inverse"], _entity(graph, row[side]))


def _value_pair(task: Task, row: dict[str, Any]) -> tuple[Value, Value]:
    return _value(task.left, row["left_row"]), _value(task.right, row["right_row"])


def _value(graph: KnowledgeGraph, row: int) -> Value:
    attribute = graph.attributes[graph.literals["attribute"][row].as_py()]
    return Value(attribute.as_py(), graph.literals["value"][row].as_py())
