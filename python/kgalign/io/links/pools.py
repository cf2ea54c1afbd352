"""Links among the entities of a pool: as pairs in any format, or as a table of clusters."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import SIDES, Indices, KnowledgeGraph, both_ways, positions
from kgalign.graph.vocabulary import Text
from kgalign.io.files import as_path
from kgalign.io.formats import format_of
from kgalign.io.inference.layout import Columns, checked_preview, choose_dialect, find_header
from kgalign.io.links import read_link_rows
from kgalign.io.links.base import LinkRows
from kgalign.io.links.resolve import resolve_judged
from kgalign.io.log import Log
from kgalign.io.rows import rows_of, with_cells
from kgalign.io.sources import one_file, one_table
from kgalign.io.tables import SourceLike
from kgalign.io.terms import contiguous, identifiers, matches

_CLUSTERS = Columns(
    "members of clusters",
    {"entity": "entity record id key", "cluster": "cluster group"},
    {"source": "source dataset file"},
)
POOL_BASE = "urn:kgalign:source:"
_CALLED = "the table of links"


def read_pool_links(source: SourceLike, pool: KnowledgeGraph, log: Log) -> tuple[Indices, Indices]:
    """The matches and the non-matches, each both ways round."""
    links = _read_clusters(source, log) if _holds_clusters(source) else read_link_rows(source, log)
    same, different = resolve_judged(
        spelt_for(links, pool), pool.identifiers, pool.identifiers, log
    )
    return both_ways(same), both_ways(different)


def spelt_for(links: LinkRows, pool: KnowledgeGraph) -> LinkRows:
    """With each entity as the pool's `identifiers` have it."""
    rows = links.rows
    for column, side in enumerate(SIDES):
        rows = with_cells(rows, side, _spelt(links.source, contiguous(rows[side]), pool, column))
    return replace(links, rows=rows)


def exported_from_pool(links: pa.Table, pool: KnowledgeGraph, pairs: Indices) -> pa.Table:
    """The links with IRIs as they are, and any other identifier of several sources as a path."""
    assert pool.sources is not None
    for side, ends in zip(SIDES, pairs.T, strict=True):
        entities = pool.entities.take(ends)
        if len(pool.sources.names) > 1:
            folders = pa.array([name.replace(":", "_") for name in pool.sources.names])
            paths = pc.binary_join_element_wise(
                folders.take(pool.sources.of_entity[ends]), entities, "/"
            )
            entities = pc.if_else(matches(entities, "://|^(urn|_):"), entities, paths)
        links = with_cells(links, side, entities)
    return links


def _spelt(file: str, cells: pa.Array, pool: KnowledgeGraph, column: int) -> Text:
    """A cell is `source:entity`, or an entity that only one source has, or else of two sources
    the one that its column stands for.
    """
    assert pool.sources is not None
    found, names = positions(cells, pool.qualified), pool.sources.names
    bare = np.where(found < 0, positions(cells, pool.entities), -1)
    unclear = (bare >= 0) & np.append(pool.clashing, False)[bare]
    if len(names) == 2:
        own = positions(pc.binary_join_element_wise(names[column], cells, ":"), pool.qualified)
        bare[unclear] = own[unclear]
    elif unclear.any():
        entity = int(bare[unclear][0])
        raise InputError(
            f"{file}: several sources have an entity {pool.entities[entity].as_py()!r}. "
            f"Say which is meant, as in {pool.qualified[entity].as_py()!r}."
        )
    found = np.maximum(found, bare)
    return pc.if_else(found >= 0, pool.identifiers.take(np.maximum(found, 0)), cells)


def _holds_clusters(source: SourceLike) -> bool:
    if (path := as_path(source)) and format_of(one_file(path)) == "RDF":
        return False
    table = one_table(source, _CALLED)
    preview = checked_preview(table, choose_dialect(table, _CLUSTERS, {}))
    return find_header(table, preview, _CLUSTERS) is not None


def _read_clusters(source: SourceLike, log: Log) -> LinkRows:
    """Each member is linked to the one before it."""
    table = rows_of(source, _CLUSTERS, log, called=_CALLED)
    rows = table.read_all().sort_by("cluster")
    members = contiguous(identifiers(rows["entity"]))
    if "source" in rows.column_names:
        members = pc.binary_join_element_wise(contiguous(rows["source"]), members, ":")
    cluster = contiguous(rows["cluster"])
    later = np.flatnonzero(pc.equal(cluster[1:], cluster[:-1])) + 1
    ends = {"left": members.take(later - 1), "right": members.take(later)}
    lines = rows["line"].take(later)
    return LinkRows(table.name, pa.table(ends | {"line": lines, "same": np.ones(len(later), bool)}))
