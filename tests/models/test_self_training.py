from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import normalize

from kgalign.graph import synthetic_pair
from kgalign.models import Embeddings
from kgalign.models.self_training import PseudoLinks, mutual_neighbours

NONE = torch.empty(0, 2, dtype=torch.int64)


def test_mutual_neighbours_are_those_of_the_full_csls_matrix():
    torch.manual_seed(0)
    left = torch.randn(60, 12)
    right = torch.cat([left[:40], torch.randn(10, 12)]) + 0.7 * torch.randn(50, 12)
    cosines = normalize(left) @ normalize(right).T
    csls = 2 * cosines - cosines.topk(3, 1)[0].mean(1, True) - cosines.topk(3, 0)[0].mean(0, True)
    expected = ((csls == csls.amax(1, True)) & (csls == csls.amax(0, True))).nonzero()
    assert torch.equal(mutual_neighbours(normalize(left), normalize(right)), expected)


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
