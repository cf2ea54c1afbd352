"""The evidence for some pairs, as the page reads it: columns of numbers, and each text once."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.graph import SIDES, Indices
from kgalign.runs.basis import Basis
from kgalign.runs.report.encoding import rounded
from kgalign.runs.result import Result
from kgalign.runs.side_by_side import Counted, neighbours_side_by_side, values_side_by_side
from kgalign.runs.tables import lookup_either_way


class Extent(NamedTuple):
    """How much of a pair's evidence is kept."""

    rows: int
    """For values and for neighbours: of those that agree, that don't, and that only one has."""
    characters: int


IN_BRIEF = Extent(4, 80)
"""For the thousands of pairs of a report: a line or two a value."""
IN_FULL = Extent(12, 600)
"""For a question: about a screen, with enough of a description to judge by."""


def evidence_of(basis: Basis, groups: Sequence[Indices], extent: Extent) -> list[dict[str, Any]]:
    """What makes up each pair's score, and its values and neighbours side by side.

    Many groups of pairs take hardly longer than one.
    """
    pairs, ends = np.concatenate(groups), np.cumsum([0, *map(len, groups)]).tolist()
    contributions = _contributions(basis.result, pairs)
    values, neighbours = (
        _abridged(side_by_side(basis, pairs, extent.rows), extent.characters)
        for side_by_side in (values_side_by_side, neighbours_side_by_side)
    )
    return [
        {
            "contributions": [(name, part[start:end]) for name, part in contributions],
            "values": _columns(values, start, end, extent.rows),
            "neighbours": _columns(neighbours, start, end, extent.rows),
        }
        for start, end in pairwise(ends)
    ]


def shortened(texts: pa.ChunkedArray, characters: int) -> pa.ChunkedArray:
    """With an ellipsis where a text was cut."""
    cut = pc.binary_join_element_wise(pc.utf8_slice_codeunits(texts, 0, characters), "…", "")
    return pc.if_else(pc.greater(pc.utf8_length(texts), characters), cut, texts)


def _abridged(counted: Counted, characters: int) -> Counted:
    table, counts = counted
    for name in (f"{side}_text" for side in SIDES):
        texts = shortened(table[name], characters)
        table = table.set_column(table.column_names.index(name), name, texts)
    return table, counts


def _columns(counted: Counted, start: int, end: int, most: int) -> dict[str, Any]:
    """`cells` has four numbers of `texts` a row, and `counts` a number for each verdict a pair."""
    table, counts = counted
    first, last = np.searchsorted(table["pair"].to_numpy(), [start, end])
    table, counts = table[first:last], counts[start:end]
    columns = [table[f"{side}_{part}"] for side in SIDES for part in ("label", "text")]
    chunks = [chunk for column in columns for chunk in column.chunks]
    encoded = pa.chunked_array(chunks, pa.string()).combine_chunks().dictionary_encode()
    return {
        "texts": encoded.dictionary,
        "cells": encoded.indices.fill_null(-1).to_numpy().reshape(len(columns), -1).T.ravel(),
        "starts": np.append(0, np.minimum(counts, most).sum(axis=1).cumsum()),
        "counts": counts.ravel(),
        "most": most,
    }


def _contributions(result: Result, pairs: Indices) -> list[tuple[str, pa.Array]]:
    candidates = result.candidates
    rows = lookup_either_way(result.task, pairs, candidates.pairs)
    found, parts = rows >= 0, []
    for name, part in candidates.contributions.items():
        values = np.zeros(len(pairs))
        values[found] = part[rows[found]]
        parts.append((name, rounded(values, 1)))
    return parts
