"""Two entities side by side, against a plain walk over the graphs."""

import numpy as np
import pyarrow as pa
from command_line import edges, facts, named

from kgalign.runs.basis import Basis
from kgalign.runs.joins import paired_off
from kgalign.runs.runners_up import runners_up
from kgalign.runs.side_by_side import Verdict, neighbours_side_by_side, values_side_by_side


def some_pairs(run):
    return np.concatenate([run.result.found()[:10], runners_up(run.result, 1).pairs[:20]])


def shown(table, number, side):
    rows = (row for row in table.to_pylist() if row["pair"] == number and row[f"{side}_label"])
    return [(row[f"{side}_label"], row[f"{side}_text"]) for row in rows]


def test_every_value_is_shown_once(run):
    task, pairs = run.result.task, some_pairs(run)
    table, counts = values_side_by_side(Basis(run.result), pairs, 1000)
    assert counts.sum() == len(table) and counts.any(axis=0).all()
    for number, pair in enumerate(named(task, pairs)):
        for side, entity in zip(("left", "right"), pair, strict=True):
            own = [fact[1:] for fact in facts(getattr(task, side)) if fact[0] == entity]
            assert sorted(shown(table, number, side)) == sorted(own)
    for row in table.to_pylist():
        if row["verdict"] <= Verdict.DIFFERENT:
            assert (row["left_text"] == row["right_text"]) == (row["verdict"] == Verdict.SAME)


def test_every_neighbour_is_shown_once_and_a_limit_keeps_the_counts(run):
    task, pairs, basis = run.result.task, some_pairs(run), Basis(run.result)
    table, counts = neighbours_side_by_side(basis, pairs, 1000)
    assert counts.sum() == len(table) and counts.any(axis=0).all()
    for column, side in enumerate(("left", "right")):
        graph = getattr(task, side)
        called = dict(zip(graph.entities.to_pylist(), graph.names.to_pylist(), strict=True))
        for number, pair in enumerate(named(task, pairs)):
            own = {
                (f"{r} →", tail) for head, r, tail in edges(graph) if head == pair[column] != tail
            }
            own |= {
                (f"{r} ←", head) for head, r, tail in edges(graph) if tail == pair[column] != head
            }
            listed = shown(table, number, side)
            assert {*listed} <= {(label, called[end] or end) for label, end in own}
            assert len(listed) == len({end for _, end in own})

    fewer, same_counts = neighbours_side_by_side(basis, pairs, 1)
    assert (same_counts == counts).all() and len(fewer) == np.count_nonzero(counts)


def test_rows_are_paired_off_greedily():
    rows = [(0, "a", "x"), (0, "b", "x"), (0, "b", "y"), (0, "c", "y"), (1, "a", "x")]
    table = pa.table(list(map(list, zip(*rows, strict=True))), names=["pair", "left", "right"])
    assert paired_off(table, "left", "right") == table.take([0, 2, 4])
