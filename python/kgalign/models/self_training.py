"""Pseudo-links: confident guesses among the unlinked entities, for a model to train on."""

import torch
from torch import Tensor
from torch.nn import functional

from kgalign.graph import Indices, Task, among, unlinked
from kgalign.models.base import Embeddings
from kgalign.search import csls

_CANDIDATES = 8  # CSLS seldom lifts a key to the top from further down the cosine's order
_CSLS_NEIGHBOURS = 3  # few, so that the search for candidates finds them too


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
        rows = csls.mutual_neighbours(*units, k=_CSLS_NEIGHBOURS, candidates=_CANDIDATES).cpu()
        found = torch.stack([left[rows[:, 0]], right[rows[:, 1]]], 1)
        stable = among(found.numpy(), found_before.numpy()) & ~among(found.numpy(), self._rejected)
        return found[torch.from_numpy(stable)], found


def _unit_rows(vectors: Tensor, rows: Tensor) -> Tensor:
    chosen = vectors.index_select(0, rows.to(vectors.device))
    return functional.normalize(chosen, out=chosen)
