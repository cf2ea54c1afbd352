"""Tables that have a row for each entity."""

import datetime
import io
import json
import uuid
import zipfile

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from spelling import assert_same_task, edges, load_left, names, set_aside, values

from kgalign.errors import InputError
from kgalign.io import lines
from kgalign.io.terms import RDF_TYPE

CLEAN = """\
customer_id,first_name,last_name,dob,children,height
3,Ann,Lee,1986-05-25,2,1.7
1,Zoë,"Ray, Jr.",1990-01-02,,1.85
2,Bob,NA,1975-12-31,1,
"""
VALUES = {
    *(
        ("3", *pair)
        for pair in zip(
            CLEAN.split()[0].split(",")[1:], CLEAN.split()[1].split(",")[1:], strict=True
        )
    ),
    ("1", "first_name", "Zoë"),
    ("1", "last_name", "Ray, Jr."),
    ("1", "dob", "1990-01-02"),
    ("1", "height", "1.85"),
    ("2", "first_name", "Bob"),
    ("2", "last_name", "NA"),
    ("2", "dob", "1975-12-31"),
    ("2", "children", "1"),
}


def frame():
    options = {"keep_default_na": False, "na_values": [""], "parse_dates": ["dob"]}
    return pd.read_csv(io.StringIO(CLEAN), **options)


def text_frame():
    return pd.read_csv(io.StringIO(CLEAN), dtype=str, keep_default_na=False)


def workbook(*sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets:
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def sheet_rows():
    table = frame().astype(object)
    return [list(table), *table.where(table.notna(), None).values.tolist()]


def zipped(name, text):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"export/{name}", text)
        archive.writestr(f"__MACOSX/export/._{name}", "\0")
    return stream.getvalue()


def records():
    return frame().astype({"dob": str}).to_dict("records")


FILES = {
    "clean.csv": lambda: CLEAN,
    "excel.csv": lambda: (
        "\ufeffsep=;\r\n" + text_frame().to_csv(sep=";", index=False, lineterminator="\r\n")
    ),
    "a.tsv": lambda: text_frame().to_csv(sep="\t", index=False),
    "quoted.txt": lambda: text_frame().to_csv(sep="|", index=False, quoting=1),
    "title.csv": lambda: "Customers\n\nAs of May,2020\n" + CLEAN,
    "padded title.csv": lambda: "Customers,,,,,\n,,,,,\n" + CLEAN,
    "title with commas.csv": lambda: "Customers, by name, town, age, size, and more\n" + CLEAN,
    "notes.csv": lambda: "Report:,Customers,,,,\nDate:,2020-01-01,by me,here,,\n" * 2 + CLEAN,
    "empty rows.csv": lambda: CLEAN.replace("\n", "\n\n,,,,,\n"),
    "trailing separator.csv": lambda: CLEAN.replace("\n", ",\n"),
    "empty first column.csv": lambda: "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "twice.csv": lambda: CLEAN * 2,
    "index.csv": lambda: text_frame().to_csv(),
    "reversed.csv": lambda: text_frame().iloc[::-1, ::-1].to_csv(index=False),
    "a.zip": lambda: zipped("a.csv", CLEAN),
    "a.parquet": lambda: frame().to_parquet(),
    "index.parquet": lambda: frame().set_index("customer_id").to_parquet(),
    "a.jsonl": lambda: pd.DataFrame(records()).to_json(orient="records", lines=True),
    "lines.json": lambda: "\n\n".join(map(json.dumps, records())),
    "array.json": lambda: json.dumps(records(), indent=1),
    "wrapped.json": lambda: json.dumps({"count": 3, "data": records()}),
    "a.xlsx": lambda: workbook(("Data", sheet_rows())),
    "title.xlsx": lambda: workbook(
        ("Data", [[], [None, "Customers"], *([None, *r] for r in sheet_rows())])
    ),
}
IN_MEMORY = {
    "pandas": frame,
    "pandas of text": text_frame,
    "pandas with the key as its index": lambda: frame().set_index("customer_id"),
    "pandas of nullable types": lambda: frame().convert_dtypes(),
    "pandas of categories": lambda: text_frame().astype("category"),
    "Arrow": lambda: pa.table(frame()),
    "a stream that can be read once": lambda: pa.table(frame()).to_reader(1),
    "Polars": lambda: pl.from_pandas(frame()).with_columns(
        pl.col("last_name").cast(pl.Categorical)
    ),
    "DuckDB": lambda: duckdb.from_df(frame()),
    "columns": lambda: text_frame().to_dict("list"),
    "records": records,
}


@pytest.mark.parametrize("kind", [*FILES, *IN_MEMORY])
def test_one_table_gives_one_graph_from_every_format(write, kind):
    task = load_left(write(kind, FILES[kind]()) if kind in FILES else IN_MEMORY[kind]())
    assert (values(task.left), edges(task.left)) == (VALUES, set())
    assert names(task.left) == {"3": "Ann Lee", "1": "Zoë Ray, Jr.", "2": "Bob"}
    assert_same_task(task, load_left(write("clean.csv", CLEAN)))


@pytest.mark.parametrize(
    ("text", "entities", "attributes"),
    [
        ("name,born,member\nAnn,1990,yes\n\nBob,1985,no\n", "1 2", "name born member"),
        ("name\nAnn Lee\nBob van Ray\n", "1 2", "name"),
        ("id,name\n007,Ann Lee\nNA,Bob Ray\n", "007 NA", "name"),
        ("id,name,born\np1,Ann Lee,1990\n", "p1", "name born"),
        ("id,address1,address2\n5,a,b\n6,a,c\n", "5 6", "address1 address2"),
        ("Nr,Stadt,Geboren\n7,Bonn,1990\n8,Bonn,1985\n9,Kiel,1970\n", "7 8 9", "Stadt Geboren"),
        ("person,city,country\nAnn,Paris,France\nBob,Paris,France\n", "1 2", "person city country"),
        ("code,name,id\nx,Ann,7\ny,Bob,8\n", "7 8", "code name"),
        ("ssn_id,rec_id,name\n111,7,Ann\n222,8,Bob\n", "7 8", "ssn_id name"),
        ("sku,name,price\n100,Pen,2\n101,Ink,3\n", "100 101", "sku name price"),
        ("tid,title,year,key\n7,Help,1965,C\n8,Yes,1970,C\n", "7 8", "title year key"),
        ("year,name,size,x\n1990,Ann,1,2\n1991,Bob,1,2\n", "1 2", "year name size x"),
        (",name,born\n0,Ann,1990\n1,Bob,1985\n", "0 1", "name born"),
        (
            "id,name,source,to,value\n7,Ann,crm,Rome,5\n8,Bob,crm,Oslo,6\n",
            "7 8",
            "name source to value",
        ),
        ("id,name,from,to\n7,Ann,1990,1995\n8,Bob,1991,1999\n", "7 8", "name from to"),
        (
            "id,title,subject,type,object\n7,Jug,Art,photo,vase\n",
            "7",
            f"title subject object {RDF_TYPE}",
        ),
        ("id,phone,phone,\n7,11,12,13\n", "7", "phone|phone (2)|column 4"),
    ],
    ids=lambda value: "",
)
def test_the_key(write, text, entities, attributes):
    graph = load_left(write("a.csv", text)).left
    assert set(graph.entities.to_pylist()) == set(entities.split())
    assert set(graph.attributes.to_pylist()) == set(
        attributes.split("|" if "|" in attributes else " ")
    )
    assert not edges(graph)


def test_a_frame_s_rows_keep_their_numbers_past_an_empty_one():
    graph = load_left(pd.DataFrame({"name": ["Ann", None, "Bob"]}, index=[9, 4, 7])).left
    assert names(graph) == {"1": "Ann", "3": "Bob"}


def test_a_frame_s_index_of_text_is_its_key():
    graph = load_left(pd.DataFrame({"name": ["Ann", "Bob"]}, index=["x", "y"])).left
    assert values(graph) == {("x", "name", "Ann"), ("y", "name", "Bob")}


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"title": "Dr", "surname": "Lee", "given_name": "Ann"}, "Ann Lee"),
        ({"surname": "Lee", "name": "Ann"}, "Ann Lee"),
        ({"first_name": "A", "last_name": "L", "Full Name": "Ann Lee"}, "Ann Lee"),
        ({"team_name": "Ajax", "title": "Ann Lee"}, "Ann Lee"),
        ({"player_name": "Ann Lee", "goals": "3"}, "Ann Lee"),
        ({"town": "Rome", "size": "3"}, "Rome"),
        ({"code": "R-17", "size": "3"}, None),
    ],
)
def test_the_name(columns, name):
    assert names(load_left([{"id": "q7"} | columns]).left) == {"q7": name}


def test_a_column_s_values_may_be_keys_without_referring_to_them():
    ids = list(range(1, 101))
    table = {
        "id": ids,
        "age": ids[::-1],
        "rooms": [n % 5 + 1 for n in ids],
        "club_id": [n % 7 + 1 for n in ids],
        "copy": ids,
        "manager_id": [None, *(float(n // 2) for n in ids[1:])],
    }
    graph = load_left(table).left
    assert edges(graph) == {(str(n), "manager_id", str(n // 2)) for n in ids[1:]}
    assert len(graph.literals) == 400


@pytest.mark.parametrize("keys", [[f"p{n}" for n in range(9)], [n * n * 97 for n in range(9)]])
def test_keys_that_no_value_meets_by_chance_are_references_under_any_name(keys):
    graph = load_left({"id": keys, "coach": keys[1:] + keys[:1]}).left
    assert len(edges(graph)) == 9 and not values(graph)


def test_nested_values(write):
    rows = [
        {
            "id": 1,
            "life": {"born": "1986-05-25T10:00:00Z"},
            "tags": ["a", "b"],
            "jobs": [{"at": "X"}],
        },
        {"id": 2, "life": None, "tags": [], "jobs": [{"at": "Y"}, {"at": "Z"}], "type": "Person"},
    ]
    expected = {
        ("1", "life.born", "1986-05-25T10:00:00Z"),
        *(("1", "tags", tag) for tag in "ab"),
        *((key, "jobs.at", at) for key, at in zip("122", "XYZ", strict=True)),
        ("2", RDF_TYPE, "Person"),
    }
    sources = [
        write("a.jsonl", "\n".join(map(json.dumps, rows))),
        write("a.parquet", pd.DataFrame(rows).to_parquet()),
        pd.DataFrame(rows),
        pl.DataFrame(rows),
        rows,
    ]
    for source in sources:
        assert values(load_left(source).left) == expected


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.sampled_from([0.5, "x", "2020-01-02"])
)
FIELDS = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.lists(st.dictionaries(st.sampled_from("uvw"), FIELDS), min_size=1, max_size=5),
    st.integers(16, 400),
)
def test_json_lines_are_read_alike_whatever_their_types_and_blocks(write, rows, block):
    rows = [{"id": f"k{number}"} | row for number, row in enumerate(rows)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_BYTES", block)
        graph = load_left(write("a.jsonl", "\n".join(map(json.dumps, rows)))).left
    assert values(graph) == values(load_left(rows).left)


def test_typed_columns_and_those_that_are_no_text():
    key = uuid.UUID(int=7)
    table = pa.table(
        {
            "id": duckdb.sql(f"select '{key}'::uuid").to_arrow_table()[0],
            "member": [True],
            "since": [datetime.date(2020, 1, 2)],
            "share": [float("nan")],
            "scores": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
            "photo": [b"\xff\xd8"],
            "embedding": [[0.5] * 64],
        }
    )
    task = load_left(table)
    assert {row[1:] for row in values(task.left)} == {
        ("member", "true"),
        ("since", "2020-01-02"),
        ("scores.key", "a"),
        ("scores.value", "1"),
    }
    assert task.left.entities.to_pylist() == [str(key)]
    assert "  columns not used: 'photo', 'embedding'" in task.summary.lines()


def test_periods_and_durations(write):
    table = pd.DataFrame({"id": [7], "month": pd.period_range("2020-01", periods=1, freq="M")})
    table["took"] = pd.to_timedelta(["90s"])
    for source in (table, write("a.parquet", table.to_parquet())):
        assert values(load_left(source).left) == {("7", "month", "2020-01"), ("7", "took", "90")}


def test_a_sheet_of_notes_is_set_aside(write):
    content = workbook(("Notes", [["From the CRM"], ["Ask Jo"]]), ("Data", sheet_rows()))
    task = load_left(write("a.xlsx", content))
    assert (values(task.left), set_aside(task)) == (VALUES, {"tables that are ignored": 1})


def test_values_spelt_as_in_rdf(write):
    text = (
        '?item\t?name\t?born\n<http://a/1>\t"Ann"@en\t"1990"^^xsd:gYear\n<http://a/2>\t"Bo"@sv\t\n'
    )
    graph = load_left(write("a.tsv", text)).left
    assert ("http://a/1", "?name", "Ann", "en") in values(graph, "language")


def test_a_table_of_entities_may_be_given_as_the_attributes():
    nodes = {"id": ["a", "b"], "name": ["Ann", "Bob"]}
    graph = load_left({"source": ["a"], "target": ["b"]}, attributes=(nodes, None)).left
    assert (edges(graph), names(graph)) == ({("a", "linked to", "b")}, {"a": "Ann", "b": "Bob"})


def test_two_tables_may_describe_the_same_entities():
    graph = load_left(
        {"id": [7], "name": ["Ann"]}, attributes=({"id": [7], "age": [30]}, None)
    ).left
    assert values(graph) == {("7", "name", "Ann"), ("7", "age", "30")}


def test_every_row_is_accounted_for(write):
    task = load_left(write("a.csv", "Customers\n" + CLEAN + "\n" + CLEAN))
    assert set_aside(task) == {
        "lines above the table": 1,
        "repeats of the header": 1,
        "empty rows and comments": 1,
        "repeated attribute triples": 13,
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN + "4,Al,Bo\n", "a.csv:5: expected 6 columns .* but found 3"),
        ("a.csv", CLEAN + "4,Al,Bo, Jr.,1990,1,2\n", "a.csv:5: .* found 7 .* Put quotes"),
        (
            "a.csv",
            CLEAN + '4,Al,Bo,1990,1,"2\n' + CLEAN[-23:],
            "a.csv:5: a quoted cell is not closed",
        ),
        ("a.csv", CLEAN.encode("cp1252"), "a.csv:3: this is not UTF-8"),
        ("a.csv", CLEAN + "1,Al,Bo,,,\n", "a.csv:5: 'customer_id' .* '1' is on line 3 too"),
        (
            "a.csv",
            CLEAN + ",,Total,,3,\n",
            "a.csv:5: 'customer_id' looks like the key, but is empty",
        ),
        ("a.csv", CLEAN.partition("\n")[2], "a.csv: can't tell what its rows are: .*'3, Ann"),
        ("a.csv", "Ann,Lee,Rome,red\nBob,Ray,Oslo,blue\n", "is not clearly a header"),
        ("a.csv", "".join(f"p{i},Name {i},{1950 + i}\n" for i in range(30)), "no clear header"),
        ("a.csv", "name,a_id,b_id,x\nAnn,1,2,3\nBob,3,4,5\n", "the key: 'a_id' or 'b_id'"),
        ("a.csv", "from,to,body,x\na,b,Hi,y\nb,a,Ho,z\n", "'from' and 'to' may be an edge's ends"),
        (
            "a.csv",
            "id,coach\n" + "".join(f"{n},{31 - n}\n" for n in range(1, 31)),
            "column 'coach'",
        ),
        ("a.csv", "name,source,type,target\nAnn,crm,a,5\n", "'source' and 'target' may be"),
        (
            "a.csv",
            "item,a,b,c\nhttp://a/1,1,2,3\nhttp://a/1,1,2,4\n" * 9,
            "'item' looks like the key",
        ),
        ("a.csv", "name,born,member\n", "the graph is empty"),
        ("a.jsonl", '{"id": 1}\n\n{"id": 2,}\n', "a.jsonl:3: not valid JSON"),
        ("a.jsonl", '{"id": 1}\n' * 200 + "[2]\n", "a.jsonl:201: each line must be a JSON object"),
        ("a.jsonl", '{"id": 1, "a": 1}\n\n{"id": 1, "a": 2}\n', "a.jsonl:3: .* on line 1 too"),
        ("a.jsonl", '{"id": "\\ud800"}\n', "half of a character"),
        ("a.json", '{"a": 1}', "expected JSON-LD, or an array with an object for each row"),
        ("a.xlsx", workbook(), "its sheets are empty"),
        (
            "a.xlsx",
            workbook(("S", [[], ["id", "name"], [1, "a"], [], [1, "b"]])),
            "xlsx:5: .* line 3",
        ),
        ("a.csv", workbook(), "looks like a workbook"),
    ],
    ids=lambda value: "",
)
def test_faults_and_doubts_are_named(write, name, content, message):
    with pytest.raises(InputError, match=message):
        load_left(write(name, content))


def test_a_workbook_s_sheets_are_tables(write):
    people = [["id", "name", "club_id"], [7, "Ann", 1]]
    content = workbook(("people", people), ("clubs", [["id", "name"], [1, "Ajax"]]))
    assert edges(load_left(write("a.xlsx", content)).left) == {("people/7", "club_id", "clubs/1")}
