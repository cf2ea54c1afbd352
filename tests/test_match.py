"""The links of a few further records."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from registers import rows, true_links, write

import kgalign
from kgalign.evidence.batch import Batch
from kgalign.graph import SIDES

LEFT, RIGHT = rows(range(300), "a"), rows(range(100, 400), "b")
LATE = rows(range(300, 330), "a")
CASES = Path(__file__).parent / "cases/matching"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("match") / "run"
    with kgalign.quiet():
        kgalign.align(kgalign.load(LEFT, RIGHT), out=folder)
    return kgalign.Run.open(folder)


def pairs(table):
    return {(row["left"], row["right"]) for row in table.to_pylist()}


def test_further_records_of_either_side_get_their_partners_and_strangers_none(run):
    before = run.links
    found = run.match(LATE + rows(range(900, 930), "a"))
    assert found.schema == run.links.schema and pairs(found) == true_links(LATE, RIGHT)
    assert found["confidence"].to_pylist() == sorted(found["confidence"].to_pylist())[::-1]
    late = rows(range(20), "b")
    assert pairs(run.match(late, against="left")) == true_links(LEFT, late)
    assert run.links is before and len(run.match([])) == 0


def test_a_record_is_linked_the_same_by_itself_as_among_others(run):
    together = {row["left"]: row for row in run.match(LATE + rows([300] * 2, "c")).to_pylist()}
    assert together["300/c/2"]["right"] == together["300/a/1"]["right"]
    for record in LATE[:5]:
        (alone,), among = run.match(record).to_pylist(), together[record["id"]]
        assert alone["right"] == among["right"]
        assert alone["score"] == pytest.approx(among["score"], abs=1e-3)


def test_the_runs_own_records_get_its_links_and_other_versions_of_them_their_partners(run):
    assert run.match(LEFT).sort_by("left") == run.links.sort_by("left")
    versions = rows(range(100, 300), "newer")
    assert len(pairs(run.match(versions)) ^ true_links(versions, RIGHT)) <= 2


def test_answers_hold_for_a_record_that_the_run_has():
    answers = [
        {"left": "150/a/1", "right": "150/b/1", "decision": "no"},
        {"left": "5/a/1", "right": "399/b/1", "decision": "yes"},
    ]
    with kgalign.quiet():
        run = kgalign.align(kgalign.load(LEFT, RIGHT, review=answers))
    records = [LEFT[5], LEFT[150] | {"city": "Elsewhere"}]
    assert pairs(run.match(records)) == {("5/a/1", "399/b/1")}


def test_every_form_of_records_is_read_alike(run, tmp_path):
    record, frame = LATE[0], pd.DataFrame(LATE[:1])
    shouted = {f" {name.upper()}": cell for name, cell in reversed(record.items())}
    file = write(tmp_path / "one.csv", [record])
    for form in ([record], frame, frame.iloc[0], frame.set_index("id"), shouted, file):
        assert run.match(form) == run.match(record)
    keyless = {name: cell for name, cell in record.items() if name not in ("id", "city")}
    assert pairs(run.match(keyless)) == {("1", "300/b/1")}


def test_one_date_is_read_the_way_that_its_column_was():
    def american(row):
        year, month, day = row["born"].split("-")
        return {"id": row["id"], "name": "Anon", "born": f"{month}/{day}/{year}"}

    right = [{key: row[key] for key in ("id", "born")} for row in rows(range(150), "b", False)]
    left = [american(row) for row in rows(range(150), "a", False)]
    ambiguous = [row for row in left if row["born"][:2] != row["born"][3:5] <= "12"][:10]
    with kgalign.quiet():
        run = kgalign.align(kgalign.load([row for row in left if row not in ambiguous], right))
    assert pairs(run.match(ambiguous)) == true_links(ambiguous, right)


def test_every_duplicate_and_copy_of_a_partner_is_linked():
    right = rows([*range(200), *range(100)], "b")
    right.append(right[150] | {"id": "150/b/2"})
    with kgalign.quiet():
        run = kgalign.align(kgalign.load(LEFT[5:150] + LEFT[151:], right))
    late = [*LEFT[:5], LEFT[150]]
    assert pairs(run.match(late)) == true_links(late, right)


def test_a_record_of_a_graph_is_linked_by_its_edges():
    task = kgalign.synthetic_pair(300, seed=1)
    with kgalign.quiet():
        run = kgalign.align(task, model="none", without=["names", "values", "attributes"])
    graph = task.left
    busiest = np.bincount(graph.triples[:, 0])[task.test_links[:, 0]].argmax()
    entity, partner = task.test_links[busiest]
    _, relation, tails = graph.triples[graph.triples[:, 0] == entity][1:].T
    edges = {
        "head": ["new"] * len(tails),
        "relation": graph.relations.take(relation),
        "tail": graph.entities.take(tails),
    }
    assert pairs(run.match(edges)) == {("new", task.right.entities[partner].as_py())}


def test_a_row_may_stand_for_an_entity_of_an_rdf_graph():
    with kgalign.quiet():
        run = kgalign.align(kgalign.load(*(CASES / f"synonyms/{side}.ttl" for side in SIDES)))
    record = {"id": "new", "prefLabel": "Another", "altLabel": "FUZA KANONO"}
    assert pairs(run.match(record)) == {("new", "http://b.example/n500")}


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("case", ["points", "changed-heads", "code-in-two-columns"])
def test_records_are_measured_as_the_same_entities_are_in_their_source(case, side):
    with kgalign.quiet():
        task = kgalign.load(*(next((CASES / case).glob(f"{name}.*")) for name in SIDES))
        run = kgalign.align(task, model="none", cardinality="one-to-one")
    matcher = run._matchers(side)
    prepared, comparison = matcher._prepared, matcher._lookup._comparison
    graph = getattr(prepared.task, SIDES[side])
    batch = Batch(side, graph, graph.directed_edges(), prepared.corpus.further(side, graph))
    candidates = run.result.candidates.pairs
    own, anew = (each.measure(candidates) for each in (comparison, comparison.extended(batch)))
    # In its source, an entity's own link is left out of what it is measured with.
    of_links = ("dropped", "hops") + (
        ("cosine", "shared", "facts") if graph.has("structure") else ()
    )
    exact = [
        row
        for row, (kind, name) in enumerate(comparison.features)
        if kind != "profile" and name not in ("forward", "backward") and not name.endswith(of_links)
    ]
    assert len(exact) > 0.7 * len(own)
    np.testing.assert_allclose(anew[exact], own[exact], atol=1e-4)


def test_records_and_runs_that_do_not_fit_are_refused(run):
    renamed = {key.replace("street", "address"): cell for key, cell in LATE[0].items()}
    with pytest.raises(kgalign.InputError, match="lack: 'street'; it has none of: 'address'"):
        run.match(renamed)
    with pytest.raises(kgalign.InputError, match="'left' or 'right'"):
        run.match(LATE, against="both")
    with pytest.raises(kgalign.InputError, match="Align its sources again"):
        kgalign.Run.open(Path(__file__).parent / "runs/stored/1-evidence").match(LATE)
