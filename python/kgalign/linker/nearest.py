"""The `greedy` and `csls` matchers: link the entities that are each other's nearest neighbour.

One measures nearness by the plain cosine, and the other by `search.csls`.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kgalign import ops
from kgalign.decide.links import Candidates, Links
from kgalign.graph import Floats, Indices, Task, among, distinct_links
from kgalign.graph.selection import of_types
from kgalign.linker.base import FrozenScores, Matching, Plan
from kgalign.linker.settings import CslsConfig, GreedyConfig
from kgalign.linker.training import train
from kgalign.models import Embeddings
from kgalign.ops.sparse import pair_dots
from kgalign.runtime import checkpoints
from kgalign.runtime.checkpoints.state import Arrays
from kgalign.runtime.devices import choose_device
from kgalign.search import csls, dense

_BYTES_A_CANDIDATE = 80  # its pair, in several copies while they are merged, and its score


def _rows(vectors: Tensor, index: Indices) -> Tensor:
    return vectors[torch.tensor(index, device=vectors.device)]


@dataclass(frozen=True)
class _Search:
    """One direction's unit vectors, and the number of neighbours in CSLS (0 for cosine)."""

    queries: Tensor
    keys: Tensor
    neighbours: int

    def flipped(self) -> _Search:
        return _Search(self.keys, self.queries, self.neighbours)

    def hubness(self, queries: Indices, key_pool: Indices, find: csls.Find) -> Tensor:
        """Matching may search approximately and across processes. Evaluation is exact and local."""
        vectors = _rows(self.queries, queries), _rows(self.keys, key_pool)
        return csls.hubness(*vectors, self.neighbours, find)

    def key_bias(self, query_pool: Indices, key_pool: Indices, find: csls.Find) -> Tensor:
        return csls.key_bias(self.flipped().hubness(key_pool, query_pool, find))

    def ranks(self, pairs: Indices, query_pool: Indices, key_pool: Indices) -> Floats:
        targets = torch.tensor(np.searchsorted(key_pool, pairs[:, 1]), device=self.keys.device)
        ranks = ops.rank_of(
            _rows(self.queries, pairs[:, 0]),
            _rows(self.keys, key_pool),
            targets,
            key_bias=self.key_bias(query_pool, key_pool, ops.topk_similarity),
        )
        return ranks.cpu().numpy().astype(np.float64)

    def nearest(
        self, query_pool: Indices, key_pool: Indices, key_bias: Tensor, count: int, skip: Indices
    ) -> tuple[Indices, Indices]:
        """Each query's `count` best pairs outside `skip`, and its best pair if nothing ties."""
        most_skipped = int(np.bincount(skip[:, 0]).max(initial=0))
        k = min(max(count, 2) + most_skipped, len(key_pool))
        if k == 0 or len(query_pool) == 0:
            return skip[:0], skip[:0]
        found, index = dense.nearest(
            _rows(self.queries, query_pool), _rows(self.keys, key_pool), k, key_bias=key_bias
        )
        pairs = np.stack([query_pool.repeat(k), key_pool[index.cpu().numpy().ravel()]], axis=1)
        allowed = ~among(pairs, skip).reshape(-1, k)
        place = np.where(allowed, allowed.cumsum(axis=1), np.inf)
        runner_up = np.where(place == 2, found.cpu().numpy(), -np.inf).max(axis=1, keepdims=True)
        clear_best = (place == 1) & (found.cpu().numpy() > runner_up)
        return pairs[(place <= count).ravel()], pairs[clear_best.ravel()]


def _searches(embeddings: Embeddings, neighbours: int) -> tuple[_Search, _Search]:
    """The left-to-right and the right-to-left search, each in the model's space for it."""
    forward = _Search(normalize(embeddings.left), normalize(embeddings.right), neighbours)
    if (reverse := embeddings.reverse) is None:
        return forward, forward.flipped()
    return forward, _Search(normalize(reverse.right), normalize(reverse.left), neighbours)


@dataclass(frozen=True)
class NearestScores(FrozenScores):
    """Cosine or CSLS on the embeddings. A pair's score is the left-to-right one."""

    kind = "nearest"

    forward: _Search
    backward: _Search
    left_hubness: Floats  # [left entities], against the unlinked right entities
    right_hubness: Floats  # [right entities], against the unlinked left entities

    def ranks(
        self, pairs: Indices, left_pool: Indices, right_pool: Indices
    ) -> tuple[Floats, Floats]:
        return (
            self.forward.ranks(pairs, left_pool, right_pool),
            self.backward.ranks(pairs[:, ::-1].copy(), right_pool, left_pool),
        )

    def score(self, pairs: Indices) -> Floats:
        cosine = pair_dots(self.forward.queries, self.forward.keys, pairs)
        if self.forward.neighbours == 0:
            return cosine
        return csls.score(cosine, self.left_hubness[pairs[:, 0]], self.right_hubness[pairs[:, 1]])

    def to_arrays(self) -> Arrays:
        return {
            "neighbours": np.array([self.forward.neighbours]),
            "left_hubness": self.left_hubness,
            "right_hubness": self.right_hubness,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, embeddings: Arrays, device: str) -> Self:
        vectors = Embeddings.from_arrays(embeddings, choose_device(device))
        searches = _searches(vectors, int(arrays["neighbours"][0]))
        return cls(*searches, arrays["left_hubness"], arrays["right_hubness"])


def memory_needed(
    task: Task, config: GreedyConfig | CslsConfig, *, without: Collection[str]
) -> int:
    """The peak bytes of `match`, beyond the task and the embeddings."""
    left, right = map(len, task.unlinked)
    pairs = left * min(config.candidates, right) + right * min(config.candidates, left)
    return pairs * _BYTES_A_CANDIDATE


def match(task: Task, plan: Plan) -> Matching:
    """Train on the seed links, then link mutual nearest neighbours among unlinked entities."""
    config, device, wanted = plan.settings, plan.device, of_types(task, plan.types)
    trained = train(task, task.seed_links, plan)
    embeddings = trained.embeddings
    forward, backward = _searches(embeddings, config.k if isinstance(config, CslsConfig) else 0)
    left_pool, right_pool = (
        pool[own[pool]] for pool, own in zip(task.unlinked, wanted, strict=True)
    )
    left, right = np.arange(task.left.num_entities), np.arange(task.right.num_entities)
    left_hubness = checkpoints.once(
        "left-hubness", lambda: forward.hubness(left, right_pool, dense.nearest)
    ).to(device)
    right_hubness = checkpoints.once(
        "right-hubness", lambda: forward.flipped().hubness(right, left_pool, dense.nearest)
    ).to(device)
    scores = NearestScores(
        forward, backward, left_hubness.cpu().numpy(), right_hubness.cpu().numpy()
    )
    rejected, count = task.rejected_links, config.candidates

    def from_left() -> tuple[Indices, Indices]:
        bias = csls.key_bias(_rows(right_hubness, right_pool))
        return forward.nearest(left_pool, right_pool, bias, count, rejected)

    def from_right() -> tuple[Indices, Indices]:
        if embeddings.reverse is None:
            bias = csls.key_bias(_rows(left_hubness, left_pool))
        else:
            bias = backward.key_bias(right_pool, left_pool, dense.nearest)
        return backward.nearest(right_pool, left_pool, bias, count, rejected[:, ::-1])

    of_left, best_of_left = checkpoints.once("left-candidates", from_left)
    of_right, best_of_right = checkpoints.once("right-candidates", from_right)

    pairs = distinct_links(of_left, of_right[:, ::-1])
    score = scores.score(pairs)
    mutual = among(pairs, best_of_left[among(best_of_left, best_of_right[:, ::-1])])
    links = Links(pairs[mutual], score[mutual])
    return Matching(links, Candidates(pairs, score), scores, trained=trained)
