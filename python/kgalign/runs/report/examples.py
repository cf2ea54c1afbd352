"""An example for each two relations or attributes that were found to correspond."""

from typing import Any

import numpy as np
import pyarrow as pa

from kgalign.graph import SIDES, Indices
from kgalign.runs.basis import Basis
from kgalign.runs.common_ground import edges_of, matched_of, values_of, with_right_relation
from kgalign.runs.joins import firsts, joined, numbered, ordered
from kgalign.runs.report.evidence import IN_BRIEF, shortened
from kgalign.runs.side_by_side import called

_MOST_LINKS = 50_000  # to look among: a match that none of so many shows has hardly any support

_Examples = dict[tuple[str, str, str, bool], list[tuple[str, str]]]


def with_examples(basis: Basis) -> list[dict[str, Any]]:
    """The run's correspondences, each with an `example`, if one is found.

    It is a fact for each side, as its subject and its object, of two entities that are linked.
    """
    if basis.result.correspondences is None:
        return []
    links = np.concatenate([basis.links, basis.result.links(with_seeds=True).pairs])
    if basis.task.pooled:
        links = links[links[:, 0] != links[:, 1]]
    links = links[np.sort(np.unique(links[:, 0], return_index=True)[1])]
    links = links[:: len(links) // _MOST_LINKS + 1]
    examples = _of_relations(basis, links) | _of_attributes(basis, links)
    return [
        row | {"example": examples.get((row["kind"], row["left"], row["right"], row["inverse"]))}
        for row in basis.result.correspondences.to_pylist()
    ]


def _of_relations(basis: Basis, links: Indices) -> _Examples:
    task = basis.task
    left, right = (
        edges_of(task.left, "left", links[:, 0]),
        edges_of(task.right, "right", links[:, 1]),
    )
    linked = pa.table({"left": basis.links[:, 0], "right": basis.links[:, 1]})
    rows = joined(left.filter(~np.asarray(left["left_inverse"])), numbered(links), "left_entity")
    rows = with_right_relation(basis, joined(rows, linked, "left"))
    rows = ordered(joined(rows, right, right.column_names), ["pair", "left", "right"])
    rows = firsts(rows, ["left_relation", "right_relation", "inverse"])
    objects = [called(getattr(task, side), rows[side]) for side in SIDES]
    return _spelt(basis, "relation", rows, objects)


def _of_attributes(basis: Basis, links: Indices) -> _Examples:
    """Equal values if there are any, and otherwise the first two."""
    matched, found = matched_of(basis, "attribute"), []
    left, right = values_of(basis, "left", links[:, 0]), values_of(basis, "right", links[:, 1])
    for more in (["text"], []):
        own, other = (
            firsts(values, [f"{side}_entity", f"{side}_attribute", *more]).drop_columns(
                [] if more else "text"
            )
            for side, values in zip(SIDES, (left, right), strict=True)
        )
        rows = joined(joined(own, numbered(links), "left_entity"), matched, "left_attribute")
        rows = joined(rows, other, ["right_entity", "right_attribute", *more])
        found.append(ordered(rows, ["pair", "left_row", "right_row"]).drop_columns(more))
    rows = firsts(pa.concat_tables(found), ["left_attribute", "right_attribute"])
    values = [getattr(basis.task, s).literals["value"].take(rows[f"{s}_row"]) for s in SIDES]
    return _spelt(basis, "attribute", rows, [shortened(v, IN_BRIEF.characters) for v in values])


def _spelt(basis: Basis, kind: str, rows: pa.Table, objects: list[pa.Array]) -> _Examples:
    names, facts = [], []
    for side, own in zip(SIDES, objects, strict=True):
        graph = getattr(basis.task, side)
        names.append(getattr(graph, f"{kind}s").take(rows[f"{side}_{kind}"]).to_pylist())
        subjects = called(graph, rows[f"{side}_entity"]).to_pylist()
        facts.append(zip(subjects, own.to_pylist(), strict=True))
    found = zip(*names, rows["inverse"].to_pylist(), *facts, strict=True)
    return {(kind, left, right, inverse): both for left, right, inverse, *both in found}
