import numpy as np

from kgalign.graph import synthetic_pair


def partners(task):
    partner = np.full(task.left.num_entities, -1)
    partner[task.seed_links[:, 0]] = task.seed_links[:, 1]
    return partner


def test_the_seed_fixes_the_pair():
    first, again, other = (synthetic_pair(50, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.right.triples, again.right.triples)
    assert first.left.literals == again.left.literals
    assert first.left.literals != other.left.literals


def test_linked_entities_share_the_stated_share_of_their_edges():
    task = synthetic_pair(1000, edge_coverage=0.7, unmatched=0.2, seed_ratio=1)
    assert task.left.num_entities == task.right.num_entities == 1000
    assert len(task.seed_links) == 800
    edges = partners(task)[task.left.triples[:, ::2]]
    known = set(map(tuple, task.right.triples[:, ::2]))
    shared = np.mean([tuple(edge) in known for edge in edges if min(edge) >= 0])
    assert abs(shared - 0.7) < 0.05


def test_linked_entities_look_alike():
    task = synthetic_pair(200, image_dim=32, image_noise=0.3, seed_ratio=1)
    nearest = (task.left.images.vectors @ task.right.images.vectors.T).argmax(axis=1)
    assert (nearest == partners(task)).mean() > 0.9


def test_signals_can_be_left_out():
    bare = synthetic_pair(30, values=False, names=False).left
    assert (len(bare.literals), bare.images) == (0, None)
    assert synthetic_pair(30, values=False).left.num_attributes == 1
    assert 60 < len(synthetic_pair(200, image_dim=2, image_coverage=0.5).left.images.rows) < 140
