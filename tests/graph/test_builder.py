import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.graph import GraphBuilder, literals, positions, sorting, vocabulary
from kgalign.graph.rows import distinct_rows, row_order

WORDS = st.text("abé", max_size=2)


def build(batches, side="left"):
    graph = GraphBuilder(side)
    for batch in batches:
        graph.add_edges(*(pa.array([row[i] for row in batch], pa.string()) for i in range(3)))
    return graph.build()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.tuples(WORDS, WORDS, WORDS), max_size=8), max_size=5), st.randoms())
def test_the_graph_is_the_set_of_rows_however_they_are_batched(batches, random):
    rows = [row for batch in batches for row in batch]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vocabulary, "_PENDING_BYTES", 1)
        graph, repeats = build(batches)
    entities, relations = graph.entities.to_pylist(), graph.relations.to_pylist()
    spelt = [(entities[h], relations[r], entities[t]) for h, r, t in graph.triples]
    assert sorted(spelt) == sorted(set(rows))
    assert sum(record.count for record in repeats) == len(rows) - len(set(rows))

    random.shuffle(rows)
    again, _ = build([rows])
    assert again.entities == graph.entities
    assert np.array_equal(again.triples, graph.triples)


def test_indices_do_not_pair_up_entities_that_are_spelt_alike():
    rows = [(f"{i:04}", "r", f"{i + 1:04}") for i in range(2000)]
    (left, _), (right, _) = build([rows], "left"), build([rows], "right")
    partner = positions(left.entities, right.entities)
    assert abs(np.corrcoef(np.arange(len(partner)), partner)[0, 1]) < 0.08
    assert (partner == np.arange(len(partner))).sum() < 6


@pytest.mark.parametrize("scale", [1, 2**40], ids=["one key", "too wide for one key"])
def test_distinct_rows_agrees_with_numpy(scale):
    rows = np.random.default_rng(0).integers(4, size=(200, 3)) * scale
    distinct, repeats = distinct_rows(list(rows.T))
    assert np.array_equal(distinct, np.unique(rows, axis=0))
    assert len(distinct) + len(repeats) == len(rows)


@pytest.mark.parametrize("scale", [1, 2**17, 2**40], ids=["with places", "one key", "too wide"])
def test_row_order_agrees_with_numpy(scale):
    rows = np.random.default_rng(0).integers(4, size=(200, 3)) * scale
    order, repeats = row_order(list(rows.T))
    assert sorted(order) == list(range(200))
    assert np.array_equal(rows[order][~repeats], np.unique(rows, axis=0))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["", "http://a/é"]),
    st.lists(st.text("ab\0é語", max_size=12)),
    st.integers(0, 2),
)
def test_words_sort_as_their_bytes_do(start, endings, skipped):
    words = [start + ending for ending in endings]
    array, words = pa.array(words, pa.string())[skipped:], words[skipped:]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sorting, "WORDS_A_TASK", 3)
        order, repeats = sorting.sort_order(array)
        assert not sorting.are_surely_distinct(array) or len(set(words)) == len(words)
    assert sorted(order) == list(range(len(words)))
    assert [words[i] for i in order[~repeats]] == sorted(set(words), key=str.encode)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(st.tuples(WORDS, WORDS, WORDS), min_size=1, max_size=7), min_size=1, max_size=2
    ),
    st.sampled_from([("p", "q"), ("q", "p"), ("p", "p")]),
)
def test_a_table_gives_the_graph_that_its_cells_would(tables, attributes):
    whole, by_cell = GraphBuilder("left"), GraphBuilder("left")
    for rows in tables:
        keys, *columns = map(pa.array, zip(*rows, strict=True))
        whole.add_entities(keys, list(zip(attributes, columns, strict=True)))
        by_cell.add_entities(keys)
        for key, *cells in rows:
            for attribute, cell in zip(attributes, cells, strict=True):
                if cell:
                    by_cell.add_literals(*(pa.array([text]) for text in (key, attribute, cell)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(literals, "_ROWS_A_TASK", 4)
        patch.setattr(literals, "_FEWEST_ROWS", 1)
        (graph, repeats), (expected, expected_repeats) = whole.build(), by_cell.build()
    assert (graph.entities, graph.attributes) == (expected.entities, expected.attributes)
    assert graph.literals.equals(expected.literals) and repeats == expected_repeats
    rows = [tuple(row.values())[:3] for row in graph.literals.to_pylist()]
    assert rows == sorted(set(rows))
