"""Finding the entities that links name, and saying why when they aren't there."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import SIDES, Indices, SetAside, among, positions
from kgalign.graph.rows import distinct_rows
from kgalign.graph.vocabulary import Text
from kgalign.io.cells import as_keys
from kgalign.io.links.base import DEFAULT_BASES, LinkRows, as_iri
from kgalign.io.log import Log, row_at
from kgalign.io.terms import mask, matches


def resolve_judged(
    links: LinkRows, left: pa.Array, right: pa.Array, log: Log
) -> tuple[Indices, Indices]:
    """The distinct pairs that a source calls the same, and those that it calls different."""
    undecided = np.asarray(links.rows["same"].is_null())
    rows = log.drop(links.source, links.rows, undecided, "pairs with no decision")
    pairs, rows = resolve(replace(links, rows=rows), left, right, log)
    same = mask(rows["same"])
    if (both := ~same & among(pairs, pairs[same])).any():
        row = row_at(rows, both.argmax())
        raise InputError(
            f"{_where(links, row)}: {row['left']!r} and {row['right']!r} are both accepted and "
            "rejected."
        )
    distinct, repeats = distinct_rows([*pairs.T, same.view(np.int8)])
    if len(repeats):
        example = f"{left[repeats[0, 0]]} {right[repeats[0, 1]]}"
        log.set_aside(SetAside(links.source, "repeated links", len(repeats), example))
    accepted, rejected = (distinct[distinct[:, 2] == verdict, :2] for verdict in (1, 0))
    if len(rejected):
        log.note(f"{len(accepted):,} accepted, {len(rejected):,} rejected", links.source)
    return accepted, rejected


def resolve(links: LinkRows, left: pa.Array, right: pa.Array, log: Log) -> tuple[Indices, pa.Table]:
    """The links whose entities exist, as [n, 2] indices and as rows. Most of them must."""
    rows, find = links.rows, partial(_find, links.prefixes)
    pairs = np.column_stack([find(rows["left"], left, "left"), find(rows["right"], right, "right")])
    fits = (pairs[:, 0] >= 0) & (pairs[:, 1] >= 0)
    if fits.all():
        return pairs, rows

    turned = np.column_stack(
        [find(rows["right"], left, "left"), find(rows["left"], right, "right")]
    )
    fits_turned = (turned[:, 0] >= 0) & (turned[:, 1] >= 0)
    # Where the graphs share identifiers, a link can fit both ways, or the wrong way by chance.
    for_turning, against = (fits_turned & ~fits).sum(), (fits & ~fits_turned).sum()
    is_turned = 2 * for_turning > len(rows) or for_turning > 4 * against + 10
    if links.symmetric:
        turn = fits_turned if is_turned else fits_turned & ~fits
        pairs[turn], fits = turned[turn], fits | turn
    swapped = fits_turned & ~fits
    if is_turned and not links.symmetric:
        row = row_at(rows, swapped.argmax())
        raise InputError(
            f"{_where(links, row)}: the columns are swapped: {row['left']!r} is in the right graph "
            f"and {row['right']!r} in the left. Swap the columns, or the two graphs."
        )
    if 2 * fits.sum() < len(rows):
        raise _misfit(links, pairs, turned, left, right)

    rows = log.drop(links.source, rows, swapped, "links that fit only with the columns swapped")
    rows = log.drop(links.source, rows, ~fits[~swapped], "links to entities that are in no triple")
    return pairs[fits], rows


def _find(prefixes: Mapping[str, str], cells: Text, entities: pa.Array, side: str) -> Indices:
    typed, cells = cells, expanded(cells, prefixes)
    found = positions(cells, entities)
    if (found >= 0).all():
        return found
    # A graph may have prefixed names too, and pandas writes 7 as 7.0 in a column that has gaps.
    found = np.where(found < 0, positions(as_keys(typed), entities), found)
    # A layout's "name" in quotes loses them when its links are read as CSV.
    if pc.any(pc.starts_with(entities, '"')).as_py():
        quoted = positions(pc.binary_join_element_wise('"', cells, '"', ""), entities)
        found = np.where(found < 0, quoted, found)
    # Our exports spell each identifier as a valid IRI.
    base = DEFAULT_BASES[side]
    if matches(cells.filter(found < 0), f"^{base}|%").any():
        iris = pa.array([as_iri(name, base) for name in entities.to_pylist()])
        found = np.where(found < 0, positions(cells, iris), found)
    return found


def expanded(cells: Text, prefixes: Mapping[str, str]) -> Text:
    """Spell out the prefixed names."""
    if not prefixes:
        return cells
    names = (name.partition(":") for name in cells.to_pylist())
    iris = [
        prefixes[prefix] + rest if colon and prefix in prefixes else prefix + colon + rest
        for prefix, colon, rest in names
    ]
    return pa.array(iris, pa.string())


def _where(links: LinkRows, row: dict[str, object]) -> str:
    return f"{links.source}:{row['line']}" if "line" in row else links.source


def _misfit(
    links: LinkRows, pairs: Indices, turned: Indices, left: pa.Array, right: pa.Array
) -> InputError:
    column = int((pairs < 0).sum(axis=0).argmax())
    failed = np.flatnonzero(pairs[:, column] < 0)
    # The first row may be a header in words that we don't know.
    index = failed[1] if failed[0] == 0 and len(failed) > 1 else failed[0]
    row = row_at(links.rows, index)
    side, entities = SIDES[column], (left, right)[column]
    place = f"in the {SIDES[1 - column]} graph only"
    if turned[index, 1 - column] < 0:
        place = "in neither graph"
    return InputError(
        f"{_where(links, row)}: {row[side]!r} is {place}, and "
        f"{(pairs < 0).any(axis=1).sum():,} of the {len(pairs):,} links don't fit. "
        f"The {side} graph's identifiers look like {entities[0].as_py()!r}. "
        "Are the columns left, right, and are these links for these graphs?"
    )
