"""RDF in any syntax that pyoxigraph parses, streamed in batches."""

import codecs
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

import pyarrow as pa

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder, SetAside
from kgalign.io.files import first_bytes, format_suffix, open_bytes, sha256
from kgalign.io.log import Log
from kgalign.io.terms import tidy_literals
from kgalign.progress import track

SYNTAXES = {
    ".nt": "N_TRIPLES",
    ".ntriples": "N_TRIPLES",
    ".nq": "N_QUADS",
    ".nquads": "N_QUADS",
    ".ttl": "TURTLE",
    ".turtle": "TURTLE",
    ".n3": "TURTLE",
    ".trig": "TRIG",
    ".rdf": "RDF_XML",
    ".rdfs": "RDF_XML",
    ".owl": "RDF_XML",
    ".xml": "RDF_XML",
}

_BATCH_TRIPLES = 1 << 15
_MAX_ENTITY_CHARACTERS = 100_000
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)["']""")
# The parser gives each anonymous node a random 128-bit label.
_RANDOM_LABEL = re.compile("[0-9a-f]{24,32}")


def add_rdf(path: Path, builder: GraphBuilder, log: Log, anonymous: str = "anonymous") -> None:
    for edges, values in track(read_rdf(path, log, anonymous), f"Reading {path}"):
        builder.add_edges(*edges)
        entities, attributes, *literal = values
        builder.add_literals(entities, attributes, *tidy_literals(*literal))


def read_rdf(
    path: Path, log: Log, anonymous: str = "anonymous"
) -> Iterator[tuple[list[pa.Array], list[pa.Array]]]:
    """Batches of (subject, predicate, object), and (subject, predicate, value, datatype, language).

    Named graphs are merged. IRIs are kept as they are spelt, even where the standard forbids it:
    real dumps have quotes in them. Blank nodes with no label are numbered, after `anonymous`.
    """
    import pyoxigraph as ox

    name = SYNTAXES[format_suffix(path)]
    if name == "RDF_XML" and re.match(rb"(?i)\s*(@?prefix|@?base|#)", first_bytes(path)):
        name = "TURTLE"  # Ontology editors save Turtle as .owl too.
    syntax = getattr(ox.RdfFormat, name)
    counts = {"triples": 0, "attribute triples": 0}
    try:
        with _open_xml(path) if name == "RDF_XML" else open_bytes(path) as stream:
            quads = ox.parse(stream, syntax, lenient=True)
            serial = (f"_:{anonymous}-{number}" for number in count(1))
            labels = defaultdict[str, str](serial.__next__)
            while True:
                edges, values, nested = _sort_out(islice(quads, _BATCH_TRIPLES), labels)
                if not (edges or values or nested):
                    break
                for quad in nested:
                    log.set_aside(SetAside(str(path), "triples about triples", 1, str(quad)))
                counts["triples"] += len(edges) // 3
                counts["attribute triples"] += len(values) // 5
                yield _columns(edges, 3), _columns(values, 5)
    except SyntaxError as error:
        where = f"{path}:{error.lineno}" if error.lineno else path
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg)
        raise InputError(f"{where}: not valid {syntax.name}: {cause[:300]}") from None
    except MemoryError as error:  # What the parser raises when one token outgrows its buffer.
        raise InputError(f"{path}: a quote or a bracket is never closed. {error}") from None
    log.read(path, syntax.name, counts, sha256(path))


def _sort_out(
    quads: Iterator[Any], labels: defaultdict[str, str]
) -> tuple[list[str], list[str], list[Any]]:
    """The text of the edges and of the values, in flat lists, and the quads that are neither."""
    from pyoxigraph import BlankNode, Literal, NamedNode

    def blank(node: BlankNode) -> str:
        return labels[node.value] if _RANDOM_LABEL.fullmatch(node.value) else f"_:{node.value}"

    edges: list[str] = []
    values: list[str] = []
    nested = []
    for quad in quads:
        subject, predicate, term = quad.subject, quad.predicate.value, quad.object
        head = subject.value if type(subject) is NamedNode else blank(subject)
        if type(term) is NamedNode:
            edges += head, predicate, term.value
        elif type(term) is Literal:
            values += head, predicate, term.value, term.datatype.value, term.language or ""
        elif type(term) is BlankNode:
            edges += head, predicate, blank(term)
        else:
            nested.append(quad)
    return edges, values, nested


def _columns(cells: list[str], width: int) -> list[pa.Array]:
    return [pa.array(cells[column::width], pa.string()) for column in range(width)]


@contextmanager
def _open_xml(path: Path) -> Iterator[IO[str]]:
    """Checked XML as text, from after its declaration: pyoxigraph reads none but UTF-8's."""
    checker = expat.ParserCreate()
    sizes: dict[str, int] = {}

    def check_entity(name: str, _parameter: bool, value: str | None, *_: object) -> None:
        entity = f"{path}:{checker.CurrentLineNumber}: the entity {name!r}"
        if value is None:
            raise InputError(
                f"{entity} refers to another file or address, which is never opened. "
                "Put its text in this file."
            )
        # pyoxigraph expands every entity, even one that is never used.
        sizes[name] = len(value) + sum(
            sizes.get(inner, 0) for inner in re.findall("&(.*?);", value)
        )
        if sizes[name] > _MAX_ENTITY_CHARACTERS:
            raise InputError(f"{entity} is over {_MAX_ENTITY_CHARACTERS:,} characters long.")

    checker.EntityDeclHandler = check_entity
    # Expat names the line of a fault and notices a cut-off file; pyoxigraph does neither.
    with xml_text(path) as text:
        while chunk := text.read(1 << 20):
            checker.Parse(chunk)
        checker.Parse("", True)
    with xml_text(path) as text:
        declaration = re.match(r"<\?xml\s[^>]*>", text.read(1024))
    with xml_text(path) as text:
        text.read(declaration.end() if declaration else 0)
        yield text


@contextmanager
def xml_text(path: Path) -> Iterator[IO[str]]:
    """An XML file in the encoding that it declares."""
    start = first_bytes(path)
    declared = _XML_DECLARATION.match(start)
    encoding = declared[1].decode() if declared else "utf-8"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        with open_bytes(path) as stream:
            try:
                text = io.TextIOWrapper(stream, encoding)
            except LookupError:
                raise InputError(f"{path}:1: {encoding!r} is not a known encoding.") from None
            yield text
    except UnicodeError:
        raise InputError(f"{path}: this is not {encoding} text, as it should be.") from None
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise InputError(f"{path}:{error.lineno}: not well-formed XML: {cause}.") from None
