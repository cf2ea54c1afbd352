#!/usr/bin/env python
"""Coverage-guided fuzzing of the readers and of the parser of values. Needs `pip install atheris`.

    scripts/fuzz_readers.py CORPUS_FOLDER -max_total_time=240 -timeout=10 -rss_limit_mb=2000

An input's first byte chooses what the rest is read as. Any exception but InputError is a finding,
and so is a crash, a hang, or a load that breaks one of the graph's promises. The options are
libFuzzer's; give a finding's file in place of the folder to run it again.
"""

import gzip
import io
import pickle
import sys
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path

import atheris
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

with atheris.instrument_imports(include=["kgalign"]):
    from kgalign.errors import InputError
    from kgalign.features.values import parse_values
    from kgalign.graph import KnowledgeGraph
    from kgalign.io import inspect, load
    from kgalign.io.graphs import read_graph
    from kgalign.io.images import read_images
    from kgalign.io.keyed import Keys
    from kgalign.io.links import read_links
    from kgalign.io.links.review import read_review
    from kgalign.io.log import Log
    from kgalign.io.names import read_names
    from kgalign.io.schema import Choices
    from kgalign.io.schema_file import read_choices
    from kgalign.io.tables import json_rows, parquet  # noqa: F401 (to instrument them)

KEYS = [Keys(pa.array(["a", "b"]), pa.array(["0", "1"]))]

# Arrow's regular expressions and the compiled parsers give no coverage, so here are their words.
WORDS = (
    '" "" \t \n \r \r\n , ; | @@@ # ^^ @en <e:a> _: \\u \\U0010ffff \\ud800 \ufeff \xa0 ² ٣ ½ '
    "head relation tail id value lang left right label decision sep= @prefix "
    "name source target type key ignored edges triples reference names table :TYPE match "
    "e99 e-99 - + . / : ## 0000 9999 31 sep T12:00 pm Z &e; &#13; ]]> <<( )>> *a &a ! {} []"
)
ID_LAYOUT = ["ent_ids_1", "triples_1", "ent_ids_2", "triples_2", "ref_pairs", "training_attrs_1"]


def check(graph: KnowledgeGraph) -> None:
    entities = graph.entities.to_pylist()
    assert len(set(entities)) == len(entities)
    graph.literals.validate(full=True)


def graph(path: Path) -> None:
    check(found := read_graph(path, None, Choices(), "left", Log()))
    printed = read_choices(tomllib.loads(inspect(path)))
    again = read_graph(path, None, printed, "left", Log())
    assert again.entities.equals(found.entities) and again.literals.equals(found.literals)


def schema(path: Path) -> None:
    table = path.with_name("table.csv")
    table.write_text("id,name,boss,tags\n1,Ann,2,a;b\n2,Bob,1,\n")
    check(read_graph(table, None, read_choices(path), "left", Log()))


def tables(path: Path) -> None:
    graph(unpacked(path, ["people.csv", "clubs.csv", "knows.tsv"]))


def attributes(path: Path) -> None:
    check(read_graph([], path, Choices(), "left", Log()))


def links(path: Path) -> None:
    read_links(path, Log())


def review(path: Path) -> None:
    read_review(path, Log())


def names(path: Path) -> None:
    read_names(path, KEYS, Log())


def images(path: Path) -> None:
    read_images(path, KEYS, Log())


def unpacked(path: Path, names: list[str]) -> Path:
    """A folder of files with these names, whose contents stand between form feeds."""
    folder = path.with_name(path.name + ".folder")
    folder.mkdir(exist_ok=True)
    contents = path.read_bytes().split(b"\f") + [b""] * len(names)
    for name, content in zip(names, contents, strict=False):
        (folder / name).write_bytes(content)
    return folder


def id_layout(path: Path) -> None:
    check(load(unpacked(path, ID_LAYOUT)).left)


def values(path: Path) -> None:
    text = path.read_bytes().decode(errors="ignore").split("\n")
    rows = np.arange(len(text))
    parsed = parse_values(pa.table({"entity": rows, "attribute": rows // 4, "value": text}))
    assert all(parsed.text.to_pylist())
    assert not np.isinf(parsed.number).any()


def saved(save: Callable[[io.BytesIO], None]) -> bytes:
    save(stream := io.BytesIO())
    return stream.getvalue()


TARGETS: list[tuple[Callable[[Path], object], str, bytes]] = [
    (graph, "csv", b'Title\n\nhead,relation,tail\na,r,"b,\n""c"\n# no\nb,born,1990-01-02,\n'),
    (graph, "tsv", b'<e:a>\tr\t"x\\u00e9"@en\r\ne:b\tr\t5^^<e:t>\r\ne:b\tname\t"open\r\n'),
    (graph, "csv", b'People\nrec_id,first,last,boss,type\n1,Ann,"Lee, Jr",2,P\n2,Bo,Ray,,P\n'),
    (graph, "csv", b"source,target,weight\na,b,0.5\nb,a,1\n"),
    (
        graph,
        "tsv",
        b"id\tnode1\tlabel\tnode2\nE\tQ1\tP\t'a'@en\nF\tE\tP\t^1990-01-00T00:00:00Z/10\n",
    ),
    (graph, "jsonl", b'{"id":1,"a":{"b":[1,"x"]},"c":null}\n{"id":2,"a":[{"b":true}],"c":1.5}\n'),
    (graph, "json", b'{"nodes":[{"id":"a","name":"A"}],"links":[{"source":"a","target":"a"}]}'),
    (
        graph,
        "jsonld",
        b'{"@context":{"@vocab":"e:","k":{"@type":"@id"}},"@id":"a","k":"b","n":[1]}',
    ),
    (tables, "d", b"id,name,club_id\n1,Ann,1\n2,Bo,1\n\fid,name\n1,Ajax\n\fsource\ttarget\n1\t2\n"),
    (
        tables,
        "d",
        b"id:ID(P),n:int[],:LABEL\n1,2;3,A\n\f:ID(C)\n1\n\f:START_ID(P)\t:END_ID(C)\n1\t1\n",
    ),
    (
        schema,
        "toml",
        b'rows="entities"\nkey=["id"]\nheader=1\ndelimiter=","\nquote="\'"\nencoding="latin1"\n'
        b'[columns]\nboss="reference"\ntags={role="class",separator=";"}\n',
    ),
    (links, "csv", b"id_l,id_r,match,score,note\na,b,yes,0.9,x\nc,d,-1,5%,\n"),
    (graph, "csv.gz", gzip.compress(b"x;y;z\n1;r;2\n2;s;1\n")),
    (attributes, "csv", b's|p|o|lang|datatype\na|p|"5"^^xsd:int||\nb|p|x|fr|<e:t>\n'),
    (graph, "ttl", b'@prefix : <e:> . :a :p [ :q "x\\u00e9"@fr, 1 ], <<( :a :p :b )>>, (_:b) .'),
    (graph, "nq", b'<e:a> <e:p> "x"^^<e:t> <e:g> .\n_:b <e:p> <e:\\u00e9> .\n'),
    (
        graph,
        "rdf",
        b'<?xml version="1.0" encoding="latin1"?><!DOCTYPE r [<!ENTITY e "e:">]><r:RDF xmlns="e:" '
        b'xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><T r:about="&e;a"><p xml:lang="fr">'
        b'x</p><q r:parseType="Literal"><b/></q></T></r:RDF>',
    ),
    (
        graph,
        "pq",
        saved(lambda to: pq.write_table(pa.table({"id": ["a"], "p": [[1]], "o": [0.5]}), to)),
    ),
    (links, "ttl", b"@prefix l: <e:> .\nl:a\tl:b\n"),
    (links, "txt", b"<e:a> <SameAs> <e:b> .\nb = c\n"),
    (
        links,
        "tsv",
        b'#curie_map:\n#  l: "e:\\u00e9"\nsubject_id\tobject_id\tpredicate_modifier\nl:a\tl:b\t\n',
    ),
    (
        links,
        "xml",
        b"<Alignment><Cell><entity1 resource='a'/><entity2 resource='b'/>"
        b"<relation>=</relation></Cell></Alignment>",
    ),
    (review, "csv", b"left,right,decision\n'=a,\"b,'-\",yes\nc,d,\n"),
    (names, "csv", b'id,name\na,"Ann"@en\nb,\n'),
    (names, "json", b'[[0, ["an", "n"]], ["1", "B"], [2, null]]'),
    (images, "npy", saved(lambda to: np.save(to, np.ones((2, 2), "f4")))),
    (images, "npz", saved(lambda to: np.savez(to, ids=["a"], vectors=np.ones((1, 2))))),
    (images, "pkl", pickle.dumps({np.int64(0): np.ones(2), 1: [1.0, 2.0]}, 2)),
    (images, "pkl", pickle.dumps({"a": np.ones(2, "f4")}, 5)),
    (values, "txt", b"1,234.5\n-1e9\n9 Sep 1990\n1783-##-##\n19900909\n1/2/2003 10:00 am\n"),
    (values, "txt", "-383-1-1T00:00Z\nMay 5th, 990\n１２\n1'000,5\n2001-02\né x\n".encode()),
    (id_layout, "ids", b"0\ta\n1\t\n\f0\t5\t1\n\f2\tx\n\f2\t6\t2\n\f0\t2\n\fa\tp\tq\n"),
]


def main() -> None:
    if not (corpus := Path(sys.argv[1])).is_file():
        corpus.mkdir(exist_ok=True)
        for number, (_, _, example) in enumerate(TARGETS):
            (corpus / f"example-{number}").write_bytes(bytes([number]) + example)
    with tempfile.TemporaryDirectory() as folder:

        @atheris.instrument_func
        def read(data: bytes) -> None:
            target, suffix, _ = TARGETS[int.from_bytes(data[:1]) % len(TARGETS)]
            path = Path(folder, f"{target.__name__}.{suffix}")
            path.write_bytes(data[1:])
            try:
                target(path)
            except InputError as error:
                named = folder in str(error) or "is empty" in str(error)
                assert named, "A message must name the file."

        words = Path(folder, "words")
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in WORDS.split(" "))
        words.write_text("".join(f'"{word}"\n' for word in escaped))
        atheris.Setup([*sys.argv, f"-dict={words}"], read)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
