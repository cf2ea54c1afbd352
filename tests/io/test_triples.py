import pandas as pd
import pytest
from spelling import edges, load_left, values

from kgalign.features.names import entity_names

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


def test_a_melted_frame_is_read_as_it_is():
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


@pytest.mark.parametrize("key", ["id", "rec_id", "person", "source"])
def test_a_melted_value_that_equals_a_key_stays_a_value(key):
    frame = pd.DataFrame({key: [1, 2, 3], "rooms": [2, 3, 1], "age": [3, 40, 1], "boss": [3, 3, 2]})
    graph = load_left(frame.melt(key)).left
    assert edges(graph) == {("1", "boss", "3"), ("2", "boss", "3"), ("3", "boss", "2")}
    assert len(graph.literals) == 6 and graph.num_entities == 3


def test_one_word_that_happens_to_be_a_key_makes_no_edge():
    frame = pd.DataFrame({"id": ["paris", "ann", "bob"], "city": ["rome", "paris", "oslo"]})
    assert not edges(load_left(frame.melt("id")).left)


def test_references_under_a_header_of_values_stay_edges():
    rows = [("1", "hired", "2"), ("1", "hired", "3"), ("2", "part_of", "3"), ("3", "age", "1")]
    graph = load_left(pd.DataFrame(rows, columns=["entity", "attribute", "value"])).left
    assert (edges(graph), values(graph)) == (set(rows[:3]), set(rows[3:]))


def test_a_melted_name_in_two_parts_is_a_name():
    frame = pd.DataFrame({"id": ["p1"], "last": ["Lee"], "title": ["Dr"], "first": ["Ann"]})
    assert entity_names(load_left(frame.melt("id")).left).to_pylist() == ["Ann Lee"]


@pytest.mark.parametrize(
    "header",
    [
        "entity,attribute,value,source",
        "rec_id,variable,value,source",
        "id,property,value,from",
        "subject,predicate,object,source",
        "head,relation,tail,target",
    ],
)
@pytest.mark.parametrize("backwards", [False, True])
def test_where_a_value_came_from_is_not_its_head(write, header, backwards):
    rows = [header, "p1,name,Ann Lee,crm", "p2,name,Bob Ray,crm", "p2,born,1990,wiki"]
    text = "".join(",".join(row.split(",")[:: -1 if backwards else 1]) + "\n" for row in rows)
    graph = load_left(write("a.csv", text)).left
    assert values(graph) == {tuple(row.split(",")[:3]) for row in rows[1:]}


@pytest.mark.parametrize(
    ("text", "relation"),
    [
        ("source,target,weight\na,b,0.5\nb,c,2\nc,a,1\n", "linked to"),
        ("From;To;Value\na;b;5\nb;c;2\nc;a;1\n", "linked to"),
        ("weight,dst,src\n1,b,a\n1,c,b\n1,a,c\n", "linked to"),
        ("from_id,to_id,weight\na,b,5\nb,c,2\nc,a,1\n", "linked to"),
        ("person,friend,weight\na,b,5\nb,c,2\nc,a,1\n", "linked to"),
        ("id,source,type,target,name\n1,a,pp,b,X\n2,b,pp,c,Y\n3,c,pp,a,Z\n", "pp"),
        ("source,target\na,b\nb,c\nc,a\n", "linked to"),
        ("# NetworkX\na b 0.5\nb c 2.0\nc a 1e-3\n", "linked to"),
        ("a\tb\nb\tc\nc\ta\n", "linked to"),
        ("source,interaction,target\na,pp,b\nb,pp,c\nc,pp,a\n", "pp"),
        ("Source,Target,Type,Id,Weight\na,b,pp,0,1\nb,c,pp,1,1\nc,a,pp,2,1\n", "pp"),
    ],
)
def test_edge_lists(write, text, relation):
    graph = load_left(write("a.csv", text)).left
    assert edges(graph) == {("a", relation, "b"), ("b", relation, "c"), ("c", relation, "a")}
    assert graph.num_entities == 3


def test_a_weighted_edge_list_between_two_kinds_of_entity(write):
    graph = load_left(write("a.csv", "user,item,weight\nu1,i1,0.5\nu1,i2,1\nu2,i1,2\n")).left
    assert len(edges(graph)) == 3 and not values(graph)
