"""Generated jobs whose every link is known, to train the general scorer on.

Each family makes a hidden world with groups of near-identical entities, deals them at random to
two sources, and lets each source describe them in its own style. No outside data is used.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np
import pyarrow as pa
from encyclopedia import encyclopedia
from lists import lists
from noise import spread
from ontology import ontology
from papers import papers
from people import people, records
from places import places
from products import products
from world import NAME, SYNONYM, TYPE, Duplicate, Plan, Source

from kgalign import Task
from kgalign.features.descriptions import with_names
from kgalign.graph import (
    SIDES,
    GraphBuilder,
    Indices,
    KnowledgeGraph,
    Side,
    both_ways,
    distinct_links,
    positions,
)
from kgalign.graph.pooling import pool

_GENERATORS: dict[str, Callable[[Random, Plan], list[Source]]] = {
    "products": products,
    "software": partial(products, software=True),
    "people": people,
    "papers": papers,
    "encyclopedia": encyclopedia,
    "ontology": ontology,
    "records": records,
    "lists": lists,
    "places": places,
}
FAMILIES = tuple(_GENERATORS)

_STANDARD = {
    NAME: "http://www.w3.org/2000/01/rdf-schema#label",
    SYNONYM: "http://www.w3.org/2004/02/skos/core#altLabel",
    TYPE: "http://www.w3.org/1999/02/22-rdf-syntax-ns#type",
}


def generate(family: str, seed: int, entities: int, overlap: float) -> Task:
    """A job with no seed links, and with every true link among its test links.

    Args:
        family: One of `FAMILIES`.
        seed: Fixes the world, the columns, the noise, and the other side's size.
        entities: The size of the smaller side, from 20. The other is 1 to 5 times as large.
        overlap: The share of the smaller side that has a partner.
    """
    if family not in FAMILIES:
        raise ValueError(f"There is no family {family!r}. Choose from {', '.join(FAMILIES)}.")
    if entities < 20 or not 0 <= overlap <= 1:
        raise ValueError("A job needs 20 entities or more, and an overlap from 0 to 1.")
    rng = Random(f"{family} {seed}")
    sources = rng.sample(_GENERATORS[family](rng, _plan(rng, entities, overlap)), 2)
    (left, left_keys), (right, right_keys) = map(partial(_graph, rng), sources, SIDES)
    return Task(left, right, test_links=_links(left_keys, right_keys))


def generate_duplicates(
    family: str, seed: int, entities: int, overlap: float
) -> tuple[Task, tuple[bool, bool]]:
    """A pool of up to five sources, or two to align, and which sides have duplicates."""
    rng = Random(f"duplicates {family} {seed}")
    tabular = family != "encyclopedia"
    pooled = rng.random() < 0.65 or not tabular
    count = rng.choice((1, 1, 1, 2, 3, 5) if tabular else (1, 2, 3, 4, 5)) if pooled else 2
    dirty = [tabular and (count == 1 or rng.random() < 0.3) for _ in range(max(count, 2))]
    dirty[rng.randrange(2)] |= not pooled
    repeats = tuple(spread(rng, 0.02, 8 if count == 1 else 3) * own for own in dirty)
    entities = max(20, round(entities / (len(repeats) - 1 + sum(repeats)) ** 0.7))
    plan = replace(_plan(rng, entities, overlap), repeats=repeats)
    sources = _GENERATORS[family](rng, plan)[:count]
    graphs, keys = zip(
        *(_graph(rng, own, SIDES[n % 2]) for n, own in enumerate(sources)), strict=True
    )
    if not pooled:
        return Task(*graphs, test_links=_links(*keys)), (dirty[0], dirty[1])
    whole = pool({str(n): with_names(graph) for n, graph in enumerate(graphs)})
    every = [key for own in keys for key in own]
    return Task(whole, whole, test_links=both_ways(_links(every, every))), (True, True)


def _plan(rng: Random, entities: int, overlap: float) -> Plan:
    ratio = rng.choice((1, spread(rng, 1, 2), spread(rng, 1, 5), spread(rng, 1, 5)))
    return Plan(entities, round(entities * ratio), round(entities * overlap))


def _links(left: list[Hashable], right: list[Hashable]) -> Indices:
    """The pairs of places that hold the same hidden entity."""
    places = defaultdict(list)
    for place, key in enumerate(right):
        places[key].append(place)
    links = [(place, other) for place, key in enumerate(left) for other in places.get(key, ())]
    return distinct_links(np.array(links, np.int64).reshape(-1, 2))


def _graph(rng: Random, source: Source, side: Side) -> tuple[KnowledgeGraph, list[Hashable]]:
    """The source under opaque identifiers, and the hidden entity that each of its own is."""

    def identifiers(letter: str, keys: Iterable[Hashable]) -> dict[Hashable, str]:
        distinct = list(dict.fromkeys(keys))
        rng.shuffle(distinct)
        return {key: f"http://{side}.example/{letter}{n}" for n, key in enumerate(distinct)}

    def columns(rows: list[tuple[str, str, str]]) -> list[pa.Array]:
        return [pa.array([row[place] for row in rows], pa.string()) for place in range(3)]

    facts = [(key, *fact) for key, own in source.facts.items() for fact in own]
    entity = identifiers("e", source.facts)
    term = identifiers("p", (row[1] for row in facts + source.edges)) | _STANDARD
    declared = pa.array(entity.values(), pa.string())
    builder = GraphBuilder(side)
    builder.add_entities(declared)
    builder.add_literals(*columns([(entity[e], term[a], value) for e, a, value in facts]))
    builder.add_edges(*columns([(entity[h], term[r], entity[t]) for h, r, t in source.edges]))
    graph, _ = builder.build()
    graph = replace(graph, naming={term[part]: "part of a name" for part in source.name_parts})
    hidden = [int(key) if isinstance(key, Duplicate) else key for key in entity]
    return graph, [hidden[place] for place in positions(graph.entities, declared)]
