"""One knowledge graph, as arrays of indices beside the identifiers that they stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.errors import InputError

type Indices = NDArray[np.int64]
type Floats = NDArray[np.floating]
type Side = Literal["left", "right"]
type Naming = Literal["name", "part of a name", "value"]
NAMINGS = get_args(Naming.__value__)
SIDES: tuple[Side, Side] = ("left", "right")
SIGNALS = ("structure", "relations", "attributes", "values", "names", "images")
"""What an alignment can draw on; any of them can be left out."""


def check_indices(name: str, rows: Indices, sizes: tuple[int, ...]) -> None:
    """Raise unless `rows` is int64 [n, len(sizes)] and each column lies in [0, its size)."""
    if not isinstance(rows, np.ndarray) or rows.dtype != np.int64:
        found = getattr(rows, "dtype", type(rows).__name__)
        raise InputError(f"{name} must be a numpy array of int64, not {found}.")
    if rows.shape[1:] != (len(sizes),):
        raise InputError(f"{name} must have shape [n, {len(sizes)}], not {list(rows.shape)}.")
    for place, size in enumerate(sizes):
        _check_column(name, place, rows[:, place], size)


def _check_column(name: str, place: int, column: Indices, size: int) -> None:
    # Seen as unsigned, a negative index is huge, so one comparison checks both ends.
    if len(column) and column.view(np.uint64).max() >= size:
        row = np.argmax(column.view(np.uint64) >= size)
        raise InputError(f"{name}[{row}, {place}] is {column[row]}, out of range for {size} items.")


@dataclass(frozen=True, eq=False)
class Images:
    """Image vectors of the entities that have one."""

    rows: Indices
    """[k] distinct entities, ascending."""
    vectors: NDArray[np.float32]
    """[k, d]"""


@dataclass(frozen=True)
class Sources:
    """The sources that were pooled in a graph. Their entities follow each other in this order."""

    names: tuple[str, ...]
    sizes: tuple[int, ...]

    @cached_property
    def of_entity(self) -> Indices:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeGraph:
    """Entities, the relations between them, and their attributes.

    Indices are local to the graph. `GraphBuilder` numbers things in an order that depends only on
    the set of identifiers, and not on the format or the order of the rows.
    """

    entities: pa.StringArray
    relations: pa.StringArray
    attributes: pa.StringArray
    triples: Indices
    """[T, 3] as (head, relation, tail), distinct and sorted."""
    literals: pa.Table
    """Distinct rows, sorted: `entity` and `attribute` (int64), `value` (bare text, or null where
    only the attribute's presence is known), `datatype` (an IRI or null), `language` (or null)."""
    names: pa.StringArray | None = None
    """A row an entity, or null: from a names file, until `features.names.named` fills it in."""
    images: Images | None = None
    naming: Mapping[str, Naming] = field(default_factory=dict)
    """What a schema says of attributes. Parts are joined in this order. Any other attribute is a
    name if it is called so."""
    tables: Mapping[str, str] = field(default_factory=dict)
    """For each table of a folder that has one, the prefix of its rows' identifiers."""
    schemas: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """How each table of entities was read, as plain data, for further rows to be read alike."""
    sources: Sources | None = None
    """If it is a pool of sources to resolve. Two of them may spell an identifier alike."""

    def __post_init__(self) -> None:
        count = self.num_entities
        check_indices("triples", self.triples, (count, self.num_relations, count))
        for place, (name, size) in enumerate(
            {"entity": count, "attribute": len(self.attributes)}.items()
        ):
            if self.literals[name].type != pa.int64():
                raise InputError(
                    f"literals[{name!r}] must be int64, not {self.literals[name].type}."
                )
            _check_column("literals", place, self.literals[name].to_numpy(), size)
        if self.names is not None and len(self.names) != count:
            raise InputError(f"There are {len(self.names)} names for {count} entities.")
        if self.images is not None:
            rows, vectors = self.images.rows, self.images.vectors
            check_indices("images.rows", rows.reshape(-1, 1), (count,))
            if vectors.dtype != np.float32 or vectors.ndim != 2 or len(vectors) != len(rows):
                raise InputError(
                    f"images.vectors must be float32 [{len(rows)}, d], "
                    f"not {vectors.dtype} {list(vectors.shape)}."
                )

    @cached_property
    def identifiers(self) -> pa.StringArray:
        """What users call the entities. In a pool of several sources, an IRI that only one has
        stands as it is, and any other is `qualified`.
        """
        if self.sources is None or len(self.sources.names) == 1:
            return self.entities
        is_iri = np.asarray(pc.match_substring(self.entities, "://"))
        return pc.if_else(is_iri & ~self.clashing, self.entities, self.qualified)

    @cached_property
    def qualified(self) -> pa.StringArray:
        """Each of a pool's entities as `source:entity`, and any other graph's as it is."""
        if self.sources is None:
            return self.entities
        source = pa.array(self.sources.names).take(self.sources.of_entity)
        return pc.binary_join_element_wise(source, self.entities, ":")

    @cached_property
    def clashing(self) -> NDArray[np.bool_]:
        """Which of a pool's entities are spelt like one of another source."""
        code = self.entities.dictionary_encode().indices.to_numpy()
        return np.bincount(code)[code] > 1

    @property
    def num_entities(self) -> int:
        return len(self.entities)

    @property
    def num_relations(self) -> int:
        return len(self.relations)

    @property
    def num_attributes(self) -> int:
        return len(self.attributes)

    def directed_edges(self) -> Indices:
        """Each triple from both its ends. Relation r read backwards is `r + num_relations`."""
        backwards = self.triples[:, ::-1] + np.array([0, self.num_relations, 0])
        return np.concatenate([self.triples, backwards])

    def has(self, signal: str) -> bool:
        """Whether the graph has any of one of the `SIGNALS`."""
        return {
            "structure": len(self.triples) > 0,
            "relations": len(self.triples) > 0,
            "attributes": len(self.literals) > 0,
            "values": self.literals["value"].null_count < len(self.literals),
            "names": self.names is not None and self.names.null_count < self.num_entities,
            "images": self.images is not None and len(self.images.rows) > 0,
        }[signal]

    def describe(self) -> str:
        return (
            f"{self.num_entities:,} entities, {len(self.triples):,} triples, "
            f"{len(self.literals):,} attribute triples"
        )

    def __repr__(self) -> str:
        return f"KnowledgeGraph({self.describe()})"


def positions(identifiers: pa.Array | pa.ChunkedArray, known: pa.Array) -> Indices:
    """The index of each identifier in `known`, or -1."""
    found = pc.index_in(identifiers, value_set=known, skip_nulls=True)
    return found.fill_null(-1).to_numpy().astype(np.int64)
