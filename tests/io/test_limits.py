"""Each limit refuses a file by name. Those that are slow to reach are lowered for the test."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import subprocess
import sys
import tracemalloc
import zipfile
from functools import partial
from unittest.mock import Mock

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import read_links
from spelling import edges, load_left

from kgalign.errors import InputError
from kgalign.io import limits, lines, load

GRAPH = [("a", "r", "b")]
RDF = '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="e:">{}</r:RDF>'
READ = {
    "graph": load_left,
    "links": read_links,
    "names": lambda path: load_left(GRAPH, names=path),
    "images": lambda path: load_left(GRAPH, images=path),
}
GROWTH = "expands to over 300 times its size"
LONG = "x" * 200_000


@pytest.fixture(autouse=True)
def lowered(monkeypatch):
    for name, most in {"LINE_BYTES": 1 << 17, "FREE_BYTES": 1 << 16, "LINES_ABOVE": 100}.items():
        monkeypatch.setattr(limits, name, most)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1 << 16)


def saved(save):
    stream = io.BytesIO()
    save(stream)
    return stream.getvalue()


def parquet(*columns, **options):
    table = pa.table(list(columns), names=[f"c{i}" for i in range(len(columns))])
    return saved(lambda stream: pq.write_table(table, stream, store_schema=False, **options))


def repeated(text, rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), [text])


def npy_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    return saved(lambda stream: np.lib.format.write_array_header_1_0(stream, header))


def bzip2_in_zip(stream):
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.npy", saved(lambda inner: np.save(inner, [1.0])))


def doubled(container, times):
    """Nested so that it is small in a pickle, and has 2**times leaves."""
    value = container([1.0])
    for _ in range(times):
        value = container([value, value])
    return value


def chained_terms(count, order=iter):
    context = {f"t{n}": f"t{n + 1}:" for n in order(range(count))}
    return json.dumps({"@context": context, "@id": "e:a", "t0": 1})


def zipped(files):
    def save(stream):
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    return saved(save)


def far_cell(place, stream):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[place] = "id"
    book.save(stream)


FILES = [
    ("graph", "a.tsv", lambda: f"a\tr\tb\na\tr\t{LONG}\n", ":2: .* 131,072 bytes a line"),
    ("links", "l.csv", lambda: LONG, ":1: .* bytes a line"),
    ("names", "n.csv", lambda: f"a,{LONG}", ":1: .* bytes a line"),
    ("graph", "a.csv", lambda: 'a,r,b\na,r,"' + "a,r,b\n" * 40_000, ":2: .* never closed"),
    ("graph", "a.csv", lambda: "a," * 20_000, ":1: .* 16,384 columns"),
    ("graph", "a.csv", lambda: "a,r,b\n" * 200 + "a," * 20_000, ":201: .* 16,384 columns"),
    ("graph", "a.csv", lambda: "\n" * 200, "100 lines above the table"),
    ("graph", "a.nt", lambda: f'<a> <p> "{LONG}" .', "bytes a line"),
    ("graph", "a.ttl", lambda: f'<a> <p> "{LONG * 90}" .', "a term is over the limit"),
    ("graph", "a.ttl", lambda: "<a> <p> " + "<<( <a> <p> # )>>\n" * 100_000, "nested triples"),
    ("graph", "a.ttl", lambda: "<a> <p> " + "<<( <a)>> <p> " * 100_000, "not valid|nested"),
    ("graph", "a.nt", lambda: "<a> <p> " + "<<( <a> <p> " * 9_000, "1,000 nested triples"),
    ("graph", "a.jsonld", lambda: '{"e:p":' * 500 + "1" + "}" * 500, "100 nested values"),
    ("graph", "a.jsonld", lambda: '{"e:p":' * 50_000 + "1" + "}" * 50_000, "100 nested values"),
    ("graph", "a.jsonld", lambda: chained_terms(20_000), "bytes a term of the @context"),
    ("graph", "a.jsonld", lambda: chained_terms(20_000, reversed), "bytes a term of the @context"),
    ("graph", "a.jsonl", lambda: '{"a":' * 500 + "1" + "}" * 500, "100 nested values"),
    ("graph", "a.jsonl", lambda: '{"a":1}\n' * 200 + '{"a":' + "[" * 130_000, ":201: .* nested"),
    ("graph", "a.jsonl", lambda: '{"a":' + "[" * 20_000 + "]" * 20_000 + "}", "100 nested values"),
    ("graph", "a.jsonl", lambda: "".join(f'{{"{n}":1}}\n' for n in range(5000)), GROWTH),
    ("graph", "a.json", lambda: json.dumps([{n: 1} for n in range(20_000)]), "16,384 columns"),
    ("graph", "a.zip", lambda: zipped({"a.tsv": "a\tr\tb\n" * 400_000}), GROWTH),
    ("graph", "a.zip", lambda: zipped({"a.tsv.gz": gzip.compress(b"a\tr\tb\n" * 10**6)}), GROWTH),
    ("graph", "a.zip", lambda: saved(bzip2_in_zip), "not compressed by deflate"),
    ("graph", "a.zip", lambda: zipped({f"{n}.csv": "" for n in range(1001)}), "1,000 tables"),
    ("graph", "a.tsv.zst", lambda: pa.compress(b"a\tr\tb\n" * 10**6, "zstd", True), GROWTH),
    ("graph", "a.xlsx", lambda: saved(partial(far_cell, "XFD1048576")), GROWTH),
    ("graph", "a.xlsx", lambda: saved(partial(far_cell, "BZ1048576")), GROWTH),
    ("graph", "a.ttl", lambda: "<a> <p> " + "<<( <a> <p> " * 100_000, "1,000 nested triples"),
    ("graph", "a.ttl", lambda: f"@prefix : <e:{LONG}> ." + ":a :b :c ." * 9999, GROWTH),
    ("graph", "a.rdf", lambda: RDF.format("<a>" * 2000), "1,000 nested elements"),
    ("graph", "a.rdf", lambda: RDF.format(f"<a><p>{LONG}</p></a>" + " " * len(LONG)), "an element"),
    (
        "links",
        "l.xml",
        lambda: "<Alignment " + " ".join(f'a{i}=""' for i in range(2000)) + "/>",
        "1,000 XML attributes",
    ),
    ("links", "l.tsv", lambda: f"@prefix p: <{LONG[:5000]}> .\np:a\tp:b\n", "bytes a prefix"),
    (
        "links",
        "l.tsv",
        lambda: "#a: " + "[" * 600 + "\nsubject_id\tobject_id\na\tb\n",
        "not SSSOM's YAML",
    ),
    ("graph", "a.parquet", lambda: parquet(*[repeated("a", 10**6)] * 3), GROWTH),
    ("graph", "a.parquet", lambda: parquet(*[repeated(LONG[:999], 9999)] * 3), GROWTH),
    ("graph", "a.parquet", lambda: parquet(["a"], ["r"], [LONG], compression=None), "bytes a row"),
    ("names", "n.json", lambda: "[" * 100_000, "nested values"),
    ("images", "v.npy", lambda: npy_header((10**12, 0)), "the vectors are empty"),
    ("images", "v.npy", lambda: npy_header((10**9, 4096)), "cannot be read"),
    ("images", "v.npy", lambda: npy_header((1, 70_000)) + bytes(280_000), "65,536 numbers"),
    ("images", "v.npz", lambda: saved(lambda s: np.savez_compressed(s, np.zeros(10**6))), GROWTH),
    ("images", "v.npz", lambda: saved(bzip2_in_zip), "not compressed as numpy does"),
    (
        "images",
        "v.pkl",
        lambda: pickle.dumps(dict.fromkeys(range(9999), np.ones(9999, "u1"))),
        GROWTH,
    ),
    ("images", "v.pkl", lambda: pickle.dumps({"a": doubled(list, 30)}), "cannot be read"),
    ("images", "v.pkl", lambda: b"}K\x01" + b"2\x86" * 60 + b"K\x01s.", "cannot be read"),
    ("images", "v.pkl", lambda: b"Nr\xff\xff\xff\x7f.", "expected a dict"),
]


@pytest.mark.parametrize(
    ("role", "name", "content", "message"), FILES, ids=[f"{row[1]} {row[3]}" for row in FILES]
)
def test_a_file_over_a_limit_is_refused(write, role, name, content, message):
    path = write(name, content())
    with pytest.raises(InputError, match=message) as refusal:
        READ[role](path)
    assert str(refusal.value).startswith(str(path))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_file_is_refused_before_it_is_unpacked(write, suffix, module):
    load_left(GRAPH)  # Imports are not what is measured.
    gigabyte = module.compress(b" " * (1 << 20)) * 1024
    for role, kind in [
        *[("graph", kind) for kind in ("tsv", "nt", "rdf", "parquet")],
        *[("images", kind) for kind in ("npy", "npz", "pkl")],
        ("links", "csv"),
        ("names", "json"),
    ]:
        path = write(f"a.{kind}.{suffix}", gigabyte)
        tracemalloc.start()
        try:
            with pytest.raises(InputError, match=f"{GROWTH}|over the limit|cannot be read|XML"):
                READ[role](path)
            assert tracemalloc.get_traced_memory()[1] < 40 << 20
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_growth_is_what_refuses_well_formed_rows(write, suffix, module):
    with pytest.raises(InputError, match=GROWTH):
        load_left(write(f"a.tsv.{suffix}", module.compress(b"a\tr\tb\n" * 400_000)))


def understated(content):
    """The file, with metadata that says that its pages are small."""
    metadata = pq.read_metadata(io.BytesIO(content))
    start = len(content) - 8 - metadata.serialized_size
    size, spelt = 2 * metadata.row_group(0).column(0).total_uncompressed_size, b""
    while size:  # As Thrift spells an integer.
        spelt, size = spelt + bytes([size & 127 | (size > 127) << 7]), size >> 7
    small = b"\x82" + b"\x80" * (len(spelt) - 2) + b"\x00"
    content = content[:start] + content[start:].replace(spelt, small)
    assert pq.read_metadata(io.BytesIO(content)).row_group(0).column(0).total_uncompressed_size == 1
    return content


DELTA = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY", "compression": "zstd"}
TEXT = np.random.default_rng(0).bytes(10_000).hex()


@pytest.mark.parametrize(
    "content",
    [
        lambda: understated(parquet(["x" * 10**8], use_dictionary=False, compression="zstd")),
        lambda: parquet(pa.repeat(TEXT, 10_000), **DELTA),
        lambda: parquet(pa.ListArray.from_arrays([0, 10_000], pa.repeat(TEXT, 10_000)), **DELTA),
        lambda: parquet(pa.ListArray.from_arrays([0, 10_000], repeated(TEXT, 10_000))),
        lambda: parquet(pa.DictionaryArray.from_arrays([None, *[0] * 10_000], [TEXT])),
        lambda: parquet(pa.nulls(10_000, pa.binary(20_000))),
    ],
    ids=[
        "understated page",
        "delta",
        "delta in a list",
        "dictionary in a list",
        "dictionary after a null",
        "wide nulls",
    ],
)
def test_parquet_is_refused_before_arrow_spells_it_out(write, content):
    program = (
        "import sys, pyarrow, kgalign\n"
        "from kgalign.io import limits\n"
        "from kgalign.io.tables import parquet\n"
        "limits.FREE_BYTES, parquet._BATCH_BYTES = 1 << 16, 1 << 20\n"
        "try: kgalign.load(sys.argv[1], sys.argv[1])\n"
        "except kgalign.InputError as error: print(error)\n"
        "print(pyarrow.default_memory_pool().max_memory())"
    )
    command = [sys.executable, "-c", program, write("a.parquet", content())]
    message, peak = subprocess.check_output(command, text=True).splitlines()
    assert GROWTH in message and int(peak) < 50e6  # Each would take 100 MB or more.


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_honest_parquet_in_those_encodings_is_read(write, version):
    table = pa.table({"id": ["a", "b"], "tags": [["x", "y"], []], "name": ["Ann", None]})
    content = saved(lambda to: pq.write_table(table, to, 1, data_page_version=version, **DELTA))
    assert len(load_left(write("a.parquet", content)).left.literals) == 3


def test_damaged_parquet_is_read_or_refused_and_never_ends_the_process(write):
    content = parquet(["a", "b"], [[1], []], [0.5, None])
    rng, refused = np.random.default_rng(0), 0
    for place in rng.choice(len(content), 300, replace=False):
        damaged = bytearray(content)
        damaged[place] ^= 1 << rng.integers(8)
        try:
            load_left(write("a.parquet", bytes(damaged)))
        except InputError as error:
            refused += "a.parquet" in str(error)
    assert refused > 100


def test_compressed_parquet_is_read(write):
    path = write("a.parquet.gz", gzip.compress(parquet(["a"], ["r"], ["b"])))
    assert edges(load_left(path).left) == set(GRAPH)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "a,r,b\n" * 3), ("a.nt", "<a> <r> <b> .\n" * 3), ("a.pq", parquet(*[[*"abc"]] * 3))],
    ids=["text", "RDF", "Parquet"],
)
def test_rows_are_counted(write, monkeypatch, name, content):
    monkeypatch.setattr(limits, "ROWS", 3)
    load_left(write(name, content))
    monkeypatch.setattr(limits, "ROWS", 2)
    with pytest.raises(InputError, match="over the limit of 2 "):
        load_left(write(name, content))


def test_an_h5_vector_is_measured_before_it_is_read(write, tmp_path):
    write("G_ImageIndex.txt", "a\tIMG\n")
    with h5py.File(tmp_path / "G_ImageData.h5", "w") as store:
        store.create_dataset("IMG", (10**11,), "f4", chunks=(1024,))
    with pytest.raises(InputError, match="65,536 numbers a vector"):
        load_left(GRAPH, images=tmp_path / "G_ImageData.h5")


def test_names_in_the_id_layout(write):
    with pytest.raises(InputError, match=r"ent_ids_1: .* 4,096 bytes a name"):
        load(write("ids/ent_ids_1", f"0\t{LONG[:5000]}\n").parent)


@pytest.mark.parametrize(
    "error",
    [
        pa.ArrowCapacityError("array cannot contain more than 2147483646 bytes"),
        pa.ArrowInvalid("Take operation overflowed binary array capacity"),
    ],
)
def test_arrow_s_errors_on_2_gb_of_text_are_explained(monkeypatch, error):
    monkeypatch.setattr("kgalign.graph.GraphBuilder.build", Mock(side_effect=error))
    with pytest.raises(InputError, match="over the limit of 2 GB of text"):
        load_left(GRAPH)
