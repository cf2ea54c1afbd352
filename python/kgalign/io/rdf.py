"""RDF in any syntax that pyoxigraph parses, streamed in batches."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder, SetAside
from kgalign.io import limits
from kgalign.io.files import as_stream, first_bytes, format_suffix, open_bytes, read_blocks
from kgalign.io.log import Log
from kgalign.io.markup import plain_xml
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

_BATCH_CHARACTERS = 4 << 20
# The parser gives each anonymous node a random 128-bit label.
_RANDOM_LABEL = re.compile("[0-9a-f]{24,32}")
_TRIPLE_TERM = re.compile(rb"<<\(|\)>>")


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
    serial = (f"_:{anonymous}-{number}" for number in count(1))
    labels = defaultdict[str, str](serial.__next__)

    def blank(label: str) -> str:
        is_anonymous = not name.startswith("N_") and _RANDOM_LABEL.fullmatch(label)
        return labels[label] if is_anonymous else f"_:{label}"

    counts, total = {"triples": 0, "attribute triples": 0}, 0
    try:
        blocks = plain_xml(path) if name == "RDF_XML" else _shallow_blocks(path)
        quads = ox.parse(as_stream(blocks), syntax, lenient=True)
        while True:
            edges, values, nested, size = _next_batch(quads, blank)
            if not size:
                break
            total += size
            limits.check_growth(path, total)  # Prefixes make a few bytes stand for many.
            if nested:
                log.set_aside(SetAside(str(path), "triples about triples", len(nested), nested[0]))
            counts["triples"] += len(edges) // 3
            counts["attribute triples"] += len(values) // 5
            limits.check_count(path, sum(counts.values()), limits.ROWS, "triples")
            yield _columns(edges, 3), _columns(values, 5)
    except SyntaxError as error:
        where = f"{path}:{error.lineno}" if error.lineno else path
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg)
        raise InputError(f"{where}: not valid {syntax.name}: {cause[:300]}") from None
    except MemoryError:  # What the parser raises when one token outgrows its buffer.
        raise InputError(
            f"{path}: a term is over the limit of {limits.LINE_BYTES:,} bytes. "
            "Is a quote or a bracket never closed?"
        ) from None
    log.read(path, syntax.name, counts)


def _shallow_blocks(path: Path) -> Iterator[bytes]:
    """The file's bytes. Triples about triples, if nested deeply, overflow pyoxigraph's stack."""
    depth = 0
    with open_bytes(path) as stream:
        for block in read_blocks(stream):
            if depth or b"<<(" in block:
                for bracket in _TRIPLE_TERM.findall(block):
                    depth = depth + 1 if bracket == b"<<(" else max(depth - 1, 0)
                    limits.check_count(path, depth, limits.NESTING, "nested triples")
            yield block


def _next_batch(
    quads: Iterator[Any], blank: Callable[[str], str]
) -> tuple[list[str], list[str], list[str], int]:
    """Flat lists of the edges' text, the values' and the other statements', and its length."""
    from pyoxigraph import BlankNode, Literal, NamedNode

    edges: list[str] = []
    values: list[str] = []
    nested, size = [], 0
    for quad in quads:
        subject, predicate, term = quad.subject, quad.predicate.value, quad.object
        head = subject.value if type(subject) is NamedNode else blank(subject.value)
        if type(term) is NamedNode:
            edges += head, predicate, (tail := term.value)
        elif type(term) is Literal:
            tail, datatype = term.value, term.datatype.value
            values += head, predicate, tail, datatype, term.language or ""
            size += len(datatype)
        elif type(term) is BlankNode:
            edges += head, predicate, (tail := blank(term.value))
        else:
            nested.append(tail := str(quad))
        size += len(head) + len(predicate) + len(tail) + 1
        if size >= _BATCH_CHARACTERS:
            break
    return edges, values, nested, size


def _columns(cells: list[str], width: int) -> list[pa.Array]:
    return [pa.array(cells[column::width], pa.string()) for column in range(width)]
