"""RDF in any syntax that pyoxigraph parses, streamed in batches."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder, SetAside
from kgalign.io import limits
from kgalign.io.files import File, check_growth, first_bytes, format_suffix, open_bytes, read_blocks
from kgalign.io.formats import RDF_SYNTAXES
from kgalign.io.log import Log
from kgalign.io.markup import plain_xml
from kgalign.io.rdf.json_ld import self_contained
from kgalign.io.rdf.parsing import cause_of, parse, parse_lines
from kgalign.io.terms import tidy_literals
from kgalign.runtime.progress import track

_BATCH_CHARACTERS = 4 << 20
# The parser gives each anonymous node a random 128-bit label.
_RANDOM_LABEL = re.compile("[0-9a-f]{24,32}")
# A relative IRI needs a base. The file's own address would make identifiers depend on where it
# lies, so it is resolved against this one, which is then taken off again.
_SCHEME = "x-kgalign:"
_BASE = f"{_SCHEME}//_/_/_/_/"
_AS_SPELT = {"//_/_/_/_/": "", "//_/_/_/": "../", "//_/_/": "../../", "//_/": "/", "": ""}


def add_rdf(
    file: File, builder: GraphBuilder, log: Log, place: str = "", anonymous: str = "anonymous"
) -> None:
    for edges, values in track(read_rdf(file, log, place, anonymous), f"Reading {file}"):
        builder.add_edges(*edges)
        entities, attributes, *literal = values
        builder.add_literals(entities, attributes, *tidy_literals(*literal))


def read_rdf(
    file: File, log: Log, place: str = "", anonymous: str = "anonymous"
) -> Iterator[tuple[list[pa.Array], list[pa.Array]]]:
    """Batches of (subject, predicate, object), and (subject, predicate, value, datatype, language).

    Named graphs are merged. IRIs are kept as they are spelt, even where the standard forbids it:
    real dumps have quotes in them. Blank nodes with no label are numbered, after `anonymous`.
    The file's `place` in a folder sets its blank nodes and relative IRIs apart from other files'.
    """
    import pyoxigraph as ox

    name = RDF_SYNTAXES[format_suffix(file)]
    if name == "RDF_XML" and re.match(rb"(?i)\s*(@?prefix|@?base|#)", first_bytes(file)):
        name = "TURTLE"  # Ontology editors save Turtle as .owl too.
    syntax, has_lines = getattr(ox.RdfFormat, name), name.startswith("N_")
    scope = f"_:{place}/" if place else "_:"
    serial = (f"{scope}{anonymous}-{number}" for number in count(1))
    labels = defaultdict[str, str](serial.__next__)

    def blank(label: str) -> str:
        return labels[label] if not has_lines and _RANDOM_LABEL.fullmatch(label) else scope + label

    counts, total = {"triples": 0, "attribute triples": 0}, 0
    base = _BASE + quote(place) if place or name in ("TURTLE", "TRIG") else None
    try:
        blocks = {"RDF_XML": plain_xml, "JSON_LD": self_contained}.get(name, _blocks)(file)
        quads = parse_lines(file, syntax, log) if has_lines else parse(file, blocks, syntax, base)
        while True:
            edges, values, nested, size = _next_batch(quads, blank)
            if not size:
                break
            check_growth(file, total := total + size)  # Prefixes make a few bytes stand for many.
            if nested:
                log.set_aside(SetAside(str(file), "triples about triples", len(nested), nested[0]))
            counts["triples"] += len(edges) // 3
            counts["attribute triples"] += len(values) // 5
            limits.check_count(file, sum(counts.values()), limits.ROWS, "triples")
            yield _columns(edges, 3), _columns(values, 5)
    except SyntaxError as error:
        where = f"{file}:{error.lineno}" if error.lineno and name != "JSON_LD" else file
        raise InputError(f"{where}: not valid {syntax.name}: {cause_of(error)}") from None
    except MemoryError:  # What the parser raises when one token outgrows its buffer.
        raise InputError(
            f"{file}: a term is over the limit of {limits.LINE_BYTES:,} bytes. "
            "Is a quote or a bracket never closed?"
        ) from None
    log.read(file, syntax.name, counts)


def _blocks(file: File) -> Iterator[bytes]:
    with open_bytes(file) as stream:
        yield from read_blocks(stream)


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
    return [_relative(pa.array(cells[column::width], pa.string())) for column in range(width)]


def _relative(iris: pa.Array) -> pa.Array:
    if pc.any(pc.starts_with(iris, _SCHEME)).as_py():
        for start, spelling in _AS_SPELT.items():
            iris = pc.replace_substring_regex(iris, f"^{_SCHEME}{start}", spelling)
    return iris
