import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.graph import GraphBuilder, builder, positions
from kgalign.graph.rows import distinct_rows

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
        patch.setattr(builder, "_PENDING_BYTES", 1)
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
