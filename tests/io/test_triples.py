import pytest
from spelling import edges, load_left, values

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


def test_nothing_is_guessed_when_the_attributes_are_beside():
    rows = [("p1", "born", "1990")]
    assert edges(load_left(rows, attributes=([], None)).left) == set(rows)
