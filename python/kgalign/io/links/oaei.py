"""The OAEI's alignment format: XML with a `Cell` for each correspondence."""

import re
from collections.abc import Iterator
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.files import File, first_bytes
from kgalign.io.links.base import Alignment, LinkRows, about_sameness
from kgalign.io.links.verdicts import Further, from_scores
from kgalign.io.log import Log
from kgalign.io.markup import feed

_SCHEMA = pa.schema(
    dict.fromkeys(["left", "right", "predicate", "measure"], pa.string()) | {"line": pa.int64()}
)
_FIELDS = {"relation": "predicate", "measure": "measure"}
_HEAD = """\
<?xml version="1.0" encoding="utf-8"?>
<rdf:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment#"
         xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<Alignment>
  <xml>yes</xml>
  <level>0</level>
  <type>??</type>
  <onto1><Ontology rdf:about={}/></onto1>
  <onto2><Ontology rdf:about={}/></onto2>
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


def is_alignment(path: File) -> bool:
    return re.search(rb"<(\w+:)?Alignment[\s>]", first_bytes(path)) is not None


def read(path: File, log: Log) -> LinkRows:
    """Read it as plain XML: many published alignments are not valid RDF."""
    parser = expat.ParserCreate()
    cells: list[dict[str, str | int]] = []
    text: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        text.clear()
        tag = _local(tag)
        if tag == "Cell":
            cells.append({"predicate": "=", "measure": "", "line": parser.CurrentLineNumber})
        elif cells and tag in ("entity1", "entity2"):
            for name, value in attributes.items():
                if _local(name) == "resource":
                    cells[-1]["left" if tag == "entity1" else "right"] = value.strip()

    def end(tag: str) -> None:
        if cells and _local(tag) in _FIELDS:
            cells[-1][_FIELDS[_local(tag)]] = "".join(text).strip()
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
    same = from_scores(Further(str(path), "measure", rows["measure"], rows["line"]), asserted=True)
    return LinkRows(str(path), about_sameness(str(path), rows.append_column("same", same), log))


def _local(name: str) -> str:
    return name.rpartition(":")[2]


def write(alignment: Alignment) -> Iterator[str]:
    yield _HEAD.format(*map(quoteattr, alignment.ontologies))
    for left, right, confidence, _ in alignment.links:
        measure = 1 if confidence is None else confidence
        yield _CELL.format(quoteattr(left), quoteattr(right), measure)
    yield "</Alignment>\n</rdf:RDF>\n"
