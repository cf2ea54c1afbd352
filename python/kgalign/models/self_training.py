"""Pseudo-links: confident guesses among the unlinked entities, for a model to train on."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array
from torch import Tensor
from torch.nn import functional

from kgalign.decide.assignment import Setting, assign
from kgalign.decide.pairs import PairSet
from kgalign.graph import Indices, Task, among, unlinked
from kgalign.models.base import Embeddings
from kgalign.search import csls, dense

_CANDIDATES = 8  # neither CSLS nor an assignment often picks a key from further down
_CSLS_NEIGHBOURS = 3  # few, so that the search for candidates finds them too
# These three were chosen on validation links.
_TEMPERATURE = 0.02  # the difference of cosines that makes one candidate e times as likely
_NO_PARTNER = 0.1  # the quantile of the best cosines at which no partner is as likely
_MEMORY = 0.3  # the share of a pair's probability that the search before decides
_FAINT = 0.1  # a less likely pair is forgotten


class Found(NamedTuple):
    """What a search found, on the CPU."""

    pairs: Tensor  # [n, 2]
    probability: Tensor  # [n]

    @property
    def likely(self) -> Tensor:
        """The pairs to train on, which are one-to-one."""
        return self.pairs[self.probability > 0.5]


class PseudoLinks:
    """Each search replaces the pseudo-links and doesn't add to them, so that errors can lapse."""

    def __init__(self, task: Task, known_links: Indices) -> None:
        self._unlinked = [*map(torch.from_numpy, unlinked(known_links, task.sizes))]
        self._rejected, self._sizes = task.rejected_links, task.sizes

    def renew(self, method: str, embeddings: Embeddings, before: Found) -> Found:
        """Search again, by one of the methods that `TrainingConfig.pseudo_links` names."""
        left, right = self._unlinked
        if not len(left) or not len(right):
            return before
        units = _unit_rows(embeddings.left, left), _unit_rows(embeddings.right, right)
        return (self._mutual if method == "mutual" else self._assigned)(*units, before)

    def _mutual(self, left: Tensor, right: Tensor, before: Found) -> Found:
        rows = csls.mutual_neighbours(left, right, k=_CSLS_NEIGHBOURS, candidates=_CANDIDATES)
        pairs = self._entities(rows.cpu())
        stable = among(pairs, before.pairs.numpy()) & ~among(pairs, self._rejected)
        return Found(torch.from_numpy(pairs), torch.from_numpy(stable).float())

    def _assigned(self, left: Tensor, right: Tensor, before: Found) -> Found:
        cosine, nearest = (
            part.cpu() for part in dense.nearest(left, right, min(_CANDIDATES, len(right)))
        )
        score = (cosine - float(np.quantile(cosine[:, 0].numpy(), _NO_PARTNER))) / _TEMPERATURE
        nearest, order = nearest.sort(dim=1)
        queries = torch.arange(len(left))[:, None].expand_as(nearest)
        pairs = self._entities(torch.stack([queries, nearest], 2).flatten(0, 1))
        allowed = ~among(pairs, self._rejected)
        pairs, scores = pairs[allowed], score.gather(1, order).flatten().numpy()[allowed]
        free = len(left), len(right)
        setting = Setting(free, matched=min(free) / 2, sinkhorn=True)
        now = assign(PairSet(pairs, self._sizes), scores, setting).probability

        past = _MEMORY if len(before.pairs) else 0
        shares = np.r_[(1 - past) * now, past * before.probability.numpy()]
        total = coo_array((shares, np.vstack([pairs, before.pairs.numpy()]).T), self._sizes)
        total = total.tocsr().tocoo()  # adds up each pair's two shares
        kept = total.data > _FAINT
        pairs = np.column_stack(total.coords)[kept]
        return Found(torch.from_numpy(pairs).long(), torch.from_numpy(total.data[kept]).float())

    def _entities(self, rows: Tensor) -> Indices:
        left, right = self._unlinked
        return torch.stack([left[rows[:, 0]], right[rows[:, 1]]], 1).numpy()


def _unit_rows(vectors: Tensor, rows: Tensor) -> Tensor:
    chosen = vectors.index_select(0, rows.to(vectors.device))
    return functional.normalize(chosen, out=chosen)
