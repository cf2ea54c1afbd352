"""Reading and writing links, in every format."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError, check_choice
from kgalign.graph import SIDES, Indices, SetAside, Summary
from kgalign.io.files import PathLike, as_path, format_suffix, write_text
from kgalign.io.layouts.ids import name_links
from kgalign.io.links import oaei, pairs, sameas, sssom
from kgalign.io.links.base import DEFAULT_BASES, Link, LinkRows, as_iri, is_iri
from kgalign.io.links.resolve import resolve
from kgalign.io.log import Log
from kgalign.io.rdf import SYNTAXES
from kgalign.io.tables import Source
from kgalign.io.terms import matches

EXPORTS = {"sameas": sameas.write, "sssom": sssom.write, "oaei": oaei.write}


@dataclass(frozen=True)
class ResolvedLinks:
    pairs: Indices
    """[n, 2], in the source's order."""
    summary: Summary


def read_link_rows(source: Source, log: Log) -> LinkRows:
    path = as_path(source)
    if path and format_suffix(path) in SYNTAXES:
        if oaei.is_alignment(path):
            return oaei.read(path, log)
        if not pairs.is_prefixed_pairs(path):
            return sameas.read(path, log)
    return pairs.read(source, log)


def read_links(source: Source, log: Log) -> LinkRows:
    """The links, by name: with no graphs at hand to say what numeric ids stand for, the file's
    folder is asked.
    """
    links, path = read_link_rows(source, log), as_path(source)
    return replace(links, rows=name_links(links.rows, path.parent)) if path else links


def resolve_links(source: Source, left: pa.Array, right: pa.Array) -> ResolvedLinks:
    """Read links, and find their entities among the identifiers of two graphs.

    Links to unknown entities are set aside. It is an error if most are, as when the columns are
    swapped.
    """
    log = Log()
    found, _ = resolve(read_links(source, log), left, right, log)
    return ResolvedLinks(found, log.summary())


def export_links(
    links: pa.Table,
    format: str,
    path: PathLike,
    *,
    left_base: str | None = None,
    right_base: str | None = None,
) -> list[SetAside]:
    """Write the columns `left`, `right` and, if it is there, `confidence`, in one of `EXPORTS`.

    These formats need IRIs, so any other identifier is percent-encoded after its side's base.
    Returns what was left out: a blank node has no name outside its own file.
    """
    check_choice("format", format, EXPORTS)
    log = Log()
    blank = np.any([matches(links[side], "^_:") for side in SIDES], axis=0)
    links = log.drop("the export", links, blank, "links to blank nodes")
    ends = []
    for side, given in zip(SIDES, (left_base, right_base), strict=True):
        base = given or DEFAULT_BASES[side]
        if not is_iri(base + "x"):
            raise InputError(f"The {side} base {base!r} is not an IRI like http://example.org/id/.")
        ends.append([as_iri(name, base) for name in links[side].to_pylist()])
    rated = "confidence" in links.column_names
    confidences = [
        None if value is None or math.isnan(value) else value
        for value in (links["confidence"].to_pylist() if rated else [None] * len(links))
    ]
    write_text(path, EXPORTS[format](list(map(Link, *ends, confidences))))
    return list(log.summary().set_aside)
