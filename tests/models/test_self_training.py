from dataclasses import replace

import numpy as np
import torch

from kgalign.graph import synthetic_pair
from kgalign.models import Embeddings
from kgalign.models.self_training import PseudoLinks

NONE = torch.empty(0, 2, dtype=torch.int64)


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
        guesses, found = finder.renew(embeddings, found)
        assert guesses.tolist() == expected


def test_there_are_none_when_a_graph_is_fully_linked():
    finder = PseudoLinks(synthetic_pair(3), np.array([[0, 0], [1, 0], [2, 1]]))
    assert finder.renew(Embeddings(torch.eye(3), torch.eye(3)), NONE)[0].shape == (0, 2)
