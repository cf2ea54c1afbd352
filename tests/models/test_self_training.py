from dataclasses import replace

import numpy as np
import torch

from kgalign.graph import synthetic_pair
from kgalign.models import Embeddings
from kgalign.models.self_training import Found, PseudoLinks

NONE = Found(torch.empty(0, 2, dtype=torch.int64), torch.empty(0))


def test_pseudo_links_are_stable_unlinked_and_not_rejected():
    task = replace(synthetic_pair(6), rejected_links=np.array([[5, 5]]))
    finder = PseudoLinks(task, np.array([[0, 0]]))
    same, swapped = (
        Embeddings(torch.eye(6), torch.eye(6)[order]) for order in (range(6), [0, 2, 1, 3, 4, 5])
    )
    found = NONE
    for embeddings, expected in [
        (same, []),
        (same, [[1, 1], [2, 2], [3, 3], [4, 4]]),
        (swapped, [[3, 3], [4, 4]]),
        (swapped, [[1, 2], [2, 1], [3, 3], [4, 4]]),
    ]:
        found = finder.renew("mutual", embeddings, found)
        assert found.likely.tolist() == expected


def test_an_assignment_gives_a_contested_entity_to_one_and_spares_the_rejected():
    task = replace(synthetic_pair(12), rejected_links=np.array([[5, 5]]))
    left = torch.eye(12)
    left[2, 1] = 1.05  # nearer to 1's partner than to its own
    left[8:] += 2  # vague ones, which set the cosine of having no partner
    finder, embeddings = PseudoLinks(task, np.array([[0, 0]])), Embeddings(left, torch.eye(12))
    found = finder.renew("assigned", embeddings, NONE)
    assert found.likely.tolist() == [[i, i] for i in (1, 2, 3, 4, 6, 7)]
    again = finder.renew("assigned", embeddings, found)
    torch.testing.assert_close(again, found)


def test_there_are_none_when_a_graph_is_fully_linked():
    finder = PseudoLinks(synthetic_pair(3), np.array([[0, 0], [1, 0], [2, 1]]))
    for method in ("mutual", "assigned"):
        assert not len(finder.renew(method, Embeddings(torch.eye(3), torch.eye(3)), NONE).pairs)
