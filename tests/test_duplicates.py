"""Aligning sources that have duplicates."""

import tracemalloc
from collections import Counter

import pytest
from command_line import refusal, succeed
from registers import f1, links_of, rows, true_links, write

import kgalign

CLEAN = rows(range(200), "a")
REPEATED = rows([*range(50, 300), *range(100, 160), *range(100, 120)], "b")


def align(left, right, links=None, **options):
    with kgalign.quiet():
        return kgalign.align(kgalign.load(left, right, links=links), **options)


def most_links(run, side):
    return max(Counter(run.links[side].to_pylist()).values())


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_source_with_duplicates_is_found_out_and_every_copy_is_linked(side):
    tables = (CLEAN, REPEATED)[:: 1 if side == "right" else -1]
    run = align(*tables)
    assert f1(links_of(run), true_links(*tables)) > 0.99
    assert run.record["duplicates"] == {side: pytest.approx(80, abs=2)}
    assert most_links(run, side) == 1
    assert run.record["estimate"]["precision"] > 0.97


def test_both_sources_may_have_duplicates():
    left = rows([*range(200), *range(80, 130)], "a")
    run = align(left, REPEATED)
    assert f1(links_of(run), true_links(left, REPEATED)) > 0.99
    assert run.record["duplicates"].keys() == {"left", "right"}


def test_sources_with_none_get_the_links_of_one_to_one():
    right = rows(range(100, 300), "b")
    run = align(CLEAN, right)
    assert run.links == align(CLEAN, right, cardinality="one-to-one").links
    assert len(run.links) == 100 and not run.record["duplicates"]


@pytest.mark.parametrize(
    ("cardinality", "most"),
    [("one-to-one", 1), ("one-to-many", 3), ("many-to-one", 1), ("many-to-many", 3)],
)
def test_a_stated_cardinality_holds_at_any_confidence(cardinality, most):
    run = align(CLEAN, REPEATED, cardinality=cardinality)
    assert most_links(run, "left") == most
    everything = run.with_min_confidence(0)
    for side, many in zip(("right", "left"), cardinality.split("-to-"), strict=True):
        assert many == "many" or most_links(everything, side) == 1


def test_an_entity_in_a_known_link_gets_its_further_partners():
    seeds = [(f"{n}/a/1", f"{n}/b/1") for n in range(90, 130)]
    run = align(CLEAN, REPEATED, seeds)
    assert f1(links_of(run), true_links(CLEAN, REPEATED) - {*seeds}) > 0.99
    scores = run.evaluate(sorted(true_links(CLEAN, REPEATED)))
    assert scores["test_pool"]["left_to_right"]["hits@1"] > 0.98


def test_a_single_exact_copy_is_linked_and_explained():
    left, right = rows(range(300), "a"), rows([*range(300), 7, 8, 9], "b", noise=False)
    verdicts = [("8/a/1", "8/b/2", "yes"), ("9/a/1", "9/b/2", "no")]
    run = align(
        left, right, [dict(zip(("left", "right", "match"), v, strict=True)) for v in verdicts]
    )
    assert links_of(run) == true_links(left, right) - {verdict[:2] for verdict in verdicts}
    for key in ("7/b/1", "7/b/2"):
        (best, *_) = run.explain(key)[0].candidates
        assert (best.partner.identifier, best.status) == ("7/a/1", "linked") and best.contributions
    assert (
        run.evaluate([("7/a/1", "7/b/1"), ("7/a/1", "7/b/2")])["test_pool"]["left_to_right"]["mrr"]
        == 1
    )


def test_a_row_that_two_tidy_sources_both_repeat_is_left_unsure():
    left, right = (rows([*range(300), 7, 7], side, noise=False) for side in "ab")
    assert len(align(left, right).links) == 299
    assert links_of(align(left, right, cardinality="many-to-many")) == true_links(left, right)


def test_rows_that_say_too_little_are_not_copies_of_each_other():
    def table(source):
        vague = [{"id": f"-{n}/{source}/1", "city": rows([0])[0]["city"]} for n in range(1, 6)]
        return rows(range(200), source, noise=False) + vague

    assert not align(table("a"), table("b")).record["duplicates"]


def test_a_block_of_identical_rows_costs_no_more_than_its_size():
    def peak_bytes(copies):
        left, right = (rows([*range(50), *[3] * copies], side, noise=False) for side in "ab")
        tracemalloc.start()
        run = align(left, right)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(run.links) == 50 + 2 * copies
        return peak

    assert peak_bytes(4000) < 4 * peak_bytes(1000)


def test_the_summary_says_which_source_has_duplicates(tmp_path):
    sources = write(tmp_path / "a.csv", CLEAN), write(tmp_path / "b.csv", REPEATED)
    assert "The right source has " in succeed("align", *sources, "--out", tmp_path / "run").out
    options = "--cardinality=one-to-many", "--matcher=csls", "--out", tmp_path / "other"
    assert "only one-to-one" in refusal("align", *sources, *options)
