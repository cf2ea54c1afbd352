"""Reading and writing links, in every format."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError, check_choice
from kgalign.graph import SIDES, Indices, KnowledgeGraph, SetAside, Summary
from kgalign.io.files import PathLike, as_path, write_text
from kgalign.io.formats import format_of
from kgalign.io.layouts.ids import name_links
from kgalign.io.links import oaei, pairs, sameas, sssom
from kgalign.io.links.base import DEFAULT_BASES, Alignment, Link, LinkRows, as_iri, is_iri
from kgalign.io.links.ontologies import ontology_iri
from kgalign.io.links.predicates import predicates
from kgalign.io.links.resolve import resolve
from kgalign.io.log import Log
from kgalign.io.sources import one_file, one_table
from kgalign.io.tables import SourceLike, TextTable
from kgalign.io.terms import mask, matches

EXPORTS = {"sameas": sameas.write, "sssom": sssom.write, "oaei": oaei.write}


@dataclass(frozen=True)
class ResolvedLinks:
    pairs: Indices
    """[n, 2], in the source's order."""
    summary: Summary


def read_link_rows(source: SourceLike, log: Log, stems: Sequence[str | None] = ()) -> LinkRows:
    """`stems` are the names of the two graphs' files, which Splink's rows may go by."""
    path = as_path(source)
    if path and format_of(file := one_file(path)) == "RDF":
        if oaei.is_alignment(file):
            return oaei.read(file, log)
        if not pairs.is_prefixed_pairs(file):
            return sameas.read(file, log)
        return pairs.read(TextTable(file), log)
    return pairs.read(one_table(source, "the table of links"), log, stems)


def read_links(source: SourceLike, log: Log) -> LinkRows:
    """The links, by name: with no graphs at hand to say what numeric ids stand for, the file's
    folder is asked.
    """
    links, path = read_link_rows(source, log), as_path(source)
    return replace(links, rows=name_links(links.rows, path.parent)) if path else links


def resolve_links(
    source: SourceLike,
    left: pa.Array,
    right: pa.Array,
    *,
    every_pair: bool = False,
    spell: Callable[[LinkRows], LinkRows] = lambda links: links,
) -> ResolvedLinks:
    """Read links, and find their entities among the identifiers of two graphs.

    Links to unknown entities are set aside. It is an error if most are, as when the columns are
    swapped. So are the pairs that are not marked as matches, unless `every_pair` is wanted.
    """
    log = Log()
    links = spell(read_links(source, log))
    others = ~mask(links.rows["same"].fill_null(False)) & (not every_pair)
    rows = log.drop(links.source, links.rows, others, "pairs that are not marked as matches")
    found, _ = resolve(replace(links, rows=rows), left, right, log)
    return ResolvedLinks(found, log.summary())


def export_links(
    links: pa.Table,
    format: str,
    path: PathLike,
    *,
    left_base: str | None = None,
    right_base: str | None = None,
    graphs: Sequence[KnowledgeGraph | None] = (None, None),
) -> list[SetAside]:
    """Write the columns `left`, `right` and, if it is there, `confidence`, in one of `EXPORTS`.

    These formats need IRIs, so any other identifier is percent-encoded after its side's base.
    The `graphs` are asked for their ontologies' IRIs, and which entities are classes or properties.
    Returns what was left out: a blank node has no name outside its own file.
    """
    check_choice("format", format, EXPORTS)
    log = Log()
    blank = np.any([matches(links[side], "^_:") for side in SIDES], axis=0)
    links = log.drop("the export", links, blank, "links to blank nodes")
    ends, names = [], []
    for side, given, graph in zip(SIDES, (left_base, right_base), graphs, strict=True):
        base = given or DEFAULT_BASES[side]
        if not is_iri(base + "x"):
            raise InputError(f"The {side} base {base!r} is not an IRI like http://example.org/id/.")
        ends.append([as_iri(name, base) for name in links[side].to_pylist()])
        names.append(ontology_iri(graph, ends[-1], base))
    rated = "confidence" in links.column_names
    confidences = [
        None if value is None or math.isnan(value) else value
        for value in (links["confidence"].to_pylist() if rated else [None] * len(links))
    ]
    rows = map(Link, *ends, confidences, predicates(links, graphs))
    alignment = Alignment(list(rows), (names[0], names[1]))
    write_text(path, EXPORTS[format](alignment))
    return list(log.summary().set_aside)
