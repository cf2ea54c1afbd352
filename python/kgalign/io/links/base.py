"""What the formats of links share: the rows that they read, and IRIs for what they write."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

import pyarrow as pa

from kgalign.io import limits
from kgalign.io.log import Log
from kgalign.io.terms import SCHEME, matches

DEFAULT_BASES = {"left": "urn:kgalign:left:", "right": "urn:kgalign:right:"}
SAME = r"(?i)(^|[<#/:])(sameAs|same_as|exactMatch|equivalentClass|equivalentProperty|=)>?$"
"""The predicates which say that two things are one."""

_NOT_IN_IRIS = re.compile(r'[\x00-\x20\x7f-\x9f<>"{}|\\^`\[\]]|%(?![0-9A-Fa-f]{2})')


@dataclass(frozen=True)
class LinkRows:
    """Links as a source spells them."""

    source: str
    rows: pa.Table
    """`left` and `right`, then `line` where the format has lines."""
    symmetric: bool = False
    """Whether the format leaves open which graph comes first."""


class Link(NamedTuple):
    """A link on its way out, between two valid IRIs."""

    left: str
    right: str
    confidence: float | None


def only_equivalences(source: str, rows: pa.Table, log: Log) -> pa.Table:
    """Set aside the rows whose `predicate` is not sameness."""
    others = ~matches(rows["predicate"], SAME)
    return log.drop(source, rows, others, "statements other than equivalence")


def expand(source: str, rows: pa.Table, prefixes: Mapping[str, str]) -> pa.Table:
    """Spell out the prefixed names among the links."""
    longest = max((len(iri.encode(errors="replace")) for iri in prefixes.values()), default=0)
    limits.check_count(source, longest, limits.NAME_BYTES, "bytes a prefix")
    for place, side in enumerate(("left", "right")):
        names = (name.partition(":") for name in rows[side].to_pylist())
        iris = [
            prefixes[prefix] + rest if colon and prefix in prefixes else prefix + colon + rest
            for prefix, colon, rest in names
        ]
        rows = rows.set_column(place, side, pa.array(iris, pa.string()))
    return rows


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
