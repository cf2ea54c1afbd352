"""Tasks in terms of their identifiers, for tests of what was read."""

import numpy as np

from kgalign.features.names import entity_names
from kgalign.io import load

OTHER = [("x", "r", "y")]


def load_left(source, **options):
    """A task whose right graph doesn't matter."""
    return load(source, OTHER, **options)


def edges(graph):
    entities, relations = graph.entities.to_pylist(), graph.relations.to_pylist()
    return {(entities[h], relations[r], entities[t]) for h, r, t in graph.triples}


def values(graph, *columns):
    """(entity, attribute, value), and any other columns that are asked for."""
    entities, attributes = graph.entities.to_pylist(), graph.attributes.to_pylist()
    return {
        (entities[row["entity"]], attributes[row["attribute"]], *map(row.get, ("value", *columns)))
        for row in graph.literals.to_pylist()
    }


def names(graph):
    return dict(zip(graph.entities.to_pylist(), entity_names(graph).to_pylist(), strict=True))


def pairs(task, links=None):
    links = task.seed_links if links is None else links
    return {(task.left.entities[a].as_py(), task.right.entities[b].as_py()) for a, b in links}


def set_aside(task):
    return {record.reason: record.count for record in task.summary.set_aside}


def assert_same_task(task, expected):
    for graph, other in ((task.left, expected.left), (task.right, expected.right)):
        for field in ("entities", "relations", "attributes", "literals"):
            assert getattr(graph, field).equals(getattr(other, field)), field
        assert np.array_equal(graph.triples, other.triples)
    assert np.array_equal(task.seed_links, expected.seed_links)
    assert np.array_equal(task.test_links, expected.test_links)
