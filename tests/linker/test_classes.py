"""What may be linked with what."""

import numpy as np
import pytest
from planning import match, oracle

import kgalign

RNG = np.random.default_rng(0)
WORDS = ["".join(RNG.choice(list("abcdefghiklmnoprstu"), 8)) for _ in range(400)]
PREFIXES = """@prefix : <http://{}.example/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""


def linked(tmp_path, left, right, **options):
    """The links between two lists of Turtle statements, by local name."""
    for side, lines in (("l", left), ("r", right)):
        (tmp_path / f"{side}.ttl").write_text(PREFIXES.format(side) + "\n".join(lines))
    task = kgalign.load(tmp_path / "l.ttl", tmp_path / "r.ttl")
    links = kgalign.align(task, model="none", **options).links.to_pylist()
    return {(link["left"].split("/")[-1], link["right"].split("/")[-1]) for link in links}


def things(numbers, of):
    return [f':e{n} a :{of}; rdfs:label "{WORDS[n]} {WORDS[n + 200]}" .' for n in numbers]


@pytest.mark.parametrize("names", [("Person", "Ship"), ("Mensch", "Schiff")])
def test_a_ship_is_not_linked_to_the_person_that_it_is_named_after(tmp_path, names):
    left = things(range(63), "Person") + things(range(100, 160), "Ship")
    right = things(range(60), names[0]) + things([*range(100, 160), 60, 61, 62], names[1])
    found = {pair for pair in linked(tmp_path, left, right) if pair[0][0] == "e"}
    assert found == {(f"e{n}", f"e{n}") for n in [*range(60), *range(100, 160)]}


def test_a_class_may_be_split_in_the_other_graph(tmp_path):
    right = things(range(60), "Actor") + things(range(60, 100), "Singer")
    found = linked(tmp_path, things(range(100), "Person"), right)
    assert found >= {(f"e{n}", f"e{n}") for n in range(100)}


def test_classes_and_properties_link_only_to_their_own_kind(tmp_path):
    def terms(kinds):
        return [f':t{n} a {kind}; rdfs:label "{WORDS[n + 300]}" .' for n, kind in enumerate(kinds)]

    same = ["owl:Class", "owl:ObjectProperty"] * 5
    left = things(range(40), "Person") + terms([*same, "owl:Class", "owl:ObjectProperty"])
    right = things(range(40), "Person") + terms([*same, ":Person", "owl:Class"])
    found = {pair for pair in linked(tmp_path, left, right) if pair[0][0] == "t"}
    assert found == {(f"t{n}", f"t{n}") for n in range(10)}


@pytest.mark.parametrize("matcher", ["evidence", "sinkhorn", "csls", "greedy"])
def test_every_matcher_keeps_to_the_types(tmp_path, matcher):
    lines = things(range(50), "Person") + things(range(100, 150), "Ship")
    linked(tmp_path, lines, lines)
    pairs = [
        (f"http://l.example/e{n}", f"http://r.example/e{n}") for n in range(150) if n // 50 != 1
    ]
    task = kgalign.load(tmp_path / "l.ttl", tmp_path / "r.ttl", links=pairs, seed_ratio=0.3)
    links = match(task, embeddings=oracle(task), matcher=matcher, types=("Ship",)).links.pairs
    numbers = [
        int(name.split("/e")[-1]) for name in task.left.entities.take(links[:, 0]).to_pylist()
    ]
    assert len(numbers) > 25 and min(numbers) >= 100


def test_bare_nodes_in_the_same_place_do_not_join_two_classes(tmp_path):
    def graph(dedications):
        kinds = ["Dedication"] * dedications + ["Plan"] * (100 - dedications)
        nodes = [
            f":e{n} :has :{n} . :{n} a <http://v.example/{of}> ." for n, of in enumerate(kinds)
        ]
        return things(range(100), "Work") + nodes

    found = linked(tmp_path, graph(0), graph(30))
    assert {int(left) for left, _ in found if left.isdigit()} == set(range(30, 100))
