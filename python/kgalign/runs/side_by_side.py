"""Two entities' values and neighbours side by side, for many pairs at once.

Each table has the columns `pair`, `verdict`, and each side's `_label` and `_text`, which are null
where a row has only the other side. The rows are sorted by pair, and then by verdict.
"""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.graph import SIDES, Indices, KnowledgeGraph, Side
from kgalign.runs.basis import Basis
from kgalign.runs.common_ground import (
    compared_values,
    different_neighbours,
    edges_of,
    shared_neighbours,
)
from kgalign.runs.joins import firsts, joined, lacking, numbered, ordered, paired_off
from kgalign.runs.tables import names_of, places

Counted = tuple[pa.Table, Indices]
"""The first rows of each pair and verdict, and [pairs, verdicts]: how many there are in all."""


class Verdict(IntEnum):
    SAME = 0
    DIFFERENT = 1
    LEFT_ONLY = 2
    RIGHT_ONLY = 3


def values_side_by_side(basis: Basis, pairs: Indices, most: int) -> Counted:
    """The values that agree, those that don't, and the rest: up to `most` of each."""
    compared = compared_values(basis, pairs)
    same, different = (compared.filter(pc.field("same") == same) for same in (True, False))
    different = ordered(different, ["pair", "-weight", "left_row", "right_row"])
    parts = [same, paired_off(different, "left_row", "right_row")]
    compared = pa.concat_tables(parts)
    for side, ends in zip(SIDES, pairs.T, strict=True):
        literals = getattr(basis.task, side).literals
        entity = literals["entity"].to_numpy()
        rows = np.flatnonzero(np.isin(entity, ends) & np.asarray(literals["value"].is_valid()))
        own = pa.table({f"{side}_entity": entity[rows], f"{side}_row": rows})
        own = joined(own, numbered(pairs), f"{side}_entity")
        keys = ["pair", f"{side}_row"]
        parts.append(ordered(lacking(own, compared, keys), keys))

    table, counts = _first_of_each(parts, len(pairs), most)
    spelt = table.select(["pair", "verdict"])
    for side in SIDES:
        graph = getattr(basis.task, side)
        literals = graph.literals.take(table[f"{side}_row"])
        spelt = spelt.append_column(f"{side}_label", graph.attributes.take(literals["attribute"]))
        spelt = spelt.append_column(f"{side}_text", literals["value"])
    return spelt, counts


def neighbours_side_by_side(basis: Basis, pairs: Indices, most: int) -> Counted:
    """The same for neighbours, which agree if they are linked. A label ends in an arrow."""
    shared = shared_neighbours(basis, pairs)
    parts = [shared, different_neighbours(basis, pairs, shared)]
    compared = pa.concat_tables(parts)
    for side, ends in zip(SIDES, pairs.T, strict=True):
        own = firsts(edges_of(getattr(basis.task, side), side, ends), [f"{side}_entity", side])
        own = lacking(joined(own, numbered(pairs), f"{side}_entity"), compared, ["pair", side])
        parts.append(ordered(own, ["pair", f"{side}_inverse", f"{side}_relation", side]))

    table, counts = _first_of_each(parts, len(pairs), most)
    spelt = table.select(["pair", "verdict"])
    for side in SIDES:
        graph = getattr(basis.task, side)
        spelt = spelt.append_column(f"{side}_label", _arrows(graph, side, table))
        spelt = spelt.append_column(f"{side}_text", called(graph, table[side]))
    return spelt, counts


def called(graph: KnowledgeGraph, entities: pa.ChunkedArray | Indices) -> pa.Array:
    """Each entity's name, or its identifier if it has none."""
    return pc.coalesce(names_of(graph).take(entities), graph.identifiers.take(entities))


def _arrows(graph: KnowledgeGraph, side: Side, edges: pa.Table) -> pa.Array:
    arrow = pc.if_else(edges[f"{side}_inverse"], "←", "→")
    return pc.binary_join_element_wise(graph.relations.take(edges[f"{side}_relation"]), arrow, " ")


def _first_of_each(parts: list[pa.Table], pairs: int, most: int) -> Counted:
    """There is a part for each verdict, sorted by pair."""
    kept, counts = [], []
    for verdict, part in zip(Verdict, parts, strict=True):
        pair = part["pair"].to_numpy()
        counts.append(np.bincount(pair, minlength=pairs))
        part = part.filter(places(pair) < most)
        kept.append(part.append_column("verdict", pa.repeat(int(verdict), len(part))))
    table = pa.concat_tables(kept, promote_options="default")
    return table.sort_by("pair"), np.column_stack(counts)
