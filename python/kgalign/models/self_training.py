"""Pseudo-links: confident guesses among the unlinked entities, for a model to train on."""

import torch
from torch import Tensor
from torch.nn import functional

from kgalign.graph import Indices, Task, among, unlinked
from kgalign.models.base import Embeddings
from kgalign.search import dense

_CANDIDATES = 8
_CSLS_NEIGHBOURS = 3


def mutual_neighbours(left: Tensor, right: Tensor) -> Tensor:
    """The [n, 2] pairs of unit vectors that are each other's best match under CSLS.

    CSLS reorders only each row's nearest few by cosine, which takes two searches and not four.
    """
    searches = [
        dense.nearest(queries, keys, min(_CANDIDATES, len(keys)))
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

    def __init__(self, task: Task, known_links: Indices) -> None:
        self._unlinked = [*map(torch.from_numpy, unlinked(known_links, task.sizes))]
        self._rejected = task.rejected_links

    def renew(self, embeddings: Embeddings, found_before: Tensor) -> tuple[Tensor, Tensor]:
        """The pseudo-links, and all the pairs that this search found, on the CPU.

        They replace the earlier pseudo-links and don't add to them, so that errors can lapse.
        """
        left, right = self._unlinked
        if not len(left) or not len(right):
            return found_before, found_before
        units = _unit_rows(embeddings.left, left), _unit_rows(embeddings.right, right)
        rows = mutual_neighbours(*units).cpu()
        found = torch.stack([left[rows[:, 0]], right[rows[:, 1]]], 1)
        stable = among(found.numpy(), found_before.numpy()) & ~among(found.numpy(), self._rejected)
        return found[torch.from_numpy(stable)], found


def _unit_rows(vectors: Tensor, rows: Tensor) -> Tensor:
    chosen = vectors.index_select(0, rows.to(vectors.device))
    return functional.normalize(chosen, out=chosen)
