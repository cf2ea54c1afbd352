"""Which entities may be linked, when only some classes or tables are wanted."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.errors import InputError
from kgalign.graph.knowledge_graph import SIDES, KnowledgeGraph, positions
from kgalign.graph.ontology import entity_classes
from kgalign.graph.task import Task

_SUBCLASS_OF = r"(rdf-schema#|^rdfs:)subClassOf$|(/prop/direct/|^wdt:|^)P279$"
_NAMESPACE = re.compile(r"[a-z][\w+.-]*:(\S*[/#:])?|\S*#|:|")
_PREFIXED = re.compile(r"([\w.-]*):([^/#:]+)")
_LISTED = 8  # classes in a message: about as many IRIs as fill three lines


def of_types(task: Task, types: Collection[str]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which left and which right entities are of any of the types. With no types, all are.

    A type is a class's IRI, prefixed name or local name, a value of a class column, or the name of
    a table in a folder, in any letter case. It takes in the instances of its subclasses. Each has
    to be in only one of the graphs, and a graph that has no types at all is not restricted.
    """
    if not types:
        return np.ones(task.sizes[0], bool), np.ones(task.sizes[1], bool)
    both = {side: _Types(getattr(task, side)) for side in SIDES}
    for name in types:
        if not any(own.called(name) for own in both.values()):
            known = {local for own in both.values() for local in own.by_local_name}
            close = get_close_matches(_parts(name)[1], known, 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            listed = " ".join(own.describe(side) for side, own in both.items())
            raise InputError(f"The type {name!r} is in neither graph.{hint} {listed}")
    chosen = []
    for side, own in both.items():
        members = own.members(types) if own.sizes else np.ones(own.graph.num_entities, bool)
        if not members.any():
            raise InputError(
                f"No entity of the {side} graph is of the type {' or '.join(map(repr, types))}. "
                f"Add what that graph calls it to --types. {own.describe(side)}"
            )
        chosen.append(members)
    return chosen[0], chosen[1]


class _Types:
    """One graph's classes and tables."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        self.graph = graph
        self._classes = classes = entity_classes(graph)
        self._subclasses = _subclasses(graph)
        self._rows = {
            table: np.asarray(pc.starts_with(graph.entities, prefix), dtype=bool)
            for table, prefix in graph.tables.items()
        }
        counts = np.bincount(classes.members[:, 1], minlength=len(classes.names))
        self.sizes = Counter(dict(zip(classes.names.to_pylist(), counts.tolist(), strict=True)))
        self.sizes.update({table: int(rows.sum()) for table, rows in self._rows.items()})
        self.by_local_name: dict[str, list[str]] = defaultdict(list)
        for name in {*self.sizes, *self._subclasses}:
            self.by_local_name[_parts(name)[1]].append(name)

    def called(self, name: str) -> list[str]:
        """The classes and tables that a user's name stands for."""
        namespace, local = _parts(name)
        alike = self.by_local_name.get(local, [])
        exact = [each for each in alike if _parts(each)[0] == namespace]
        if not namespace:
            return alike
        if exact or not (prefixed := _PREFIXED.fullmatch(namespace + local)):
            return exact
        # A graph does not keep its file's prefixes, but most are a word of their namespace.
        return [each for each in alike if prefixed[1] in _parts(each)[0]] or alike

    def members(self, types: Collection[str]) -> NDArray[np.bool_]:
        wanted = {each for name in types for each in self.called(name)}
        unvisited = list(wanted)
        while unvisited:
            below = self._subclasses.get(unvisited.pop(), set()) - wanted
            wanted |= below
            unvisited += below
        entities, classes = self._classes.members.T
        is_wanted = positions(self._classes.names, pa.array(wanted, pa.string())) >= 0
        members = np.zeros(self.graph.num_entities, bool)
        members[entities[is_wanted[classes]]] = True
        for table in wanted & self._rows.keys():
            members |= self._rows[table]
        return members

    def describe(self, side: str) -> str:
        if not self.sizes:
            return f"The {side} graph has no classes or tables."
        listed = ", ".join(f"{name!r} ({size:,})" for name, size in self.sizes.most_common(_LISTED))
        return f"The {side} graph's commonest types are {listed}."


def _parts(name: str) -> tuple[str, str]:
    """The namespace or prefix, which may be empty, and the local name, both without case."""
    name = name.strip().removeprefix("<").removesuffix(">").casefold()
    local = _NAMESPACE.sub("", name, count=1)
    return name[: len(name) - len(local)], local


def _subclasses(graph: KnowledgeGraph) -> dict[str, set[str]]:
    """The direct subclasses of each class that has any."""
    is_subclass_of = np.asarray(pc.match_substring_regex(graph.relations, _SUBCLASS_OF), dtype=bool)
    edges = graph.triples[is_subclass_of[graph.triples[:, 1]]]
    children, parents = (graph.entities.take(edges[:, end]).to_pylist() for end in (0, 2))
    below = defaultdict(set)
    for child, parent in zip(children, parents, strict=True):
        below[parent].add(child)
    return below
