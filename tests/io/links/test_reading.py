import pandas as pd
import pytest
from reading import read_links
from spelling import pairs, set_aside

from kgalign.errors import InputError
from kgalign.io import load, resolve_links


def ring(prefix, size=4):
    return [(f"{prefix}{i}", "r", f"{prefix}{(i + 1) % size}") for i in range(size)]


LEFT, RIGHT = ring("http://l/"), ring("http://r/")
LINKS = {("http://l/0", "http://r/1"), ("http://l/2", "http://r/3")}
PLAIN = "http://l/0\thttp://r/1\nhttp://l/2\thttp://r/3\n"
PREFIXES = "@prefix l: <http://l/> .\n@prefix r: <http://r/> .\n"
OWL = "@prefix owl: <http://www.w3.org/2002/07/owl#> .\n"
SSSOM = """\
# curie_map:\t\t
#   l: http://l/
#   r: "http://r/"
# comment: >
#   Two, of five, hold.
subject_id\tsubject_label\tpredicate_id\tpredicate_modifier\tobject_id
l:0\tzero\tskos:exactMatch\t\tr:1
l:2\t\towl:sameAs\t\tr:3
l:1\t\tskos:broadMatch\t\tr:1
l:1\t\tskos:exactMatch\tNot\tr:2
l:3\t\tskos:exactMatch\t\tsssom:NoTermFound
"""
CELL = (
    "<map><Cell><entity1 rdf:resource='http://l/{}'/><entity2 rdf:resource='http://r/{}'/>"
    "<measure rdf:datatype='xsd:float'>1.0</measure><relation>{}</relation></Cell></map>\n"
)
OAEI = (
    "<rdf:RDF xmlns='http://knowledgeweb.semanticweb.org/heterogeneity/alignment'><Alignment>\n"
    f"{CELL.format(0, 1, '=')}{CELL.format(2, 3, ' = ')}{CELL.format(1, 1, '&lt;')}"
    "</Alignment></rdf:RDF>"
)
OTHERS = {"statements other than equivalence": 1}


@pytest.mark.parametrize(
    ("name", "text", "aside"),
    [
        ("l.tsv", PLAIN, {}),
        ("l.txt", PLAIN.replace("\t", " "), {}),
        ("l.csv", PLAIN.replace("\t", "@@@@"), {}),
        ("l.csv", "\ufeffLeft;Right\r\n" + PLAIN.replace("\t", ";"), {}),
        ("l.tsv", PLAIN.replace("\n", "\t0.9\t1e-3\n"), {}),
        ("l.csv", "note,right,left\n,http://r/1,http://l/0\nok,http://r/3,http://l/2\n", {}),
        ("l.tsv", PLAIN.replace("\t", " <SameAs> ").replace("\n", " .\n"), {}),
        ("l.ttl", PREFIXES + "\nl:0\tr:1\nl:2\tr:3\n", {}),
        ("l.ttl", PREFIXES + OWL + "l:0 owl:sameAs r:1 . r:3 owl:sameAs l:2 ; a l:1 .", OTHERS),
        ("l.rdf", OAEI, OTHERS),
        (
            "l.sssom.tsv",
            SSSOM,
            OTHERS | {"rows that record no match": 1},
        ),
        ("l.tsv", PLAIN * 2, {"repeated links": 2}),
        (
            "l.tsv",
            PLAIN + "http://l/9\thttp://r/0\n",
            {"links to entities that are in no triple": 1},
        ),
        (
            "l.tsv",
            PLAIN + "http://r/0\thttp://l/1\n",
            {"links that fit only with the columns swapped": 1},
        ),
        (
            "l.tsv",
            PLAIN.replace("\n", "\t1\n") + "http://l/1\thttp://r/0\t0\n",
            {},
        ),
    ],
    ids=lambda value: "",
)
def test_formats(write, name, text, aside):
    task = load(LEFT, RIGHT, links=write(name, text))
    assert pairs(task) == LINKS
    assert set_aside(task) == aside


@pytest.mark.parametrize("container", [list, set, dict, iter])
def test_pairs_in_memory(container):
    assert pairs(load(LEFT, RIGHT, links=container(LINKS))) == LINKS


def test_links_in_memory_keep_their_order():
    frame = pd.DataFrame(sorted(LINKS, reverse=True), columns=["ours", "theirs"])
    assert read_links(frame).to_pydict() == {"left": [*frame.ours], "right": [*frame.theirs]}
    task = load(LEFT, RIGHT)
    found = resolve_links(frame, task.left.entities, task.right.entities).pairs
    assert task.left.entities.take(found[:, 0]).to_pylist() == list(frame.ours)


@pytest.mark.parametrize("name", ["l.tsv", "l.nt"])
def test_a_file_of_links_may_be_empty(write, name):
    assert load(LEFT, RIGHT, links=write(name, ""), seed_ratio=0.3).seed_links.shape == (0, 2)


def test_graphs_may_use_the_same_identifiers_for_different_things():
    task = load(ring(""), ring("", 5), links=[("0", "1"), ("1", "4"), ("4", "2")])
    assert (task.left.num_entities, task.right.num_entities) == (4, 5)
    assert pairs(task) == {("0", "1"), ("1", "4")}


def test_swapped_columns_are_noticed_where_most_links_fit_either_way():
    links = [(str(i + 20), str(i)) for i in range(100)]
    with pytest.raises(InputError, match="columns are swapped"):
        load(ring("", 100), ring("", 120), links=links)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.csv", "left,right\nhttp://r/1,http://l/0\n", "l.csv:2: the columns are swapped"),
        (
            "l.rdf",
            OAEI.replace("//l", "//x").replace("//r", "//l").replace("//x", "//r"),
            "l.rdf:2: the columns are swapped",
        ),
        ("l.csv", "Q1,Q2\nQ42,Q3\n", "l.csv:2: 'Q42' is in neither graph, and 2 of the 2"),
        ("l.csv", "http://l/0,http://l/1\n", "'http://l/1' is in the left graph only"),
        ("l.tsv", PLAIN + "http://l/1\n", "l.tsv:3: expected 2 columns"),
        ("l.csv", "a,knows,b\n", "links need 2 columns, but there are 3"),
        ("l.csv", "source,relation,target\na,knows,b\n", "the predicate is 'knows'"),
        ("l.csv", "left,right,decision\na,b,\n", "no row has a verdict under 'decision'"),
        ("l.nt", "<e:a> <e:knows> <e:b> .\n", "none of its 1 statements is an owl:sameAs"),
        ("l.rdf", OAEI.replace("entity2", "other"), "l.rdf:2: a Cell needs"),
        ("l.rdf", OAEI[:-3], "l.rdf:5: not well-formed XML"),
        ("l.tsv", SSSOM.replace('r/"', "r/"), "not SSSOM's YAML"),
    ],
    ids=lambda value: "",
)
def test_faults_are_named(write, name, text, message):
    with pytest.raises(InputError, match=message):
        load(LEFT, RIGHT, links=write(name, text))
