"""The neighbours and values that two entities share, for many pairs at once."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.features.reading import read_values
from kgalign.graph import SIDES, Indices, KnowledgeGraph, Side, positions
from kgalign.runs.basis import Basis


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
    left, right = _edges(task.left, "left", pairs[:, 0]), _edges(task.right, "right", pairs[:, 1])

    def across(edges: pa.Table) -> pa.Table:
        return _join(_join(edges, _numbered(pairs), "left_entity"), linked, "left")

    # Parallel edges must not multiply: each meets only those that its relation is matched with,
    # and one of them stands in for all where none is matched.
    matched = _join(across(left), _matched(basis, "relation"), "left_relation")
    turned = pc.not_equal(matched["left_inverse"], matched["inverse"])
    matched = _join(matched.append_column("right_inverse", turned), right, right.column_names)
    plain = _join(
        across(_first(left, ["left_entity", "left", "left_inverse"])),
        _first(right, ["right_entity", "right", "right_inverse"]),
        ["right_entity", "right"],
    )
    plain = plain.append_column(
        "inverse", pc.not_equal(plain["left_inverse"], plain["right_inverse"])
    )
    shared = pa.concat_tables([matched, plain], promote_options="default")
    degree = np.bincount(task.left.triples[:, ::2].ravel(), minlength=task.left.num_entities)
    shared = shared.append_column("degree", pa.array(degree[shared["left"].to_numpy()]))
    order = ["pair", "degree", "left", "-weight", "inverse", "left_relation", "right_relation"]
    shared = _first(_sorted(shared, [*order, "left_inverse", "right"]), ["pair", "left"])
    return shared.drop_columns(["left_entity", "right_entity", "inverse", "weight", "degree"])


def compared_values(basis: Basis, pairs: Indices) -> pa.Table:
    """The values that a pair shares, rarest first, then those of matched attributes that differ.

    The columns are `pair`, `same`, and `left_row` and `right_row` in the graphs' literals.
    """
    result = basis.result
    if "values" not in result.record["signals"]:
        pairs = pairs[:0]
    names = "names" not in result.record["config"]["without"]
    left = _values(basis.task.left, "left", pairs[:, 0], names)
    right = _values(basis.task.right, "right", pairs[:, 1], names)

    # Each side keeps one row for each join key, so that many-valued attributes don't multiply.
    equal = _join(_first(left, ["left_entity", "text"]), _numbered(pairs), "left_entity")
    equal = _join(equal, _first(right, ["right_entity", "text"]), ["right_entity", "text"])

    left, right = (
        _first(values.drop_columns("text"), [f"{side}_entity", f"{side}_attribute"])
        for side, values in zip(SIDES, (left, right), strict=True)
    )
    matched = _matched(basis, "attribute").select(["left_attribute", "right_attribute"])
    unequal = _join(_join(left, _numbered(pairs), "left_entity"), matched, "left_attribute")
    unequal = _join(unequal, right, ["right_entity", "right_attribute"])
    for side in SIDES:
        keys = ["pair", f"{side}_attribute"]
        unequal = unequal.join(equal.select(keys), keys, join_type="left anti")

    columns = ["pair", "left_row", "right_row", "left_frequency"]
    both = pa.concat_tables(
        rows.select(columns).append_column("same", pa.repeat(same, len(rows)))
        for rows, same in ((equal, True), (unequal, False))
    )
    order = ["pair", "-same", "left_frequency", "left_row", "right_row"]
    return _sorted(both, order).drop_columns("left_frequency")


def _numbered(pairs: Indices) -> pa.Table:
    return pa.table(
        {"pair": np.arange(len(pairs)), "left_entity": pairs[:, 0], "right_entity": pairs[:, 1]}
    )


def _edges(graph: KnowledgeGraph, side: Side, entities: Indices) -> pa.Table:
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


def _values(graph: KnowledgeGraph, side: Side, entities: Indices, names: bool) -> pa.Table:
    """These entities' values. How a value reads depends on all of its attribute's values."""
    attribute = graph.literals["attribute"].to_numpy()
    wanted = attribute[np.isin(graph.literals["entity"].to_numpy(), entities)]
    rows = np.flatnonzero(np.isin(attribute, wanted))
    values = read_values(replace(graph, literals=graph.literals.take(rows)), names)
    codes = values.text.dictionary_encode().indices.to_numpy()
    columns = {
        f"{side}_entity": values.entity,
        f"{side}_attribute": values.attribute,
        f"{side}_row": rows[values.rows],
        f"{side}_frequency": np.bincount(codes)[codes],
        "text": values.text,
    }
    return pa.table(columns).filter(np.isin(values.entity, entities))


def _matched(basis: Basis, kind: str) -> pa.Table:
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


def _join(table: pa.Table, other: pa.Table, keys: str | list[str]) -> pa.Table:
    return table.join(other, keys, join_type="inner")


def _sorted(table: pa.Table, keys: list[str]) -> pa.Table:
    """Sort by the keys, downwards by those that start with a minus."""
    return table.sort_by(
        [(key.lstrip("-"), "descending" if key[0] == "-" else "ascending") for key in keys]
    )


def _first(table: pa.Table, keys: list[str]) -> pa.Table:
    """The first row for each value of the keys, in the table's order."""
    numbered = table.select(keys).append_column("row", pa.array(np.arange(len(table))))
    rows = numbered.group_by(keys).aggregate([("row", "min")])["row_min"]
    return table.take(np.sort(rows.to_numpy()))
