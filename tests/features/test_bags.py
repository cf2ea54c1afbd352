import numpy as np

import kgalign
from kgalign.features.bags import attribute_bags, relation_bags

EDGES = [("a", "often", "b"), ("a", "often", "c"), ("b", "often", "c"), ("a", "once", "b")]


def rows_by_entity(bags, task):
    names = [f"left {name}" for name in task.left.entities.to_pylist()]
    names += [f"right {name}" for name in task.right.entities.to_pylist()]
    return dict(zip(names, bags.toarray(), strict=True))


def test_relations_are_counted_as_head_and_as_tail_and_each_graph_has_its_own_columns():
    task = kgalign.load(EDGES, EDGES)
    rows = rows_by_entity(relation_bags(task.left, task.right, 10), task)
    counts = {name: sorted(np.expm1(row[row > 0]).round()) for name, row in rows.items()}
    assert (counts["left a"], counts["left b"], counts["left c"]) == ([1, 2], [1, 1, 1], [2])
    assert rows["left a"] @ rows["left c"] == rows["left a"] @ rows["right a"] == 0


def test_a_large_graph_does_not_crowd_out_a_small_ones_attributes():
    large = [(f"e{i}", f"p{j}", str(v)) for j in range(5) for i in range(9 - j) for v in (1, 2)]
    task = kgalign.load(EDGES, EDGES, attributes=(large, [("a", "q", "1")]))
    rows = rows_by_entity(attribute_bags(task.left, task.right, 3), task)
    assert len(rows["left a"]) == 3
    totals = {name: row.sum() for name, row in rows.items()}
    assert [totals[name] for name in ("left e0", "left e8", "left a", "right a")] == [2, 1, 0, 1]
