"""Pseudo-links: confident guesses among the unlinked entities, for a model to train on."""

import numpy as np
import torch
from torch import Tensor

from kgalign import ops
from kgalign.graph import Indices, Task
from kgalign.models.base import Embeddings

_CANDIDATES = 8
_CSLS_NEIGHBOURS = 3


def mutual_neighbours(left: Tensor, right: Tensor) -> Tensor:
    """The [n, 2] pairs of rows that are each other's best match under CSLS.

    CSLS reorders only each row's nearest few by cosine, which takes two searches and not four.
    """
    searches = [
        ops.topk_similarity(queries, keys, min(_CANDIDATES, len(keys)), metric="cosine")
        for queries, keys in ((left, right), (right, left))
    ]
    crowding = [cosines[:, :_CSLS_NEIGHBOURS].mean(1) for cosines, _ in searches]
    best_right, best_left = (
        index.gather(1, (2 * cosines - keys_crowding[index]).argmax(1, keepdim=True)).squeeze(1)
        for (cosines, index), keys_crowding in zip(searches, reversed(crowding), strict=True)
    )
    rows = torch.arange(len(left), device=left.device)
    return torch.stack([rows, best_right], 1)[best_left[best_right] == rows]


class PseudoLinks:
    """Finds the pairs that stay mutual nearest neighbours from one search to the next."""

    def __init__(self, task: Task, known_links: Indices, device: torch.device) -> None:
        self._unlinked = [
            torch.tensor(np.setdiff1d(np.arange(graph.num_entities), linked), device=device)
            for graph, linked in zip((task.left, task.right), known_links.T, strict=True)
        ]
        self._rejected = _keys(torch.tensor(task.rejected_links, device=device))
        self._found_before = self._rejected[:0]

    def renew(self, embeddings: Embeddings) -> Tensor:
        """Search again. The result replaces all earlier pseudo-links, so that errors can lapse."""
        left, right = self._unlinked
        if not len(left) or not len(right):
            return left.new_empty(0, 2)
        rows = mutual_neighbours(embeddings.left[left], embeddings.right[right])
        pairs = torch.stack([left[rows[:, 0]], right[rows[:, 1]]], 1)
        found = _keys(pairs)
        keep = torch.isin(found, self._found_before) & ~torch.isin(found, self._rejected)
        self._found_before = found
        return pairs[keep]


def _keys(pairs: Tensor) -> Tensor:
    return pairs[:, 0] << 32 | pairs[:, 1]
