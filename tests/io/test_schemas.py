"""`inspect` says how a source will be read, and a schema overrules any of it."""

import csv
import io
import tomllib

import pandas as pd
import pytest
from command_line import HOSTILE, refusal, succeed
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from spelling import assert_same_task, edges, load_left, names, set_aside, values

import kgalign
from kgalign.errors import InputError
from kgalign.io.terms import RDF_TYPE
from kgalign.runtime.progress import printable

TABLE = "id,title,code,coach,tags\n1,Dr,x7,2,a;b\n2,Ms,y8,1,\n"
TRIPLES = "head,relation,tail\np1,city,Paris\np1,name,Ann\np1,nick,An\np1,is,Person\np2,nick,Bo\n"


def under(source, schema):
    return load_left(source, schemas=(schema, None))


def test_inspect_shows_the_dialect_the_key_the_roles_and_samples(write):
    text = kgalign.inspect(write("a.csv", "People\n" + TABLE.replace(",", "|")))
    assert tomllib.loads(text) == {
        **{"rows": "entities", "encoding": "utf-8", "delimiter": "|", "quote": '"', "header": 2},
        **{"key": ["id"], "prefix": "", "literals": "plain"},
        "columns": {"title": "name", "code": "value", "coach": "value", "tags": "value"},
    }
    assert 'code = "value"  # "x7", "y8"' in text and "2 entities" in text


def test_every_role_can_be_overruled(write):
    columns = {
        "id": "ignored",
        "title": "class",
        "code": "name",
        "coach": {"role": "value", "attribute": "rank"},
        "tags": {"role": "value", "separator": ";"},
    }
    graph = under(write("a.csv", TABLE), {"key": "code", "prefix": "p/", "columns": columns}).left
    assert {row[1:] for row in values(graph) if row[0] == "p/x7"} == {
        *[(RDF_TYPE, "Dr"), ("code", "x7"), ("rank", "2"), ("tags", "a"), ("tags", "b")]
    }
    assert names(graph) == {"p/x7": "x7", "p/y8": "y8"}


@pytest.mark.parametrize("schema", [{"key": "code"}, {"key": "id", "columns": {"code": "key"}}])
def test_under_another_key_the_row_s_number_is_no_value(write, schema):
    graph = under(write("a.csv", TABLE), schema).left
    assert set(graph.entities.to_pylist()) == {"x7", "y8"}
    assert set(graph.attributes.to_pylist()) == {"title", "code", "coach", "tags"}


def test_what_a_schema_leaves_out_is_inferred(write):
    graph = under(write("a.csv", TABLE), {"columns": {"coach": "reference", "title": "value"}}).left
    assert edges(graph) == {("1", "coach", "2"), ("2", "coach", "1")}
    assert names(graph) == {"1": None, "2": None}


@pytest.mark.parametrize(
    ("key", "entities"), [([], {"1", "2", "3"}), ("id", {"7"}), (["id", "x"], {"7/a%2Fb", "7/c"})]
)
def test_a_chosen_key_settles_repeats_and_gaps(write, key, entities):
    task = under(write("a.csv", "id,x,y,z\n7,a/b,1,1\n7,c,2,2\n,d,3,3\n"), {"key": key})
    assert set(task.left.entities.to_pylist()) == entities
    assert set_aside(task).get("rows with no key", 0) == bool(key)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "shift_jis"])
def test_the_dialect_and_the_encoding_can_be_set(write, encoding):
    word = "語" if encoding == "shift_jis" else "é€"
    path = write("a.dat", f"7:'{word}: ''x'''\n".encode(encoding))
    schema = {"encoding": encoding, "delimiter": ":", "quote": "'", "names": ["id", "name"]}
    assert names(under(path, schema).left) == {"7": f"{word}: 'x'"}


def test_the_relations_of_triples_can_be_overruled(write):
    path = write("a.csv", TRIPLES)
    proposed = tomllib.loads(kgalign.inspect(path))["relations"]
    assert proposed == dict.fromkeys(["city", "is", "nick"], "reference") | {"name": "name"}
    chosen = {"city": "value", "name": "ignored", "nick": "name", "is": "class"}
    graph = under(path, {"relations": chosen}).left
    assert not edges(graph) and names(graph) == {"p1": "An", "p2": "Bo"}
    assert {("p1", "city", "Paris"), ("p1", RDF_TYPE, "Person")} < values(graph)


def test_the_rows_can_be_overruled(write):
    path = write("a.csv", "id,type,value\n1,book,5\n")
    assert len(under(path, {"rows": "entities"}).left.literals) == 2
    roles = {"c": "head", "a": "tail", "b": "relation"}
    assert edges(
        under({"a": ["x"], "b": ["r"], "c": ["y"], "d": ["z"]}, {"columns": roles}).left
    ) == {("y", "r", "x")}


@pytest.mark.parametrize(
    ("text", "open", "answer"),
    [
        ("id,x,y,z\n7,a,1,1\n7,b,2,2\n", 'key = "?"', "key = []"),
        (
            "id,coach\n" + "".join(f"{n},{31 - n}\n" for n in range(1, 31)),
            'coach = "?"',
            'coach = "value"',
        ),
        ("Ann,Lee,Rome,red\nBob,Ray,Oslo,blue\n", 'rows = "?"', 'rows = "entities"'),
    ],
    ids=["key", "role", "rows"],
)
def test_a_doubt_is_printed_for_the_user_to_settle(write, tmp_path, text, open, answer):
    path, schema = write("a.csv", text), tmp_path / "schema.toml"
    assert "warning" in succeed("inspect", path, "--out", schema).err
    command = "align", path, path, "--out", tmp_path / "run", "--left-schema", schema
    assert "--left-schema" in refusal(*command)
    assert open in schema.read_text()
    schema.write_text(schema.read_text().replace(open, answer))
    assert "--right-schema" in refusal(*command)
    assert under(path, schema).left.num_entities == text.count("\n") - text.startswith("id")


def test_an_edited_schema_is_not_overwritten(write):
    schema = write("schema.toml", "key = []\n")
    assert "already exists" in refusal("inspect", write("a.csv", TABLE), "--out", schema)
    assert schema.read_text() == "key = []\n"


def test_inspect_takes_an_encoding_and_rdf(write):
    path = write("a.csv", "id,name\n1,Zoë\n".encode("cp1252"))
    assert '"Zoë"' in succeed("inspect", path, "--encoding", "windows-1252").out
    text = succeed("inspect", write("a.nt", "<a> <p> <b> .")).out
    assert tomllib.loads(text) == {} and "2 entities, 1 triples" in text


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from([*HOSTILE, "?", "a.b", "", "\x7f\u202e"]), min_size=1, max_size=4),
    st.booleans(),
)
def test_any_text_stays_text_and_the_schema_gives_the_same_graph(write, texts, melted):
    rows = [
        ["id", "name", *(text and f"{text}." for text in texts)],
        ["k1", "Ann", *texts[::-1]],
        ["k2", "Bob", *texts],
    ]
    if melted:
        rows = [["id", "variable", "value"], *(["k1", text or "x", text] for text in texts)]
    csv.writer(stream := io.StringIO()).writerows(rows)
    path = write("a\x1b\n.csv", stream.getvalue())
    text = kgalign.inspect(path)
    assert all(printable(line) == line for line in text.split("\n"))
    assert_same_task(under(path, write("schema.toml", text)), load_left(path))


def test_one_schema_serves_every_format(write):
    schema = write("schema.toml", kgalign.inspect(write("a.csv", TABLE)))
    assert_same_task(
        under(pd.read_csv(io.StringIO(TABLE)), schema), load_left(write("a.csv", TABLE))
    )


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("key = ", r"s.toml: not valid TOML: .*"),
        ("keys = []", "s.toml: unknown setting 'keys'. Did you mean key?"),
        ("key = 5", "`key` must be a list of names"),
        ('key = "Id"', "the schema's column 'Id' is not among its 'id', 'title'"),
        ("header = 9", "a.csv:9: the schema has the header here"),
        ('delimiter = ""', "`delimiter` can't be"),
        ('quote = "«"', "`quote` must be one ASCII mark"),
        ('encoding = "zlib"', "unknown encoding 'zlib'"),
        ('encoding = "utf-16"', "a.csv:1: this is not UTF-16 text"),
        (
            'rows = "edges"\n[columns]\ncode = "name"',
            "'code' can't be 'name' where the rows are edges",
        ),
        (
            '[columns]\ncode = "vlaue"',
            "the column 'code': unknown role 'vlaue'. Did you mean value?",
        ),
        ('[columns]\ncode = { role = "reference", table = "x" }', "refers to 'x', which is not"),
        (
            'rows = "edges"\n[columns]\nid = "head"\ncode = "head"',
            "one column must be the head, not 2",
        ),
        ('[columns]\nkey = "code"', "The setting `key` goes above"),
        ("[tables.b]\nkey = []", "has no table 'b'. It has 'a'"),
        ('[relations]\nknows = "value"', "no triple of .* has the relation 'knows'"),
    ],
    ids=lambda value: "",
)
def test_faults_in_a_schema_are_named(write, schema, message):
    with pytest.raises(InputError, match=message):
        under(write("a.csv", TABLE), write("s.toml", schema))
