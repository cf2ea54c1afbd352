"""A new run from an old one."""

from pathlib import Path

import pytest
from command_line import read_rows, refusal, succeed, write_rows
from registers import clusters_of, f1, links_of, pairs_in, rows, true_clusters, true_links, write

import kgalign
from kgalign.linker.linker import Linker

LEFT, RIGHT = rows(range(300), "a"), rows(range(100, 400), "b")


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """A run that lacked the right source's first 30 rows, and was given two links."""
    folder = tmp_path_factory.mktemp("update") / "old"
    seeds = [(f"{n}/a/1", f"{n}/b/1") for n in (200, 201)]
    with kgalign.quiet():
        kgalign.align(kgalign.load(LEFT, RIGHT[30:], links=seeds), out=folder)
    return folder


def update(folder, **options):
    with kgalign.quiet():
        return kgalign.Run.open(folder).update(**options)


def changes(run):
    return {(row["change"], row["left"], row["right"]) for row in run.changes.to_pylist()}


def test_new_rows_get_their_links_and_the_old_run_stays_as_it_was(old, tmp_path):
    before = {path: path.read_bytes() for path in old.rglob("*") if path.is_file()}
    right = write(tmp_path / "right.csv", RIGHT)
    said = succeed("update", old, "--right", right, "--out", tmp_path / "new").out
    assert "Added 30 links and removed 0" in said
    written = read_rows(tmp_path / "new/changes.tsv")
    assert list(written[0]) == ["change", "left", "right", "confidence"]
    added = {("added", *link) for link in true_links(LEFT, RIGHT[:30])}
    assert {tuple(row.values())[:3] for row in written} == added
    new, earlier = kgalign.Run.open(tmp_path / "new"), kgalign.Run.open(old)
    assert changes(new) == added and earlier.changes is None
    assert all(link in new.links.to_pylist() for link in earlier.links.to_pylist())
    assert new.record["counts"]["seed_links"] == 2
    assert new.record["estimate"]["held_back"] == earlier.record["estimate"]["held_back"]
    assert before == {path: path.read_bytes() for path in old.rglob("*") if path.is_file()}
    assert "another folder" in refusal("update", old, "--right", right, "--out", old, "--overwrite")


def test_the_same_rows_in_another_order_change_nothing(old):
    new = update(old, left=LEFT[::-1], right=RIGHT[:29:-1])
    assert not changes(new) and new.links == kgalign.Run.open(old).links


def test_only_the_links_of_rows_that_went_or_became_someone_else_are_removed(old):
    right = [row for row in RIGHT[30:] if row["id"] not in ("150/b/1", "200/b/1")]
    right[0] = rows([7], "b")[0] | {"id": "130/b/1"}
    right[1] = right[1] | {"city": "Elsewhere"}
    assert changes(update(old, right=right)) == {
        ("removed", "150/a/1", "150/b/1"),
        ("removed", "130/a/1", "130/b/1"),
        ("added", "7/a/1", "130/b/1"),
    }


def test_answers_are_applied_and_kept_by_later_updates(old, tmp_path):
    answers = [("140/a/1", "140/b/1", "no"), ("5/a/1", "141/b/1", "yes")]
    review = write_rows(tmp_path / "review.csv", [("left", "right", "decision"), *answers], ",")
    answered = update(old, review=review, out=tmp_path / "answered")
    assert changes(answered) == {
        ("removed", "140/a/1", "140/b/1"),
        ("removed", "141/a/1", "141/b/1"),
        ("added", "5/a/1", "141/b/1"),
    }
    later = update(tmp_path / "answered", right=RIGHT)
    assert links_of(later) == links_of(answered) | true_links(LEFT, RIGHT[:30])


def test_a_copy_that_arrives_later_is_linked_too(old):
    copy = RIGHT[40] | {"id": "140/b/2"}
    assert changes(update(old, right=[*RIGHT[30:], copy])) == {("added", "140/a/1", "140/b/2")}


def test_clusters_take_a_newer_source_and_a_further_one(tmp_path):
    tables = {"a": rows([*range(100), *range(20)], "a"), "b": rows(range(50, 150), "b")}
    with kgalign.quiet():
        kgalign.resolve(tables | {"b": tables["b"][10:]}, out=tmp_path / "old")
    tables["c"] = rows(range(0, 150, 3), "c")
    sources = [f"--source={name}={write(tmp_path / f'{name}.csv', tables[name])}" for name in "bc"]
    succeed("update", tmp_path / "old", *sources, "--out", tmp_path / "new")
    new = kgalign.Run.open(tmp_path / "new")
    assert f1(pairs_in(clusters_of(new)), pairs_in(true_clusters(*tables.values()))) > 0.99
    assert new.record["updated"]["removed"] == 0
    assert "--source" in refusal("update", tmp_path / "old", "--left=x", "--out", tmp_path / "no")


def test_a_source_whose_columns_no_longer_fit_is_refused(old):
    renamed = [
        {key.replace("street", "address"): cell for key, cell in row.items()} for row in RIGHT
    ]
    with pytest.raises(kgalign.InputError, match="no values under: 'street'; new are: 'address'"):
        update(old, right=renamed)


def test_a_run_with_no_linker_and_an_update_with_nothing_are_refused(old):
    with pytest.raises(kgalign.InputError, match="Align its sources again"):
        update(Path(__file__).parent / "runs/stored/1-evidence", right=RIGHT)
    with pytest.raises(kgalign.InputError, match="nothing to update with"):
        update(old)


def test_a_small_update_measures_few_pairs_and_links_as_a_large_one_does(old, monkeypatch):
    measured, scores = [], Linker.scores
    monkeypatch.setattr(Linker, "scores", lambda *a: measured.append(len(a[2])) or scores(*a))
    small = update(old, right=RIGHT[27:])
    assert changes(small) == {("added", *link) for link in true_links(LEFT, RIGHT[27:30])}
    assert sum(measured) < len(small.candidates) / 10
    for entity in ("128/a/1", "150/a/1"):  # a new link, and one whose figures were carried over
        best = small.explain(entity)[0].candidates[0]
        assert sum(best.contributions.values()) == pytest.approx(best.score, abs=1e-3)
        assert best.contributions["values"] > 0


def test_where_there_are_duplicates_a_later_answer_keeps_an_entitys_earlier_link():
    right = rows([*range(100), *range(50)], "b")
    with kgalign.quiet():
        run = kgalign.align(kgalign.load(LEFT, right), cardinality="one-to-many")
        for copy in (1, 2):
            answer = {"left": "7/a/1", "right": f"7/b/{copy}", "decision": "yes"}
            run = run.update(review=[answer])
    assert len(run.result.task.accepted_links) == 2
