"""From any number of sources to one task, in which any two entities may be the same."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kgalign.decide.clusters import components
from kgalign.errors import InputError
from kgalign.features.descriptions import with_names
from kgalign.graph import SIDES, KnowledgeGraph, Task, distinct_links
from kgalign.graph.pooling import pool
from kgalign.io.files import as_path
from kgalign.io.graphs import read_graph
from kgalign.io.links.pools import read_pool_links
from kgalign.io.links.review import apply_pool_reviews, listed_reviews
from kgalign.io.links.stated import stated_in_pool
from kgalign.io.log import Log
from kgalign.io.schema_file import read_choices
from kgalign.io.tables import SourceLike

SourcesLike = Sequence[SourceLike] | Mapping[str, SourceLike]


def load_pool(
    sources: SourcesLike,
    links: SourceLike | None = None,
    review: SourceLike | None = None,
    schemas: Mapping[str, Any] | None = None,
) -> Task:
    """Read the sources, and the links that are known among their entities."""
    log = Log()
    whole = pool(read_sources(sources, schemas or {}, log))
    same, different = stated_in_pool(whole, log)
    if links is not None:
        given, denied = read_pool_links(links, whole, log)
        same = distinct_links(same, given, without=denied)
        different = distinct_links(distinct_links(different, without=given), denied)
    task = Task(whole, whole, same, rejected_links=different)
    return reviewed(task, review, log)


def reviewed(task: Task, review: SourceLike | None, log: Log) -> Task:
    """The pool's task with these reviews, if its links then agree with each other."""
    task = apply_pool_reviews(task, listed_reviews(review), log)
    cluster = components(task.known_links, task.sizes[0])[task.rejected_links]
    if len(disputed := np.flatnonzero(cluster[:, 0] == cluster[:, 1])):
        one, other = task.left.identifiers.take(task.rejected_links[disputed[0]]).to_pylist()
        raise InputError(
            f"{one!r} and {other!r} are said to be different, but a chain of known links joins "
            "them. Take out the wrong one of those links, or reject it in a review."
        )
    return replace(task, summary=log.summary())


def read_sources(
    sources: SourcesLike, schemas: Mapping[str, Any], log: Log
) -> dict[str, KnowledgeGraph]:
    """Each source's graph, with its entities' names."""
    called = _called(sources)
    for name in schemas.keys() - called.keys():
        raise InputError(
            f"There is a schema for {name!r}, but the sources are {', '.join(called)}."
        )
    graphs = {}
    for number, (name, source) in enumerate(called.items()):
        choices = read_choices(schemas.get(name), f"the schema of {name}")
        graph = read_graph(source, None, choices, SIDES[number % 2], log, option="--schema")
        graphs[name] = with_names(graph)
    return graphs


def _called(sources: SourcesLike) -> Mapping[str, SourceLike]:
    """A file goes by its path as it was spelt, and a table by its place, from 1."""
    if not isinstance(sources, Mapping | list | tuple) or not sources:
        raise InputError("Give a list of one or more sources, or a dict of them by name.")
    if isinstance(sources, Mapping):
        return {str(name): source for name, source in sources.items()}
    called = {}
    for place, source in enumerate(sources, 1):
        if (name := str(source if as_path(source) else place)) in called:
            raise InputError(f"{name} is given twice. Once is enough to find its duplicates.")
        called[name] = source
    return called
