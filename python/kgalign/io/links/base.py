"""What the formats of links share: the rows that they read, and IRIs for what they write."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc

from kgalign.io import limits
from kgalign.io.log import Log
from kgalign.io.rows import with_cells
from kgalign.io.terms import SCHEME, matches

DEFAULT_BASES = {"left": "urn:kgalign:left:", "right": "urn:kgalign:right:"}
NAMESPACES = {
    "owl": "http://www.w3.org/2002/07/owl#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
}
SAME = (
    r"(?i)^(==?|≡|same|match)$|(^|[<#/:.])"
    r"(same_?as|exact_?match|equivalent(Class|Property|_?to)?|equivalence|EquivRelation)>?$"
)
"""The predicates which say that two things are one."""
DIFFERENT = r"(?i)^(!=|≠|different|non?[ _-]?match)$|(^|[<#/:])different_?from>?$"

_NOT_IN_IRIS = re.compile(r'[\x00-\x20\x7f-\x9f<>"{}|\\^`\[\]]|%(?![0-9A-Fa-f]{2})')


@dataclass(frozen=True)
class LinkRows:
    """Links as a source spells them."""

    source: str
    rows: pa.Table
    """`left`, `right`, `line` where the format has lines, and whether they are the `same`, which is
    null where the source is unsure."""
    symmetric: bool = False
    """Whether the format leaves open which graph comes first."""
    prefixes: Mapping[str, str] = field(default_factory=dict)
    """What the prefixes of its names stand for."""

    def __post_init__(self) -> None:
        lengths = (len(iri.encode(errors="replace")) for iri in self.prefixes.values())
        limits.check_count(
            self.source, max(lengths, default=0), limits.NAME_BYTES, "bytes a prefix"
        )


class Link(NamedTuple):
    """A link on its way out, between two valid IRIs."""

    left: str
    right: str
    confidence: float | None
    predicate: str
    """A prefixed name, under one of `NAMESPACES`."""


class Alignment(NamedTuple):
    """What an export writes."""

    links: list[Link]
    ontologies: tuple[str, str]
    """An IRI for each graph as a whole."""


def about_sameness(source: str, rows: pa.Table, log: Log) -> pa.Table:
    """The rows whose `predicate` is sameness or difference, with what they say in `same`.

    A row that was marked as wrong denies a sameness, and says nothing of a difference.
    """
    is_same, is_different = (matches(rows["predicate"], kind) for kind in (SAME, DIFFERENT))
    holds = rows["same"] if "same" in rows.column_names else pa.repeat(True, len(rows))
    rows = with_cells(rows, "same", pc.if_else(is_same, holds, pc.if_else(holds, False, None)))
    return log.drop(source, rows, ~is_same & ~is_different, "statements other than equivalence")


def is_iri(text: str) -> bool:
    from pyoxigraph import NamedNode

    try:
        NamedNode(text)
    except ValueError:
        return False
    return True


def as_iri(identifier: str, base: str) -> str:
    """An IRI stays as it is, and a faulty one is mended. Anything else goes after `base`."""
    if re.match(SCHEME, identifier):
        if is_iri(identifier):
            return identifier
        mended = _NOT_IN_IRIS.sub(lambda found: quote(found[0]), identifier)
        if "://" in identifier and is_iri(mended):
            return mended
    return base + quote(identifier, safe="/")
