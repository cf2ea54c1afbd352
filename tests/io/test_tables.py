import csv
import gzip
import io

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from spelling import edges, load_left, set_aside, values

from kgalign.errors import InputError
from kgalign.io import lines
from kgalign.io.schema import Dialect
from kgalign.io.tables.blocks import BlockParser

ROWS = "007,knows,NA\nNA,likes,null\nnull,knows,1.0\n1.0,likes,007\n"
CLEAN = "head,relation,tail\n" + ROWS
EDGES = {tuple(line.split(",")) for line in ROWS.split()}


def each_line(text, change):
    return "".join(change(line.split(",")) + "\n" for line in text.split())


AS_SAVED = {
    "clean": lambda text: text,
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": str.strip,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", "  "),
    "quoted": lambda text: each_line(text, lambda row: ",".join(f'"{cell}"' for cell in row)),
    "quoted and padded": lambda text: each_line(
        text, lambda row: ",".join(f' "{c}" ' for c in row)
    ),
    "padded": lambda text: text.replace(",", " ,\u00a0"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n  \n"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "one trailing separator": lambda text: text.replace("null\n", "null,\n"),
    "sep line": lambda text: "sep=,\n" + text,
    "comments": lambda text: "# Exported: today, by me, for you\n" + text + "# The end\n",
}


@pytest.mark.parametrize("clean", [CLEAN, ROWS], ids=["header", "no header"])
@pytest.mark.parametrize("change", AS_SAVED)
def test_files_as_people_save_them(write, change, clean):
    assert edges(load_left(write("a.csv", AS_SAVED[change](clean))).left) == EDGES


@pytest.mark.parametrize(
    "text",
    [
        "Who knows whom\n\n" + CLEAN,
        "Who knows whom,,\n,,\n" + CLEAN,
        "Friends, rivals, and others\n" + CLEAN,
        " Subject ID ,PREDICATE,object_uri\n" + ROWS,
        "person,relation,acquaintance\n" + ROWS,
        "0,1,2\n" + ROWS,
        ("\ufeff" + CLEAN) * 2,
        each_line(CLEAN, lambda row: ",".join(["note", *reversed(row)])),
    ],
)
def test_headers_and_titles(write, text):
    assert edges(load_left(write("a.csv", text)).left) == EDGES


def test_an_unknown_header_is_told_from_serial_identifiers(write):
    task = load_left(write("a.csv", "Subjekt;Prädikat;Objekt\nq1;p;q2\nq2;p;q1\n"))
    assert edges(task.left) == {("q1", "p", "q2"), ("q2", "p", "q1")}
    assert "'Subjekt', 'Prädikat', 'Objekt'" in task.summary.lines()[1]


def test_every_row_is_accounted_for(write):
    path = write("a.csv", "My graph\n" + CLEAN + "\n007,knows,NA\n,knows,NA\nNA,knows,\n")
    task = load_left(path)
    assert edges(task.left) == EDGES
    assert set_aside(task) == {
        "lines above the table": 1,
        "empty rows and comments": 1,
        "repeated triples": 1,
        "rows with an empty cell": 2,
    }
    line = f"Set aside from {path}: 2 rows with an empty cell, such as 'line 9: knows NA'"
    assert line in task.summary.lines()


def test_stray_quotes_between_tabs_swallow_no_rows(write):
    rows = [("a", "r", '"open'), ("b", "r", "c"), ("c", "r", 'disk 5"'), ('"Al" G', "r", '"never')]
    path = write("a.tsv", "".join("\t".join(row) + "\n" for row in rows))
    assert edges(load_left(path, attributes=([], None)).left) == set(rows)


def test_stray_quotes_between_tabs_swallow_no_rows_across_an_empty_line(write):
    path = write("a.tsv", 'a\tr\t"open\n\nb\tr\tc\nc\tr\tdisk 5"\n')
    assert len(load_left(path, attributes=([], None)).left.triples) == 3


def test_a_quoted_cell_may_be_long(write):
    shape = "1 2," * 50_000 + "3 4"
    task = load_left(write("a.csv", f'entity,attribute,value\na,shape,"{shape}"\n'))
    assert values(task.left) == {("a", "shape", shape)}


CELLS = st.text("ab\", ;\t\n\r'=é語<>", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(
    max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.integers(24, 200),
)
def test_whatever_the_csv_module_writes_reads_back(write, rows, delimiter, quoting, block):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("s", "p", "o"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_BYTES", block)
        task = load_left(write("a.csv", text.getvalue()), attributes=([], None))
    assert edges(task.left) == set(rows)


@settings(
    max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.lists(st.sampled_from([*'",;\t\n\r #@<>.\0é', "a,b,c\n", "s", "@@@", "^^", "1"])))
def test_any_text_is_a_graph_or_a_message(write, pieces):
    path = write("a.csv", "".join(pieces))
    try:
        assert "" not in load_left(path).left.entities.to_pylist()
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize("block", [32, 1 << 20])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            CLEAN + "\na,b\n",
            "a.csv:7: expected 3 columns separated by commas, but found 2",
        ),
        ("a.csv", CLEAN + "a,b,c,d\n", "a.csv:6: .* found 4 .* Put quotes"),
        ("a.csv", ROWS.replace("\n", ",\n") + "a,b,c,d\n" + "a,b,c,\n", "a.csv:5: .* found 4"),
        ("a.csv", CLEAN + 'a,b,"c\nd"\na,b,"e\n' + ROWS, "a.csv:8: a quoted cell is not closed"),
        ("a.csv", "A title\n" + ROWS, "a.csv:1: .* If this is a title"),
        ("a.csv", "a,b,c,d\n", "a.csv: can't tell what its rows are: it has 4 columns"),
        ("a.csv", (CLEAN + "é,b,c\n").encode("cp1252"), "a.csv:6: this is not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "a.csv:1: this is not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16-le"), "a.csv:1: this is not UTF-8"),
        ("a.csv", "", "a.csv: the graph is empty"),
        ("a.csv", "head,relation,tail\n", "a.csv: the graph is empty"),
        ("a.csv", "a,r,\nb,r,\n", "most rows have an empty cell"),
        ("a.csv", "".join(f"a{i},b{i},r\n" for i in range(30)), "should be the relation"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "a.csv.gz: cannot be read"),
        ("a.csv.bz2", CLEAN, "a.csv.bz2: cannot be read"),
        ("a.parquet", CLEAN, "a.parquet: cannot be read"),
        ("a.txt", "@prefix : <e:> .\n:a :p :b .\n", "this looks like RDF"),
        ("a.txt", "one\ntwo\n", "'one' is not clearly a header"),
        ("a.xlsx", "PK", "a.xlsx: cannot be read as a workbook"),
    ],
    ids=lambda value: "",
)
def test_faults_are_named(write, monkeypatch, name, content, message, block):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block)
    with pytest.raises(InputError, match=message):
        load_left(write(name, content))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nowhere.tsv", "nowhere.tsv: no such file"),
        ("n" * 300, "file name too long"),
        (42, "expected a path or a table, not int"),
        (["a.tsv", "b.tsv"], "must be a tuple of cells"),
        ([("a", "x"), ("b", "y")], "can't tell what its rows are: it has no header"),
        (pa.table({"s": ["x"], "p": ["y"], "o": [[1]]}), "the column 'o' holds lists"),
    ],
)
def test_sources_that_are_no_table_of_triples(source, message):
    with pytest.raises(InputError, match=message):
        load_left(source)


def test_typed_columns_are_read_as_they_would_be_written():
    triples = pd.DataFrame({"s": [1, 2], "p": "r", "o": [2.0, None]})
    mixed = pd.DataFrame({"entity": 1, "attribute": ["a", "b", "c"], "value": ["007", 5, None]})
    dates = pd.DataFrame({"s": ["x"], "p": "born", "o": pd.to_datetime(["1990-01-02"])})
    task = load_left(triples, attributes=(mixed, dates))
    assert edges(task.left) == {("1", "r", "2")}
    assert values(task.left) == {("1", "a", "007"), ("1", "b", "5"), ("1", "c", "")}
    assert values(task.right) == {("x", "born", "1990-01-02")}


@pytest.mark.parametrize("container", [pd.DataFrame, list])
def test_whole_numbers_beside_a_missing_one_keep_their_digits(container):
    rows = [("a", "r", 12345678901.0), ("b", "r", 2.5), ("c", "r", float("nan"))]
    task = load_left(container(rows), attributes=([], None))
    assert edges(task.left) == {("a", "r", "12345678901"), ("b", "r", "2.5")}


def test_hashes_follow_the_content(write):
    def digest(source):
        return next(iter(load_left(source).input_hashes.values()))

    assert (
        digest(write("a.csv", CLEAN)) == digest(write("b.csv", CLEAN)) != digest(write("c", ROWS))
    )
    assert digest([("a", "r", "b")]) == digest([("a", "r", "b")]) != digest([("a", "r", "c")])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            *[
                st.sampled_from(
                    ["a", "", " b", '"c"', '""', '"d,\t"', '"e\nf"', '"g""h"', 'i"', "."]
                )
            ]
            * 3
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(",\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_arrow_reads_a_block_as_the_tolerant_parser_does(rows, delimiter, end):
    text = pa.array("".join(delimiter.join(row) + end for row in rows).splitlines(keepends=True))
    parser = BlockParser("a.csv", Dialect(delimiter), {"a": 0, "b": 1, "c": 2}, 3, 3, 3)
    quick = parser.regular(text, 1)
    has_strays = any(
        cell == 'i"' or (delimiter, cell) == ("\t", '"e\nf"') for r in rows for cell in r
    )
    assert (quick is None) == has_strays
    assert quick is None or quick.equals(parser.irregular(text, 1, final=True)[0])
