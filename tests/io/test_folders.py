"""Several tables that make one graph: with foreign keys, or as Neo4j, KGX and KGTK write them."""

import gzip
import io
import json
import shutil

import pandas as pd
import pytest
from spelling import assert_same_task, edges, load_left, names, set_aside, values

import kgalign
from kgalign.errors import InputError
from kgalign.io.terms import RDF_TYPE, XSD

CLUBS = "id,name\n1,Ajax\n2,Roma\n"
PEOPLE = "id,name,club_id,children\n1,Ann,2,1\n2,Bob,1,2\n3,Cy,,1\n"
MEMBERS = {("people/1", "club_id", "clubs/2"), ("people/2", "club_id", "clubs/1")}


@pytest.fixture
def read(write, tmp_path):
    """The task of a folder of these files, which its printed schema must give again."""

    def read(files):
        for name, content in files.items():
            write(f"data/{name}", content)
        task = load_left(tmp_path / "data")
        schema = write("schema.toml", kgalign.inspect(tmp_path / "data"))
        again = load_left(tmp_path / "data", schemas=(schema, None))
        assert_same_task(again, task)
        assert again.left.naming == task.left.naming
        return task

    return read


def test_foreign_keys_become_edges(read, tmp_path):
    task = read(
        {"people.csv.gz": gzip.compress(PEOPLE.encode()), "clubs.tsv": CLUBS.replace(",", "\t")}
    )
    assert edges(task.left) == MEMBERS
    assert names(task.left)["clubs/1"] == "Ajax" and task.left.num_entities == 5
    assert ("people/2", "children", "2") in values(task.left)
    archive = shutil.make_archive(tmp_path / "data", "zip", tmp_path, "data")
    assert_same_task(load_left(archive), task)


@pytest.mark.parametrize("column", ["club", "ClubID", "clubid", "home_club_id", "employer_id"])
def test_spellings_of_a_foreign_key(read, column):
    graph = read({"people.csv": PEOPLE.replace("club_id", column), "clubs.csv": CLUBS}).left
    assert edges(graph) == {(head, column, tail) for head, _, tail in MEMBERS}


def test_keys_that_are_named_after_their_tables(read):
    people = "club_id,person_id,name\n2,1,Ann\n1,2,Bob\n"
    graph = read({"people.csv": people, "clubs.csv": CLUBS.replace("id", "club_id")}).left
    assert edges(graph) == MEMBERS


def test_a_reference_that_pandas_wrote_as_a_float_or_that_dangles(read):
    people = PEOPLE.replace(",2,1", ",2.0,1").replace("Cy,", "Cy,9")
    task = read({"people.csv": people, "clubs.csv": CLUBS})
    assert edges(task.left) == MEMBERS
    assert set_aside(task) == {"cells of 'club_id' that are no key of 'clubs'": 1}


@pytest.mark.parametrize(
    "joins",
    ["person_id,club_id,since\n3,1,1999\n3,2,2001\n", "id,person_id,club_id\n1,3,1\n2,3,2\n"],
)
def test_a_table_that_only_joins_two_others_is_edges(read, joins):
    graph = read({"people.csv": PEOPLE, "clubs.csv": CLUBS, "played_for.csv": joins}).left
    assert edges(graph) - MEMBERS == {("people/3", "played_for", f"clubs/{n}") for n in (1, 2)}
    assert graph.num_entities == 5


@pytest.mark.parametrize(
    ("text", "relation"),
    [("source,target\n1,3\n", "knows"), ("source,target,type\n1,3,likes\n", "likes")],
)
def test_an_edge_list_refers_to_the_table_of_nodes(read, text, relation):
    graph = read({"people.csv": PEOPLE, "knows.csv": text}).left
    assert edges(graph) == {("people/1", relation, "people/3")}


def test_a_table_may_join_another_s_rows_to_one_another(read):
    files = {"people.csv": PEOPLE, "friends.csv": "person_id,friend_id\n1,3\n1,2\n", "none.csv": ""}
    assert edges(read(files).left) == {("people/1", "friends", f"people/{n}") for n in (2, 3)}


@pytest.mark.parametrize("manager", [1, 3])
def test_a_manager_is_a_person(read, manager):
    departments = f"id,name,manager_id\n1,Sales,2\n2,Stores,{manager}\n"
    graph = read({"employees.csv": CLUBS + "3,Cy\n", "departments.csv": departments}).left
    assert {tail for *_, tail in edges(graph)} == {"employees/2", f"employees/{manager}"}


def test_a_dict_of_tables_is_like_a_folder():
    people, clubs = (pd.read_csv(io.StringIO(text)) for text in (PEOPLE, CLUBS))
    assert edges(load_left({"people": people, "clubs": clubs.to_dict("records")}).left) == MEMBERS
    with pytest.raises(InputError, match="a dict must hold a list for each column"):
        load_left(people.to_dict())


def test_a_column_may_be_a_name_in_one_table_and_a_value_in_another(read):
    files = {"books.csv": "id,title\n1,Emma\n", "people.csv": "id,title,name\n1,Dr,Ann\n"}
    assert names(read(files).left) == {"books/1": "Emma", "people/1": "Ann"}


def test_the_pieces_of_one_table_share_its_keys(read):
    pieces = {
        f"part-0000{n}.snappy.parquet": pd.DataFrame({"id": [n], "name": [name]}).to_parquet()
        for n, name in enumerate(["Ann", "Bob"])
    }
    assert names(read(pieces | {"_SUCCESS": ""}).left) == {"0": "Ann", "1": "Bob"}


def test_links_and_runs_that_lie_in_the_folder_are_no_part_of_the_graph(read):
    run = {"run/state/matching.safetensors": "", "run/run.json": "{}", "job.json": '{"a": 1}'}
    task = read({"clubs.csv": CLUBS, "truth.tsv": "left\tright\nclubs/1\tx\n"} | run)
    assert names(task.left) == {"clubs/1": "Ajax", "clubs/2": "Roma"}
    assert set_aside(task) == {"tables that are ignored": 1, "files that are not tables or RDF": 1}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.csv": CLUBS, "b.csv": CLUBS, "people.csv": PEOPLE.replace("club_id", "team_id")},
            "people.csv: can't tell whether the column 'team_id' holds keys of 'a' or 'b'",
        ),
        (
            {"clubs.csv": CLUBS, "people.csv": "id,club_id\n1,1\n2,7\n3,8\n"},
            "the column 'club_id' holds keys of 'clubs'",
        ),
        (
            {"a.csv": CLUBS, "b.csv": CLUBS, "c.csv": "head,relation,tail\n1,r,2\n"},
            "b.csv: its key '1' is in .*a.csv too",
        ),
        (
            {"people.csv": PEOPLE, "knows.csv": "source,target\n1,2\n1,7\n1,8\n1,9\n"},
            "knows.csv: can't tell whether the column 'target' holds keys of 'people'",
        ),
        (
            {"people.csv": PEOPLE, "knows.csv": "source,target\nAnn,Bob\n"},
            "knows.csv: the column 'source' holds no key of the other tables",
        ),
        ({"a.csv": CLUBS, "a.tsv": CLUBS}, "would both be the table 'a'"),
        ({"a.csv": CLUBS, "b.obo": ""}, "b.obo: this is OBO"),
        ({"notes.md": ""}, "no file in it is named as a table or RDF is"),
    ],
    ids=lambda value: "",
)
def test_faults_and_doubts_are_named(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)


def test_a_reference_is_found_once_its_table_s_key_is_settled(write):
    write("data/clubs.csv", CLUBS + "2,AS Roma\n")
    folder = write("data/people.csv", PEOPLE).parent
    schema = write("schema.toml", kgalign.inspect(folder).replace('key = "?"', 'key = "id"'))
    assert edges(load_left(folder, schemas=(schema, None)).left) == MEMBERS


def test_neo4j_admin(read):
    graph = read(
        {
            "actors.csv": "personId:ID,name,born:int,nick:string[],x:IGNORE,:LABEL\n"
            "k,Keanu,1964,Neo;One,?,Person;Actor\n",
            "movies-header.csv": "movieId:ID;title\n",
            "movies-part1.csv": "1964;The Matrix\n",
            "roles.csv": ":START_ID,role,:END_ID,:TYPE\nk,Neo,1964,ACTED_IN\n",
            "likes.csv": ":START_ID,:END_ID\nk,1964\n",
        }
    ).left
    assert edges(graph) == {("k", "ACTED_IN", "1964"), ("k", "likes", "1964")}
    assert names(graph) == {"k": "Keanu", "1964": "The Matrix"}
    assert {row[1:] for row in values(graph) if row[0] == "k"} == {
        *[("name", "Keanu"), ("born", "1964"), ("nick", "Neo"), ("nick", "One")],
        *[(RDF_TYPE, "Person"), (RDF_TYPE, "Actor")],
    }


@pytest.mark.parametrize(("movie", "edge"), [(2, ("1", "2")), (1, ("Actor/1", "Movie/1"))])
def test_neo4j_s_groups_of_identifiers_are_named_only_if_they_overlap(read, movie, edge):
    files = {
        "a.csv": "id:ID(Actor),name\n1,Keanu\n",
        "m.csv": f"id:ID(Movie){{id-type:long}},name\n{movie},The Matrix\n",
        "r.csv": f":START_ID(Actor),:END_ID(Movie),:TYPE\n1,{movie},IN\n",
    }
    assert edges(read(files).left) == {(edge[0], "IN", edge[1])}


NODES = [
    {"type": "node", "id": n, "labels": ["User"], "properties": {"name": name}}
    for n, name in ("0A", "1B")
]
RELATIONSHIP = {
    "type": "relationship",
    "id": "0",
    "label": "KNOWS",
    "start": NODES[0],
    "end": NODES[1],
}


@pytest.mark.parametrize(
    "files",
    [
        {
            "all.csv": "_id,_labels,name,_start,_end,_type,since\n0,:User,A,,,,\n"
            "1,:User,B,,,,\n,,,0,1,KNOWS,1993\n"
        },
        {"all.json": "\n".join(map(json.dumps, [*NODES, RELATIONSHIP]))},
    ],
    ids=["CSV", "JSON"],
)
def test_apoc_s_exports(read, files):
    graph = read(files).left
    assert (edges(graph), names(graph)) == ({("0", "KNOWS", "1")}, {"0": "A", "1": "B"})
    assert values(graph) == {
        ("0", "name", "A"),
        ("1", "name", "B"),
        *((n, RDF_TYPE, "User") for n in "01"),
    }


KGX_NODES = [
    {"id": "HGNC:1", "category": ["biolink:Gene"], "name": "TBX4|A", "synonym": ["SPS", "T-box"]},
    {"id": "MONDO:2", "category": ["biolink:Disease"], "name": "COPD"},
]
KGX_EDGES = [
    {
        "id": "urn:uuid:5",
        "subject": "HGNC:1",
        "predicate": "biolink:causes",
        "object": "MONDO:2",
        "relation": "RO:3",
    }
]


@pytest.mark.parametrize(
    "files",
    [
        {
            "g_nodes.tsv": "id\tcategory\tname\tsynonym\nHGNC:1\tbiolink:Gene\tTBX4|A\tSPS|T-box\n"
            "MONDO:2\tbiolink:Disease\tCOPD\t\n",
            "g_edges.tsv": pd.DataFrame(KGX_EDGES).to_csv(sep="\t", index=False),
        },
        {
            "g_nodes.jsonl": "\n".join(map(json.dumps, KGX_NODES)),
            "g_edges.jsonl": "\n".join(map(json.dumps, KGX_EDGES)),
        },
        {"g.json": json.dumps({"nodes": KGX_NODES, "edges": KGX_EDGES})},
    ],
    ids=["TSV", "JSON Lines", "JSON"],
)
def test_kgx(read, files):
    graph = read(files).left
    assert edges(graph) == {("HGNC:1", "biolink:causes", "MONDO:2")}
    assert names(graph) == {"HGNC:1": "TBX4|A", "MONDO:2": "COPD"}
    assert {("HGNC:1", "synonym", "SPS"), ("HGNC:1", RDF_TYPE, "biolink:Gene")} < values(graph)


@pytest.mark.parametrize(
    ("cell", "literal"),
    [
        (r"'L\'Aquila'@it", ("L'Aquila", None, "it")),
        (r'"a \"b\" \| c"', ('a "b" | c', None, None)),
        ('"Q2"', ("Q2", None, None)),
        ("^1950-03-01T00:00:00Z/11", ("1950-03-01", XSD + "date", None)),
        ("^1950-03-00T00:00:00Z/10", ("1950-03", XSD + "gYearMonth", None)),
        ("^1839-00-00T00:00:00Z/9", ("1839", XSD + "gYear", None)),
        ("^2020-02-24T17:05:30", ("2020-02-24T17:05:30", XSD + "dateTime", None)),
        (
            "@40.5/-10.25",
            ("Point(-10.25 40.5)", "http://www.opengis.net/ont/geosparql#wktLiteral", None),
        ),
        ("77", ("77", None, None)),
        ("+17.2[-1,+1]Q494083", ("17.2", "Q494083", None)),
        ("10m/s2", ("10", "m/s2", None)),
        ("!1000^^dbpedia:USD", ("1000", "dbpedia:USD", None)),
        ("True", ("True", XSD + "boolean", None)),
    ],
)
def test_kgtk_s_literals(write, cell, literal):
    graph = load_left(write("a.tsv", f"node1\tlabel\tnode2\nQ1\tP1\t{cell}\nQ1\tP2\tQ2\n")).left
    assert edges(graph) == {("Q1", "P2", "Q2")}
    assert values(graph, "datatype", "language") == {("Q1", "P1", *literal)}


def test_kgtk_s_node_files_and_qualifiers(read):
    task = read(
        {
            "nodes.tsv": "id\tlabel\talias\nQ1\t'Moe'@en\t\"M\"|\"a\\|b\"\nQ2\t'Larry'@en\t\n",
            "claims.tsv": "id\tnode1\tlabel\tnode2\nE1\tQ1\tP26\tQ2\nE2\tQ2\t\tQ1\n",
            "qualifiers.tsv": "node1\tlabel\tnode2\nE1\tP580\t^1990-01-01T00:00:00Z/9\n",
        }
    )
    assert edges(task.left) == {("Q1", "P26", "Q2"), ("Q2", "claims", "Q1")}
    assert names(task.left) == {"Q1": "Moe", "Q2": "Larry"}
    assert {("Q1", "alias", "M"), ("Q1", "alias", "a|b")} < values(task.left)
    assert set_aside(task) == {"triples about triples": 1}
