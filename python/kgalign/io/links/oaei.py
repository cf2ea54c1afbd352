"""The OAEI's alignment format: XML with a `Cell` for each correspondence."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.files import first_bytes
from kgalign.io.links.base import Link, LinkRows, only_equivalences
from kgalign.io.log import Log
from kgalign.io.markup import feed

_SCHEMA = pa.schema(
    {"left": pa.string(), "right": pa.string(), "predicate": pa.string(), "line": pa.int64()}
)
_HEAD = """\
<?xml version="1.0" encoding="utf-8"?>
<rdf:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment#"
         xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<Alignment>
  <xml>yes</xml>
  <level>0</level>
  <type>??</type>
"""
_CELL = """\
  <map>
    <Cell>
      <entity1 rdf:resource={}/>
      <entity2 rdf:resource={}/>
      <relation>=</relation>
      <measure rdf:datatype="http://www.w3.org/2001/XMLSchema#float">{:.6f}</measure>
    </Cell>
  </map>
"""


def is_alignment(path: Path) -> bool:
    return re.search(rb"<(\w+:)?Alignment[\s>]", first_bytes(path)) is not None


def read(path: Path, log: Log) -> LinkRows:
    """Read it as plain XML: many published alignments are not valid RDF."""
    parser = expat.ParserCreate()
    cells: list[dict[str, str | int]] = []
    text: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        text.clear()
        tag = _local(tag)
        if tag == "Cell":
            cells.append({"predicate": "=", "line": parser.CurrentLineNumber})
        elif cells and tag in ("entity1", "entity2"):
            for name, value in attributes.items():
                if _local(name) == "resource":
                    cells[-1]["left" if tag == "entity1" else "right"] = value.strip()

    def end(tag: str) -> None:
        if cells and _local(tag) == "relation":
            relation = "".join(text).strip()
            cells[-1]["predicate"] = "=" if relation.startswith("Equiv") else relation
        elif _local(tag) == "Cell" and not {"left", "right"} <= cells[-1].keys():
            raise InputError(
                f"{path}:{cells[-1]['line']}: a Cell needs an entity1 and an entity2, "
                "each with an rdf:resource."
            )

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = text.append
    for _ in feed(path, parser):
        limits.check_count(path, len(cells), limits.ROWS, "links")
    log.read(path, "OAEI alignment", {"links": len(cells)})
    rows = pa.Table.from_pylist(cells, _SCHEMA)
    return LinkRows(str(path), only_equivalences(str(path), rows, log))


def _local(name: str) -> str:
    return name.rpartition(":")[2]


def write(links: list[Link]) -> Iterator[str]:
    yield _HEAD
    for left, right, confidence in links:
        measure = 1 if confidence is None else confidence
        yield _CELL.format(quoteattr(left), quoteattr(right), measure)
    yield "</Alignment>\n</rdf:RDF>\n"
