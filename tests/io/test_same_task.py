"""One pair of graphs gives one task, array for array, whatever the format and the row order."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rdflib
from spelling import assert_same_task, edges, pairs, values

from kgalign.graph import synthetic_pair
from kgalign.io import load

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:NTSerializer")

TASK = synthetic_pair(60, seed_ratio=1)
GRAPHS = (TASK.left, TASK.right)
LINKS = sorted(pairs(TASK))
HEADER = ["head", "relation", "tail"]


def shuffled(rows):
    return random.Random(len(rows)).sample(sorted(rows, key=str), len(rows))


def value_rows(graph):
    return shuffled(
        [
            (entity, attribute, f'"{value}"^^<{datatype}>' if datatype else value)
            for entity, attribute, value, datatype in values(graph, "datatype")
        ]
    )


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def parquet(rows):
    stream = io.BytesIO()
    pq.write_table(arrow(rows), stream)
    return stream.getvalue()


def arrow(rows):
    return pa.table(list(map(list, zip(*rows, strict=True))), names=HEADER)


def check(sources, **options):
    task = load(*sources, **{"links": shuffled(LINKS), "seed_ratio": 0.4, "seed": 3} | options)
    assert_same_task(task, TASK.split(0.4, seed=3))


TABLES = {
    "tsv": lambda rows: "".join("\t".join(row) + "\n" for row in rows).encode(),
    "header.tsv": lambda rows: delimited([HEADER, *rows], delimiter="\t"),
    "csv": delimited,
    "header.csv": lambda rows: delimited([HEADER, *rows], quoting=csv.QUOTE_ALL),
    "txt": lambda rows: delimited(rows, delimiter=" "),
    "csv.gz": lambda rows: gzip.compress(delimited(rows)),
    "csv.bz2": lambda rows: bz2.compress(delimited(rows)),
    "csv.xz": lambda rows: lzma.compress(delimited(rows)),
    "csv.zst": lambda rows: pa.compress(delimited(rows), "zstd", asbytes=True),
    "parquet": parquet,
    "jsonl": lambda rows: "\n".join(map(json.dumps, arrow(rows).to_pylist())).encode(),
}
IN_MEMORY = {
    "arrow": arrow,
    "pandas": lambda rows: pd.DataFrame(rows, index=range(5, len(rows) + 5)),
    "categories": lambda rows: pd.DataFrame(rows, columns=HEADER).astype("category"),
    "dict": lambda rows: arrow(rows).to_pydict(),
    "list": list,
}


@pytest.mark.parametrize("mixed", [False, True], ids=["attributes beside", "one table"])
@pytest.mark.parametrize("kind", [*TABLES, *IN_MEMORY])
def test_tables(write, kind, mixed):
    def source(name, rows):
        rows = shuffled(rows)
        return (
            write(f"{name}.{kind}", TABLES[kind](rows)) if kind in TABLES else IN_MEMORY[kind](rows)
        )

    if mixed:
        check([source(n, [*edges(g), *value_rows(g)]) for n, g in enumerate(GRAPHS)])
    else:
        beside = tuple(source(f"values{n}", value_rows(g)) for n, g in enumerate(GRAPHS))
        check([source(n, edges(g)) for n, g in enumerate(GRAPHS)], attributes=beside)


@pytest.mark.parametrize(
    ("suffix", "syntax"),
    [
        ("nt", "nt"),
        ("NT.gz", "nt"),
        ("ttl", "turtle"),
        ("owl", "turtle"),
        ("rdf", "xml"),
        ("rdf.gz", "pretty-xml"),
        ("nq", "nquads"),
        ("trig", "trig"),
    ],
)
def test_rdf(write, monkeypatch, suffix, syntax):
    # rdflib's Turtle would otherwise respell doubles.
    monkeypatch.setattr("rdflib.term._PLAIN_LITERAL_TYPES", ())
    sources = []
    for number, graph in enumerate(GRAPHS):
        dataset = rdflib.Dataset()
        named = dataset.graph(rdflib.URIRef("urn:graph"))
        for edge in edges(graph):
            named.add(tuple(map(rdflib.URIRef, edge)))
        for entity, attribute, value, datatype in values(graph, "datatype"):
            literal = rdflib.Literal(value, datatype=datatype, normalize=False)
            named.add((rdflib.URIRef(entity), rdflib.URIRef(attribute), literal))
        data = (
            (dataset if syntax in ("nquads", "trig") else named).serialize(format=syntax).encode()
        )
        sources.append(write(f"{number}.{suffix}", gzip.compress(data) if "gz" in suffix else data))
    check(sources)


def test_openea_folder(write):
    for number, graph in enumerate(GRAPHS, start=1):
        write(f"rel_triples_{number}", TABLES["tsv"](edges(graph)))
        write(f"attr_triples_{number}", TABLES["tsv"](value_rows(graph)))
    check([write("ent_links", TABLES["tsv"](LINKS)).parent], links=None)


def test_mmkg_folders(write):
    folders = []
    for name, graph in zip("AB", GRAPHS, strict=True):
        lines = "".join("<{}> <{}> <{}> .\n".format(*edge) for edge in edges(graph))
        folders.append(write(f"{name}/{name}_EntityTriples.txt", lines).parent)
        write(f"{name}/{name}_NumericalTriples.txt", TABLES["tsv"](value_rows(graph)))
    links = "".join(f"<{left}> <SameAs> <{right}> .\n" for left, right in LINKS)
    check(folders, links=write("B/B_SameAsLink.txt", links))
