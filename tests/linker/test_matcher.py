import tracemalloc
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import match, oracle

import kgalign
from kgalign.errors import InputError
from kgalign.graph import (
    SIDES,
    SIGNALS,
    GraphBuilder,
    Task,
    among,
    distinct_links,
    one_to_one,
    positions,
    synthetic_pair,
)
from kgalign.linker import schedule
from kgalign.runtime import checkpoints

NO_EDGES = ("structure", "relations")


def precision_and_recall(task, matching, threshold=0.5):
    correct = among(matching.links.pairs[matching.links.confidence >= threshold], task.test_links)
    return correct.mean(), correct.sum() / len(task.test_links)


def of_literals(side, *columns):
    builder = GraphBuilder(side)
    builder.add_literals(*columns)
    return builder.build()[0]


def with_values(task, attribute, change):
    """The task with the values of a right attribute rewritten."""
    literals = task.right.literals
    chosen = pc.ends_with(task.right.attributes, attribute).take(literals["attribute"]).to_pylist()
    values = zip(literals["value"].to_pylist(), chosen, strict=True)
    column = pa.array([change(value) if wanted else value for value, wanted in values])
    literals = literals.set_column(literals.column_names.index("value"), "value", column)
    return replace(task, right=replace(task.right, literals=literals))


@pytest.fixture(scope="module")
def sparse_task():
    return synthetic_pair(1500, triples_per_entity=2, unmatched=0.3, names=False, values=False)


@pytest.fixture(scope="module")
def on_structure(sparse_task):
    return match(sparse_task)


def test_structure_alone_links_entities_and_leaves_the_others_unlinked(sparse_task, on_structure):
    precision, recall = precision_and_recall(sparse_task, on_structure)
    assert precision > 0.88 and recall > 0.68
    pairs = on_structure.links.pairs
    assert one_to_one(np.concatenate([pairs, sparse_task.seed_links])).all()
    assert among(pairs, on_structure.candidates.pairs).all()
    assert on_structure.signals == ("structure", "relations")


def test_the_confidence_and_the_estimate_are_near_the_truth(sparse_task, on_structure):
    confidence = on_structure.links.confidence
    correct = among(on_structure.links.pairs, sparse_task.test_links)
    gaps = np.bincount((confidence * 4.999).astype(int), confidence - correct)
    assert np.abs(gaps).sum() / len(correct) < 0.06
    actual = precision_and_recall(sparse_task, on_structure)
    assert on_structure.estimate.at(0.5) == pytest.approx(actual, abs=0.12)
    assert not on_structure.messages


def test_seeds_among_the_best_described_entities_do_not_hide_the_other_links():
    task = synthetic_pair(3000, triples_per_entity=2.5, names=False, values=False, seed_ratio=1)
    degree = np.bincount(task.left.triples[:, ::2].ravel(), minlength=3000)[task.seed_links[:, 0]]
    chance = (degree + 1.0) ** 2
    seeds = np.random.default_rng(0).choice(task.seed_links, 500, False, chance / chance.sum())
    others = distinct_links(task.seed_links, without=seeds)
    task = replace(task, seed_links=seeds, test_links=others)
    matching = match(task)
    assert matching.scores.setting.matched == pytest.approx(len(others), rel=0.2)


def test_the_frozen_scores_rank_as_the_candidates_do(sparse_task, on_structure):
    scores, links = on_structure.scores, on_structure.links
    np.testing.assert_array_equal(scores.score(links.pairs), links.score)
    assert (np.array(scores.ranks(links.pairs, *sparse_task.unlinked)) == 1).all()


def test_no_seeds_are_needed_and_the_attributes_are_matched():
    task = synthetic_pair(400, unmatched=0.2, seed_ratio=0)
    matching = match(task)
    assert min(precision_and_recall(task, matching)) > 0.95
    assert matching.estimate.at(0.5) == pytest.approx(
        precision_and_recall(task, matching), abs=0.03
    )
    assert not matching.messages
    rows = matching.correspondences.filter(pc.field("kind") == "attribute").to_pylist()
    found = {(row["left"].rpartition("/")[2], row["right"].rpartition("/")[2]) for row in rows}
    assert found >= {("founded", "since"), ("size", "extent"), ("code", "reference")}
    candidates = matching.candidates
    np.testing.assert_allclose(sum(candidates.contributions.values()), candidates.score, atol=1e-3)


@pytest.mark.parametrize("seed_ratio", [0, 0.05, 0.3])
def test_unrelated_graphs_get_almost_no_links(seed_ratio):
    task = synthetic_pair(500, seed_ratio=seed_ratio)
    matching = match(replace(task, right=synthetic_pair(500, seed=1).right))
    assert (matching.links.confidence >= 0.5).sum() <= 5
    assert seed_ratio or "No pair is likely" in matching.messages[0]
    assert len(matching.candidates.pairs) > 500


def test_no_seeds_names_or_values_is_an_error():
    with pytest.raises(InputError, match="nothing to start from"):
        match(synthetic_pair(50, seed_ratio=0), without=("names", "values"))


def test_row_numbers_are_nothing_to_start_from():
    columns = [f"e{i}" for i in range(60)], ["row"] * 60, [f"R-{i:03}" for i in range(60)]
    left, right = (of_literals(side, *map(pa.array, columns)) for side in SIDES)
    assert not (match(Task(left, right)).links.confidence >= 0.5).any()


@pytest.mark.parametrize(
    ("attribute", "change"),
    [
        (
            "since",
            lambda date: str((np.datetime64(date) - np.datetime64("1899-12-30")).astype(int)),
        ),
        ("extent", lambda size: str(float(size) * 2.54)),
    ],
)
def test_values_in_other_units_are_compared(attribute, change):
    task = with_values(synthetic_pair(300, names=False), attribute, change)
    found = match(task, NO_EDGES).correspondences
    (row,) = found.filter(pc.ends_with(found["right"], attribute)).to_pylist()
    assert row["weight"] > 0.9


def test_names_in_another_script_are_learnt_from_the_links():
    task = synthetic_pair(600, values=False)
    cyrillic = {ord("a") + i: 0x430 + i for i in range(26)}
    task = with_values(task, "label", lambda name: name.lower().translate(cyrillic))
    precision, recall = precision_and_recall(task, match(task, (*NO_EDGES, "values")), 0.9)
    assert precision > 0.9 and recall > 0.2


def test_a_small_graph_finds_its_place_in_a_large_one():
    task = synthetic_pair(1500, names=False, seed_ratio=0)
    large, links = task.left, task.test_links[:80]
    facts = large.literals.filter(pc.field("entity").isin(links[:, 0]))
    owners, attributes = (
        large.entities.take(facts["entity"]),
        large.attributes.take(facts["attribute"]),
    )
    small = of_literals("left", owners, attributes, facts["value"])
    links = np.column_stack(
        [positions(large.entities.take(links[:, 0]), small.entities), links[:, 1]]
    )
    task = Task(small, task.right, test_links=links[links[:, 0] >= 0])
    precision, recall = precision_and_recall(task, match(task))
    assert precision > 0.75 and recall > 0.35


def test_parallel_edges_do_not_cost_their_number_squared():
    ring = np.arange(200)

    def peak_bytes(parallel):
        heads = np.repeat(ring, parallel)
        columns = heads, np.tile(np.arange(parallel), len(ring)), (heads + 1) % len(ring)
        builders = [GraphBuilder(side) for side in SIDES]
        for builder in builders:
            builder.add_edges(*(pa.array(column).cast(pa.string()) for column in columns))
        left, right = (builder.build()[0] for builder in builders)
        task = Task(left, right, np.c_[ring, positions(left.entities, right.entities)][:90])
        tracemalloc.start()
        match(task)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(160) < 6 * peak_bytes(40)


def test_a_rejected_pair_is_neither_linked_nor_listed():
    task = synthetic_pair(100, seed_ratio=0)
    rejected = task.test_links[:10]
    assert not among(match(replace(task, rejected_links=rejected)).candidates.pairs, rejected).any()


@pytest.mark.parametrize(("entities", "seed_ratio"), [(1, 1), (3, 0.4), (120, 1)])
def test_tiny_and_fully_linked_tasks_run(entities, seed_ratio):
    task = synthetic_pair(entities, seed_ratio=seed_ratio)
    assert len(match(task, embeddings=oracle(task)).links.pairs) <= len(task.test_links)


@pytest.mark.parametrize("seed_ratio", [0.05, 0.4])
@pytest.mark.parametrize(
    "options",
    [{"matcher": "sinkhorn"}, {"without": SIGNALS[:-1]}],
    ids=["sinkhorn", "evidence"],
)
def test_embeddings_alone_are_enough(options, seed_ratio):
    task, taught = synthetic_pair(400, unmatched=0.2, seed_ratio=seed_ratio), []
    matching = match(task, embeddings=oracle(task), taught=taught, **options)
    assert min(precision_and_recall(task, matching)) > 0.85
    held_back = matching.estimate.held_back
    assert among(taught[0], task.seed_links).sum() == len(task.seed_links) - held_back


PEOPLE = ["Ann", "Bob", "Cy", "Di", "Ed", "Flo", "Gus"]
entity = st.sampled_from(PEOPLE)
edges = st.lists(st.tuples(entity, st.sampled_from("rs"), entity), max_size=12)
value = st.sampled_from([None, "", "0", "1", "-2.5", "1e99", "1990-01-02", "word", "two words"])
literals = st.lists(st.tuples(entity, st.sampled_from(["name", "p"]), value), max_size=30)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(edges, literals), min_size=2, max_size=2),
    st.sets(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=7),
    st.sets(st.sampled_from(SIGNALS), max_size=2),
)
def test_any_small_task_gives_well_formed_links(sides, seeds, without):
    graphs = []
    for side, tables in zip(SIDES, sides, strict=True):
        builder = GraphBuilder(side)
        builder.add_entities(pa.array(PEOPLE))
        for add, rows in zip((builder.add_edges, builder.add_literals), tables, strict=True):
            add(*(pa.array([row[i] for row in rows], pa.string()) for i in range(3)))
        graphs.append(builder.build()[0])
    task = Task(*graphs, np.array(sorted(seeds)))
    with np.errstate(all="raise", under="ignore"):
        links = match(task, without).links
    assert one_to_one(links.pairs).all() and np.isfinite(links.score).all()
    assert all(
        np.isin(ends, free).all() for ends, free in zip(links.pairs.T, task.unlinked, strict=True)
    )


@pytest.mark.parametrize("stop_at", [2, 5])
def test_a_resumed_match_gives_the_same_bytes(stop_at, tmp_path, monkeypatch):
    task = synthetic_pair(250, seed_ratio=0.5)
    expected = match(task, embeddings=oracle(task))
    advance, calls = schedule.advance, iter(range(1, 100))

    def interrupted(*arguments):
        if next(calls) == stop_at:
            raise KeyboardInterrupt
        return advance(*arguments)

    monkeypatch.setattr(schedule, "advance", interrupted)
    with checkpoints.kept_in(tmp_path, seconds=0):
        with pytest.raises(KeyboardInterrupt):
            match(task, embeddings=oracle(task))
        resumed = match(task, embeddings=oracle(task))
    for name in ("pairs", "score", "confidence"):
        np.testing.assert_array_equal(getattr(resumed.links, name), getattr(expected.links, name))
    assert resumed.estimate.at(0.5) == expected.estimate.at(0.5)


def test_memory_grows_no_faster_than_an_entitys_attributes():
    def peak_bytes(attributes):
        entity, attribute = np.divmod(np.arange(40 * attributes), attributes)
        value = np.random.default_rng(0).integers(10**6, size=len(entity))
        columns = [pa.array(column).cast(pa.string()) for column in (entity, attribute, value)]
        task = Task(*(of_literals(side, *columns) for side in SIDES))
        tracemalloc.start()
        links = match(task).links
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (links.confidence > 0.5).sum() == 40
        return peak

    assert peak_bytes(2000) < min(4 * peak_bytes(500), 400e6)


def test_the_first_links_of_graphs_in_two_scripts_spread_to_the_others():
    task = synthetic_pair(1500, values=False, seed_ratio=0)
    cyrillic = {ord("a") + i: 0x430 + i for i in range(26)}
    draws = iter(np.random.default_rng(0).random(10_000))
    task = with_values(
        task, "label", lambda name: name if next(draws) < 0.04 else name.lower().translate(cyrillic)
    )
    assert min(precision_and_recall(task, match(task))) > 0.9


def test_the_one_identical_pair_of_unrelated_sources_is_not_sure():
    def table(seed):
        letters = np.random.default_rng(seed).choice(list("abcdefghiklmnoprstu"), (300, 3, 8))
        rows = [["".join(word) for word in row] for row in letters] + [["ann", "lee", "ghent"]]
        return [{"name": f"{first} {last}", "city": city} for first, last, city in rows]

    assert 0.01 < match(kgalign.load(table(0), table(1))).links.confidence.max() < 0.9
