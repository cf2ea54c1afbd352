"""Generated jobs whose every link is known, to train the general scorer on.

Each family makes a hidden world with groups of near-identical entities, deals them at random to
two sources, and lets each source describe them in its own style. No outside data is used.
"""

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
from world import NAME, SYNONYM, TYPE, Plan, Source

from kgalign import Task
from kgalign.graph import SIDES, GraphBuilder, KnowledgeGraph, Side, distinct_links, positions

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
    ratio = rng.choice((1, spread(rng, 1, 2), spread(rng, 1, 5), spread(rng, 1, 5)))
    plan = Plan(entities, round(entities * ratio), round(entities * overlap))
    sources = rng.sample(_GENERATORS[family](rng, plan), 2)
    (left, left_index), (right, right_index) = map(partial(_graph, rng), sources, SIDES)
    links = [(index, right_index[key]) for key, index in left_index.items() if key in right_index]
    return Task(left, right, test_links=distinct_links(np.array(links, np.int64).reshape(-1, 2)))


def _graph(rng: Random, source: Source, side: Side) -> tuple[KnowledgeGraph, dict[Hashable, int]]:
    """The source under opaque identifiers, and each hidden entity's index in it."""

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
    return graph, dict(zip(entity, positions(declared, graph.entities).tolist(), strict=True))
