"""Explanations, against a plain walk over the graphs."""

import subprocess
import sys
from pathlib import Path

import pytest
from command_line import FEW_ROUNDS, edges, facts, named

import kgalign
from kgalign.runs.basis import Basis


def neighbours_of(entity, graph):
    triples = [triple for triple in edges(graph) if triple[0] != triple[2]]
    outgoing = {(relation, False, tail) for head, relation, tail in triples if head == entity}
    return outgoing | {(relation, True, head) for head, relation, tail in triples if tail == entity}


def test_the_evidence_is_what_the_graphs_share(task, run):
    links = list(zip(*run.links.select(["left", "right"]).to_pydict().values(), strict=True))
    partner = dict(named(task, Basis(run.result).links))
    assert len(partner.items() & set(links)) > 0.9 * len(links)
    kinds_seen = set()
    for left, _ in links[::16]:
        (explanation,) = run.explain(left, count=2)
        assert explanation.candidates[0].status == "linked"
        for candidate in explanation.candidates:
            right = candidate.partner.identifier
            around = neighbours_of(left, task.left), neighbours_of(right, task.right)
            shared = {partner.get(end) for *_, end in around[0]} & {end for *_, end in around[1]}
            listed = [edge.neighbour.identifier for _, edge in candidate.shared_neighbours]
            assert sorted(listed) == sorted(shared)
            for pair in candidate.shared_neighbours:
                for edge, real in zip(pair, around, strict=True):
                    assert (edge.relation, edge.inverse, edge.neighbour.identifier) in real
            for ours, theirs in candidate.same_values + candidate.different_values:
                assert (left, ours.attribute, ours.text) in facts(task.left)
                assert (right, theirs.attribute, theirs.text) in facts(task.right)
            assert all(ours.text == theirs.text for ours, theirs in candidate.same_values)
            assert all(ours.text != theirs.text for ours, theirs in candidate.different_values)
            assert sum(candidate.contributions.values()) == pytest.approx(candidate.score, abs=1e-3)
            kinds_seen |= {kind for kind, value in vars(candidate).items() if value}
    assert kinds_seen >= {"shared_neighbours", "same_values", "different_values"}


def test_a_seed_shows_its_given_partner(task, run):
    left, right = named(task, task.seed_links)[0]
    (explanation,) = run.explain(f"<{right}>")
    best = explanation.candidates[0]
    assert (explanation.side, best.status, best.partner.identifier) == ("right", "given", left)


def test_an_identifier_in_both_graphs_is_explained_in_each(hostile_run):
    assert [explanation.side for explanation in hostile_run.explain("007")] == ["left", "right"]


def test_a_name_finds_its_entity_and_a_fragment_gets_suggestions(hostile_run):
    assert hostile_run.explain("NULL Label")[0].entity.identifier == "null"
    with pytest.raises(kgalign.InputError, match=r"(?s)Did you mean.*東京 Москва"):
        hostile_run.explain("москва")
    with pytest.raises(kgalign.InputError, match=r"is in neither graph\. Their identifiers look"):
        hostile_run.explain("Q42")


@pytest.mark.parametrize(
    ("signal", "shown"), [("values", set()), ("names", {"founded", "size", "code"})]
)
def test_signals_that_were_left_out_are_not_shown_as_evidence(task, signal, shown):
    run = kgalign.align(task, model="none", without=[signal], settings=FEW_ROUNDS)
    best = [run.explain(left)[0].candidates[0] for left in run.links["left"][:8].to_pylist()]
    values = [value for each in best for value, _ in each.same_values + each.different_values]
    assert {value.attribute.split("/")[-1] for value in values} == shown


def best_of(case, **options):
    folder = Path(__file__).parents[1] / "cases/matching" / case
    run = kgalign.align(kgalign.load(folder / "left.ttl", folder / "right.ttl"), **options)
    (explanation,) = run.explain(run.links["left"][len(run.links) // 2].as_py())
    return explanation.entity, explanation.candidates[0]


def test_the_names_shown_are_the_two_that_were_compared():
    entity, best = best_of("synonyms", model="none")
    assert best.names[0] == best.names[1] != entity.name


def test_the_values_of_a_node_that_was_folded_in_are_shown_under_their_path():
    _, best = best_of("strangers", model="none")
    paths = {value.attribute for value, _ in best.same_values}
    assert "http://l.example/address > http://l.example/zip" in paths


def test_positions_are_shown_as_a_distance():
    _, best = best_of("points", model="none")
    assert best.contributions["position"] > 0 and 0 <= best.kilometres < 5


def test_explaining_and_reporting_load_no_torch(run, tmp_path):
    run.save(tmp_path)
    code = (
        "import sys, kgalign; run = kgalign.Run.open(sys.argv[1]); run.report();"
        "run.explain(run.links['left'][0].as_py()); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
