import pandas as pd
import pytest
from spelling import edges, load_left, values

from kgalign.errors import InputError

XSD = "http://www.w3.org/2001/XMLSchema#"


@pytest.mark.parametrize(
    ("cell", "literal"),
    [
        (f'"5"^^<{XSD}integer>', ("5", XSD + "integer", None)),
        ('"5"^^xsd:integer', ("5", XSD + "integer", None)),
        (f"Episode 7^^<{XSD}string>", ("Episode 7", None, None)),
        ('"chat"@FR-ca', ("chat", None, "fr-ca")),
        (r'"caf\u00e9 \"Al\" \ud800"@en', ('café "Al" \\ud800', None, "en")),
        ("me@example", ("me@example", None, None)),
        ("<b>2^^3</b>", ("<b>2^^3</b>", None, None)),
    ],
)
def test_spellings_of_literals(cell, literal):
    graph = load_left([], attributes=([("e", "a", cell)], None)).left
    assert values(graph, "datatype", "language") == {("e", "a", *literal)}


def test_datatype_and_language_columns_mark_values():
    table = {"s": ["a", "a"], "p": ["r", "says"], "o": ["b", "chat"], "lang": [None, "fr"]}
    graph = load_left(table).left
    assert edges(graph) == {("a", "r", "b")}
    assert values(graph, "language") == {("a", "says", "chat", "fr")}


def test_only_iris_lose_their_angle_brackets():
    graph = load_left([("<http://a/1>", "<b>", "<http://a/2>"), ("<i>é</i>", "é", "<x>")]).left
    assert edges(graph) == {("http://a/1", "<b>", "http://a/2"), ("<i>é</i>", "é", "<x>")}


def test_values_are_told_from_entities_in_one_table():
    entities = {("p1", "knows", "p2"), ("p2", "lives", "Paris"), ("p1", "agent", "007")}
    literals = {
        ("p1", "born", "1990-01-02"),
        ("p2", "born", "02.01.1990"),
        ("p1", "height", "1,85"),
        ("p2", "height", ""),
        ("p1", "motto", "Carpe diem"),
        ("p2", "surname", "Smith"),
    }
    task = load_left(sorted(entities | literals))
    assert (edges(task.left), values(task.left)) == (entities, literals)
    assert "6 rows hold values, not entities: 'born', 'height'" in "".join(task.summary.lines())


@pytest.mark.parametrize(
    "rows",
    [
        [("1", "0", "2"), ("2", "1", "3")],
        [("Ann Lee", "lives in", "New York")],
        [("http://a/1", "type", "http://a/Person"), ("http://a/1", "has", "_:b")],
    ],
)
def test_what_is_spelt_like_the_heads_is_an_entity(rows):
    assert edges(load_left(rows).left) == set(rows)


def test_a_value_may_be_spelt_as_an_entity_is_or_twice():
    rows = [("a", "in", "Paris"), ("a", "name", "Paris"), ("a", "name", '"Paris"^^xsd:string')]
    task = load_left(rows)
    assert (edges(task.left), values(task.left)) == ({rows[0]}, {rows[1]})
    assert len(task.left.literals) == 1


@pytest.mark.parametrize("beside", [False, True], ids=["as the graph", "as its attributes"])
@pytest.mark.parametrize(
    "text",
    [
        "id,name,born\np1,Ann Lee,1990\n",
        "id,name,born\nann,Ann,1990\nbob,Bob,1985\n",
        "personId;city;boss\n1;Paris;2\n2;Paris;1\n2;Rome;1\n",
        "Nr,Stadt,Geboren\n1,Bonn,1990\n2,Bonn,1985\n3,Kiel,1970\n",
        "person,city,country\nAnn,Paris,France\nBob,Paris,France\n",
        "".join(f"p{i},Name {i},{1950 + i}\n" for i in range(30)),
        pd.DataFrame({"id": [1, 2], "name": ["Ann", "Bob"], "born": [1990, 1985]}),
    ],
    ids=lambda value: "",
)
def test_a_column_for_each_attribute_is_not_read_as_triples(write, text, beside):
    source = write("a.csv", text) if isinstance(text, str) else text
    with pytest.raises(InputError, match=r"(?i)give each cell a row of its own"):
        load_left([("a", "r", "b")], attributes=(source, None)) if beside else load_left(source)


def test_such_a_table_is_read_once_it_is_melted():
    frame = pd.DataFrame({"id": ["p1"], "city": ["Rome"], "born": [1990]})
    graph = load_left(frame.melt("id")).left
    assert values(graph) == {("p1", "city", "Rome"), ("p1", "born", "1990")}


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("id,property,content\np1,name,Ann\np2,born,1990\np3,city,Rome\n", 3),
        ("wer,tut,was\np1,kennt,p2\np2,mag,p3\np3,sieht,p4\n", 3),
        ("david,knows,ann\nann,likes,bob\nbob,sees,carl\n", 3),
        ("ann,knows,bob\ncarl,knows,dan\neve,likes,fay\n", 3),
    ],
)
def test_triples_with_a_row_an_entity_are_still_triples(write, text, count):
    graph = load_left(write("a.csv", text)).left
    assert len(graph.triples) + len(graph.literals) == count


def test_nothing_is_guessed_when_the_attributes_are_beside():
    rows = [("p1", "born", "1990")]
    assert edges(load_left(rows, attributes=([], None)).left) == set(rows)
