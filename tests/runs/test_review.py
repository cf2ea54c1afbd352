"""Which pairs a review holds, and what an audit's answers show."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from command_line import named, read_rows, refusal, succeed, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from registers import rows, who
from scipy.stats import hypergeom

import kgalign
from kgalign import Run
from kgalign.review.audit import Audit


def with_confidence(run, confidence):
    """The run, with only so many proposals and no other candidates."""
    proposals = run.result.proposals.take(np.arange(len(confidence)))
    proposals = replace(proposals, confidence=np.array(confidence, np.float32))
    candidates = run.result.candidates
    candidates = replace(candidates, score=np.full_like(candidates.score, -np.inf))
    return Run(replace(run.result, proposals=proposals, candidates=candidates))


def pairs(path):
    return [(row["left"], row["right"]) for row in read_rows(path, ",")]


def answer(path, decisions):
    """Fill in the file's first rows."""
    asked = pairs(path)
    decisions = [*decisions, *[""] * (len(asked) - len(decisions))]
    table = [(*pair, decision) for pair, decision in zip(asked, decisions, strict=True)]
    return write_rows(path, [("left", "right", "decision"), *table], ",")


@pytest.mark.parametrize(
    ("confidence", "asked", "message"),
    [
        ([0.9999, 0.999, 0.99, 0.5, 1e-5], [3, 2, 1], "Wrote 3 questions"),
        ([0.9999, 0.95, 0.4, 1e-5], [2, 1, 0], "Wrote 3 questions"),
        ([0.4, 0.01], [0, 1], "Wrote 2 questions"),
        ([], [], "has no candidates"),
    ],
)
def test_questions_are_the_pairs_nearest_the_threshold(run, tmp_path, confidence, asked, message):
    run, review = with_confidence(run, confidence), tmp_path / "review.csv"
    run.save(tmp_path / "run")
    assert message in succeed("review", tmp_path / "run", "--out", review, "--count", 3).out
    assert pairs(review) == named(run.result.task, run.result.proposals.pairs[asked])


def test_the_next_step_is_one_that_works(run, tmp_path):
    run.save(tmp_path / "a run")
    said = succeed("review", tmp_path / "a run", "--out", tmp_path / "review.csv").out
    answer(tmp_path / "review.csv", ["no"])
    succeed(*shlex.split(said.partition("run: kgalign")[2]))
    old = Path(__file__).parent / "stored/1-evidence"
    assert "align again" in succeed("review", old, "--out", tmp_path / "old.csv").out


def test_a_run_with_no_links_has_questions_about_different_entities(tmp_path):
    run = kgalign.align(kgalign.load(rows(range(100), "a"), rows(range(100, 200), "b")))
    assert len(run.links) == 0 and run.write_review(tmp_path / "review.csv", 10) == 10
    assert [len(set(ends)) for ends in zip(*pairs(tmp_path / "review.csv"), strict=True)] == [
        10
    ] * 2
    with pytest.raises(kgalign.InputError, match="none to audit"):
        run.write_review(tmp_path / "audit.csv", audit=True)


def test_an_audit_asks_blind_and_then_gives_the_precision(run, tmp_path):
    run.save(tmp_path / "run")
    command = "review", tmp_path / "run", "--audit", "--out", tmp_path / "audit.csv", "--count", 30
    assert f"30 of the {len(run.links)} links" in succeed(*command).out
    assert not {"score", "confidence"} & read_rows(command[4], ",")[0].keys()
    best = [(link["left"], link["right"]) for link in run.links.to_pylist()]
    ranks = [best.index(pair) for pair in pairs(command[4])]
    assert min(ranks) < 15 and max(ranks) > len(best) - 15 and ranks != sorted(ranks)

    before = answer(command[4], ["yes"] * 17 + ["no", "unsure", "", "no"]).read_bytes()
    said = succeed(*command).out
    assert f"Audited 21 of {len(best)} links: 17 right, 2 wrong, 2 unsure" in said
    assert "Precision 0.895" in said and command[4].read_bytes() == before
    assert run.audit(command[4]) == Audit.of(len(best), 17, 2, 2)


def test_an_audit_serves_a_higher_threshold_too(run, tmp_path):
    run = with_confidence(run, np.linspace(0.99, 0.51, 60))
    run.write_review(path := tmp_path / "audit.csv", 40, audit=True)
    surer = named(run.result.task, run.with_min_confidence(0.75).result.found())
    answer(path, ["yes" if pair in surer else "no" for pair in pairs(path)])
    audit = run.with_min_confidence(0.75).audit(path)
    assert (audit.links, audit.right, audit.wrong) == (30, len({*surer} & {*pairs(path)}), 0)


def test_chosen_answers_are_no_audit(run, tmp_path):
    run.save(tmp_path / "run")
    command = "review", tmp_path / "run", "--audit", "--out", (path := tmp_path / "review.csv")
    run.write_review(path, 20)
    answer(path, ["yes"] * 20)
    assert "not about this run's random sample" in refusal(*command)

    run.write_review(path := tmp_path / "audit.csv", 20, audit=True)
    easy = [(*pair, "yes") for place, pair in enumerate(pairs(path)) if place != 3]
    with pytest.raises(kgalign.InputError, match="delete none of its rows"):
        run.audit([dict(zip(("left", "right", "decision"), row, strict=True)) for row in easy])


def test_clusters_are_audited_by_their_links(tmp_path):
    run = kgalign.resolve([rows([*range(120), *range(40)], "a")])
    run.write_review(path := tmp_path / "audit.csv", 10, audit=True)
    answer(path, ["yes" if who(one) == who(other) else "no" for one, other in pairs(path)])
    assert run.audit(path) == Audit.of(len(run.links), 10, 0, 0)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 3000), st.floats(0, 1), st.integers(1, 30))
def test_the_interval_covers_any_precision_95_times_in_100(links, precision, asked):
    right, asked = round(precision * links), min(asked, links)
    covered = 0
    for seen in range(asked + 1):
        if chance := hypergeom.pmf(seen, links, right, asked):
            audit = Audit.of(links, seen, asked - seen, 0)
            covered += chance * (audit.low - 1e-9 <= right / links <= audit.high + 1e-9)
    assert covered >= 0.95


def test_the_interval_is_no_wider_than_it_must_be():
    assert (Audit.of(10, 7, 3, 0).low, Audit.of(10, 7, 3, 0).high) == pytest.approx((0.7, 0.7))
    assert (Audit.of(10, 6, 3, 1).low, Audit.of(10, 6, 3, 1).high) == pytest.approx((0.6, 0.7))
    many = Audit.of(10**7, 90, 10, 0)  # Clopper and Pearson's
    assert (many.low, many.high) == pytest.approx((0.8238, 0.9510), abs=1e-4)
