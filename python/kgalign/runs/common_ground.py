"""The neighbours and values that two entities share, for many pairs at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.graph import SIDES, Indices, KnowledgeGraph, Side, positions
from kgalign.runs.basis import Basis
from kgalign.runs.joins import firsts, joined, lacking, numbered, ordered, paired_off


def shared_neighbours(basis: Basis, pairs: Indices) -> pa.Table:
    """A row for each link that joins a neighbour of one entity to a neighbour of the other.

    The columns are `pair` (a row of `pairs`), `left` and `right` (the neighbours), and each side's
    `relation` and whether it is `inverse`, which is to say from the neighbour to the entity. Each
    pair's rarest neighbours come first, since they say the most.
    """
    result, task = basis.result, basis.task
    if not {"structure", "relations"} & set(result.record["signals"]):
        pairs = pairs[:0]
    linked = pa.table({"left": basis.links[:, 0], "right": basis.links[:, 1]})
    left, right = (
        edges_of(task.left, "left", pairs[:, 0]),
        edges_of(task.right, "right", pairs[:, 1]),
    )

    def across(edges: pa.Table) -> pa.Table:
        return joined(joined(edges, numbered(pairs), "left_entity"), linked, "left")

    # Parallel edges must not multiply: each meets only those that its relation is matched with,
    # and one of them stands in for all where none is matched.
    matched = joined(with_right_relation(basis, across(left)), right, right.column_names)
    plain = joined(
        across(firsts(left, ["left_entity", "left", "left_inverse"])),
        firsts(right, ["right_entity", "right", "right_inverse"]),
        ["right_entity", "right"],
    )
    plain = plain.append_column(
        "inverse", pc.not_equal(plain["left_inverse"], plain["right_inverse"])
    )
    shared = pa.concat_tables([matched, plain], promote_options="default")
    degree = np.bincount(task.left.triples[:, ::2].ravel(), minlength=task.left.num_entities)
    shared = shared.append_column("degree", pa.array(degree[shared["left"].to_numpy()]))
    order = ["pair", "degree", "left", "-weight", "inverse", "left_relation", "right_relation"]
    shared = firsts(ordered(shared, [*order, "left_inverse", "right"]), ["pair", "left"])
    return shared.drop_columns(["left_entity", "right_entity", "inverse", "weight", "degree"])


def different_neighbours(basis: Basis, pairs: Indices, shared: pa.Table) -> pa.Table:
    """Two neighbours under matched relations, where the pair shares none under either relation.

    The columns are those of `shared`, which is what `shared_neighbours` gave for the same pairs.
    """
    left, right = (
        firsts(
            edges_of(getattr(basis.task, side), side, ends),
            [f"{side}_entity", f"{side}_relation", f"{side}_inverse"],
        )
        for side, ends in zip(SIDES, pairs.T, strict=True)
    )
    rows = with_right_relation(basis, joined(left, numbered(pairs), "left_entity"))
    rows = joined(rows, right, ["right_entity", "right_relation", "right_inverse"])
    for side in SIDES:
        for keys in (["pair", side], ["pair", f"{side}_relation", f"{side}_inverse"]):
            rows = lacking(rows, shared, keys)
    rows = ordered(rows, ["pair", "-weight", *shared.drop_columns("pair").column_names])
    return paired_off(rows, "left", "right").select(shared.column_names)


def compared_values(basis: Basis, pairs: Indices) -> pa.Table:
    """The values that a pair shares, rarest first, then those of matched attributes that differ.

    The columns are `pair`, `same`, `left_row` and `right_row` in the graphs' literals, and for
    values that differ the `weight` of their attributes' match.
    """
    if "values" not in basis.result.record["signals"]:
        pairs = pairs[:0]
    left, right = values_of(basis, "left", pairs[:, 0]), values_of(basis, "right", pairs[:, 1])

    # Each side keeps one row for each join key, so that many-valued attributes don't multiply.
    equal = joined(firsts(left, ["left_entity", "text"]), numbered(pairs), "left_entity")
    equal = joined(equal, firsts(right, ["right_entity", "text"]), ["right_entity", "text"])

    left, right = (
        firsts(values.drop_columns("text"), [f"{side}_entity", f"{side}_attribute"])
        for side, values in zip(SIDES, (left, right), strict=True)
    )
    matched = matched_of(basis, "attribute")
    unequal = joined(joined(left, numbered(pairs), "left_entity"), matched, "left_attribute")
    unequal = joined(unequal, right, ["right_entity", "right_attribute"])
    for side in SIDES:
        unequal = lacking(unequal, equal, ["pair", f"{side}_attribute"])

    columns = ["pair", "left_row", "right_row", "left_frequency", "weight"]
    equal = equal.append_column("weight", pa.nulls(len(equal), pa.float64()))
    both = pa.concat_tables(
        rows.select(columns).append_column("same", pa.repeat(same, len(rows)))
        for rows, same in ((equal, True), (unequal, False))
    )
    order = ["pair", "-same", "left_frequency", "left_row", "right_row"]
    return ordered(both, order).drop_columns("left_frequency")


def edges_of(graph: KnowledgeGraph, side: Side, entities: Indices) -> pa.Table:
    """The edges that touch these entities, each from both of its ends. Loops are left out."""
    ends = graph.triples[:, ::2]
    wanted = np.isin(ends, entities).any(axis=1) & (ends[:, 0] != ends[:, 1])
    heads, relations, tails = graph.triples[wanted].T
    return pa.table(
        {
            f"{side}_entity": np.concatenate([heads, tails]),
            side: np.concatenate([tails, heads]),
            f"{side}_relation": np.tile(relations, 2),
            f"{side}_inverse": np.repeat([False, True], len(heads)),
        }
    )


def values_of(basis: Basis, side: Side, entities: Indices) -> pa.Table:
    """These entities' rows of `Basis.values`."""
    values = basis.values[side]
    return values.filter(np.isin(values[f"{side}_entity"].to_numpy(), entities))


def matched_of(basis: Basis, kind: str) -> pa.Table:
    """The run's matched relations or attributes, as indices."""
    result = basis.result
    if result.correspondences is None:
        columns = {f"{side}_{kind}": pa.int64() for side in SIDES}
        return pa.schema(columns | {"inverse": pa.bool_(), "weight": pa.float64()}).empty_table()
    rows = result.correspondences.filter(pc.equal(result.correspondences["kind"], kind))
    matched = rows.select(["inverse", "weight"])
    for side, graph in zip(SIDES, (basis.task.left, basis.task.right), strict=True):
        indices = positions(rows[side], getattr(graph, f"{kind}s"))
        matched = matched.append_column(f"{side}_{kind}", pa.array(indices))
    return matched


def with_right_relation(basis: Basis, edges: pa.Table) -> pa.Table:
    """Each left edge with each relation and direction that its own are matched with."""
    edges = joined(edges, matched_of(basis, "relation"), "left_relation")
    turned = pc.not_equal(edges["left_inverse"], edges["inverse"])
    return edges.append_column("right_inverse", turned)
