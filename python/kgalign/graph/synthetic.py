"""Generated pairs of graphs: two partial, noisy views of one hidden graph."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.errors import InputError
from kgalign.graph.builder import GraphBuilder
from kgalign.graph.knowledge_graph import (
    SIDES,
    Images,
    Indices,
    KnowledgeGraph,
    Side,
    positions,
)
from kgalign.graph.links import distinct_links
from kgalign.graph.task import Task

_LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
_XSD = "http://www.w3.org/2001/XMLSchema#"
_SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvz" for vowel in "aeiou"]
_KINDS = 4
_ATTRIBUTES = {
    "left": ("founded", "size", "code"),
    "right": ("since", "extent", "reference"),
}
_VALUE_COVERAGE = 0.5
_NAME_COVERAGE = 0.8
_SYLLABLE_ERRORS = 0.15


@dataclass(frozen=True)
class _World:
    """The hidden graph."""

    triples: Indices
    days: Indices
    sizes: NDArray[np.float64]
    codes: Indices
    syllables: Indices
    looks: NDArray[np.float32]


def synthetic_pair(
    entities: int = 1000,
    *,
    triples_per_entity: float = 5.0,
    relations: int = 24,
    edge_coverage: float = 0.8,
    unmatched: float = 0.0,
    values: bool = True,
    names: bool = True,
    image_dim: int = 0,
    image_noise: float = 1.0,
    image_coverage: float = 1.0,
    seed_ratio: float = 0.3,
    seed: int = 0,
) -> Task:
    """Generate a task whose answer is known. Identifiers are serial numbers that tell nothing.

    Args:
        entities: The size of each graph.
        triples_per_entity: About how many triples each graph has for each entity. Degrees are
            heavy-tailed, and each relation joins one kind of entity to another.
        relations: How many there are. Each side has its own identifiers for them.
        edge_coverage: The chance that a side knows a hidden edge.
        unmatched: The share of each side's entities that have no counterpart.
        values: Give half of the entities each of a date, a noisy number and a code.
        names: Give most entities an `rdfs:label`, with misspellings.
        image_dim: The width of the image vectors, or 0 for none.
        image_noise: The noise in an image vector, relative to its signal.
        image_coverage: The share of the entities that have an image.
        seed_ratio: The share of the links that are seeds. The rest are test links.
        seed: Fixes everything.

    Example:
        >>> synthetic_pair(200, unmatched=0.1).test_links.shape
        (126, 2)
    """
    if min(entities, relations) < 1 or not (0 <= unmatched <= 1 and 0 < edge_coverage <= 1):
        raise InputError(
            "A synthetic pair needs an entity and a relation, "
            "`unmatched` in [0, 1] and `edge_coverage` in (0, 1]."
        )
    rng = np.random.default_rng(seed)
    own = round(entities * unmatched)
    total = entities + own
    edges = round(entities * triples_per_entity / edge_coverage * (total / entities) ** 2)
    world = _World(
        triples=_hidden_triples(rng, total, relations, edges),
        days=rng.integers(-40_000, 18_000, total),
        sizes=rng.lognormal(6, 1.5, total),
        codes=rng.integers(10**5, 10**5 + 4 * total, total),
        syllables=rng.integers(len(_SYLLABLES), size=(total, 5)),
        looks=rng.standard_normal((total, image_dim), np.float32),
    )

    # Hidden entities [0, own) are the left's alone, and the last `own` the right's.
    graphs, linked = [], []
    for side, first in zip(SIDES, (0, own), strict=True):
        members = np.arange(first, first + entities)
        identifiers = _iris(side, "entity/", rng.permutation(total))
        builder = GraphBuilder(side)
        builder.add_entities(identifiers.take(members))
        ends = world.triples[:, ::2] - first
        known = ((ends >= 0) & (ends < entities)).all(axis=1) & (rng.random(edges) < edge_coverage)
        heads, relation, tails = world.triples[known].T
        relation_iris = _iris(side, "relation/r", rng.permutation(relations))
        builder.add_edges(
            identifiers.take(heads),
            relation_iris.take(relation),
            identifiers.take(tails),
        )
        for attribute, text, datatype, coverage in _facts(rng, world, side, values, names):
            owners = members[rng.random(entities) < coverage]
            builder.add_literals(
                identifiers.take(owners),
                pa.repeat(attribute, len(owners)),
                text.take(owners),
                pa.repeat(pa.scalar(datatype, pa.string()), len(owners)),
            )
        graph, _ = builder.build()
        hidden = positions(graph.entities, identifiers)
        if image_dim:
            graph = _with_images(rng, graph, world.looks[hidden], image_noise, image_coverage)
        graphs.append(graph)
        linked.append(np.argsort(hidden)[own - first : entities - first])
    left, right = graphs
    return Task(left, right, distinct_links(np.column_stack(linked))).split(seed_ratio, seed)


def _hidden_triples(rng: np.random.Generator, entities: int, relations: int, edges: int) -> Indices:
    relation = (relations * rng.random(edges) ** 2).astype(np.int64)
    kinds = rng.integers(_KINDS, size=(relations, 2))[relation]
    # Raising a uniform draw to a power makes hubs: a few among the heads, more among the tails.
    within_kind = (entities / _KINDS * rng.random((edges, 2)) ** (1.2, 2.0)).astype(np.int64)
    heads, tails = rng.permutation(entities)[(within_kind * _KINDS + kinds) % entities].T
    return np.column_stack([heads, relation, tails])


def _facts(
    rng: np.random.Generator, world: _World, side: Side, values: bool, names: bool
) -> list[tuple[str, pa.Array, str | None, float]]:
    """Each attribute as one side sees it: its IRI, every entity's value, datatype and coverage."""
    facts: list[tuple[str, pa.Array, str | None, float]] = []
    if values:
        date, size, code = (f"http://{side}.example/{name}" for name in _ATTRIBUTES[side])
        sizes = np.round(world.sizes * rng.normal(1, 0.01, len(world.sizes)), 1)
        facts += [
            (
                date,
                _text(world.days.astype("datetime64[D]")),
                _XSD + "date",
                _VALUE_COVERAGE,
            ),
            (size, _text(sizes), _XSD + "double", _VALUE_COVERAGE),
            (code, _joined("K-", _text(world.codes)), None, _VALUE_COVERAGE),
        ]
    if names:
        shape = world.syllables.shape
        wrong = rng.integers(len(_SYLLABLES), size=shape)
        spelt = np.where(rng.random(shape) < _SYLLABLE_ERRORS, wrong, world.syllables)
        parts = [pa.array(_SYLLABLES).take(column) for column in spelt.T]
        label = pc.utf8_title(_joined(*parts[:2], " ", *parts[2:]))
        facts.append((_LABEL, label, None, _NAME_COVERAGE))
    return facts


def _with_images(
    rng: np.random.Generator,
    graph: KnowledgeGraph,
    looks: NDArray[np.float32],
    noise: float,
    coverage: float,
) -> KnowledgeGraph:
    rows = np.flatnonzero(rng.random(len(looks)) < coverage)
    vectors = looks[rows]
    vectors += noise * rng.standard_normal(vectors.shape, np.float32)
    return replace(graph, images=Images(rows, vectors))


def _iris(side: Side, stem: str, numbers: Indices) -> pa.Array:
    return _joined(f"http://{side}.example/{stem}", _text(numbers))


def _text(array: np.ndarray) -> pa.Array:
    return pa.array(array).cast(pa.string())


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
