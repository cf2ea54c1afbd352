"""Evidence from the kind of thing an entity is: which relations and attributes it has."""

from collections.abc import Collection

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from torch import Tensor
from torch.nn.functional import normalize

from kgalign.evidence.base import (
    Comparison,
    Evidence,
    Feature,
    State,
)
from kgalign.evidence.belief import Belief
from kgalign.features.sparse import count_matrix, unit_rows, with_values
from kgalign.graph import Indices, KnowledgeGraph, Task
from kgalign.ops.sparse import spread

KIND = "profile"
_MIN_CLASS = 20
_WIDTH = 192
_COMMON = 64
_RIDGE = 0.02
_MAX_LINKS = 20_000


class Profiles(Evidence):
    """Compares what entities have and, with the structure, what their neighbours have."""

    def __init__(self, task: Task, signals: Collection[str]) -> None:
        rng = np.random.default_rng(0)
        graphs = task.left, task.right
        own = [_compress(_profile(graph, signals), rng) for graph in graphs]
        self._profiles = {Feature(KIND, "own"): own}
        if "structure" in signals:
            self._profiles[Feature(KIND, "neighbours'")] = [
                _around(graph, profile) for graph, profile in zip(graphs, own, strict=True)
            ]

    def compare(self, belief: Belief, state: State) -> Comparison:
        links = belief.between[:: len(belief.between) // _MAX_LINKS + 1]
        comparison = Comparison()
        for feature, profiles in self._profiles.items():
            comparison.add_dot(feature, *_correlated(profiles, links, belief.folds(0, 2)))
        return comparison


def _correlated(profiles: list[Tensor], links: Indices, fold: Indices) -> tuple[Tensor, Tensor]:
    """Both graphs' profiles as unit vectors in one space, which no entity's own link has shaped.

    Each half of the left entities has a space of its own, learnt from the other half's links.
    """
    halves = [_canonical(profiles, links[fold[links[:, 0]] != half]) for half in (0, 1)]
    inside = torch.from_numpy(fold)[:, None]
    left = torch.cat([own * (inside == half) for half, (own, _) in enumerate(halves)], 1)
    return left, torch.cat([right for _, right in halves], 1)


def _canonical(profiles: list[Tensor], links: Indices) -> tuple[Tensor, Tensor]:
    """By canonical correlation on the links."""
    samples = [profile[links[:, side]] for side, profile in enumerate(profiles)]
    means = [sample.sum(dim=0) / max(len(links), 1) for sample in samples]
    left, right = (sample - mean for sample, mean in zip(samples, means, strict=True))
    whiten = _whitening(left), _whitening(right)
    u, correlation, vt = torch.linalg.svd(
        whiten[0].T @ (left.T @ right) @ whiten[1], full_matrices=False
    )

    def project(side: int, axes: Tensor) -> Tensor:
        projection = whiten[side] @ (axes * correlation**2)[:, :_COMMON]
        return normalize(torch.addmm(-means[side] @ projection, profiles[side], projection))

    return project(0, u), project(1, vt.T)


def _profile(graph: KnowledgeGraph, signals: Collection[str]) -> csr_array:
    size, parts = graph.num_entities, []
    if "relations" in signals:
        heads, relation, tails = graph.triples.T
        parts += [
            count_matrix(end, relation, (size, graph.num_relations)) for end in (heads, tails)
        ]
        if "structure" in signals:
            parts += [_classes(*ends, relation, size) for ends in ((heads, tails), (tails, heads))]
    if "attributes" in signals:
        entity, attribute = (graph.literals[name].to_numpy() for name in ("entity", "attribute"))
        parts.append(count_matrix(entity, attribute, (size, graph.num_attributes)).sign())
    counts = hstack(parts, format="csr")
    return with_values(counts, np.log1p(counts.data))


def _classes(owners: Indices, others: Indices, relation: Indices, size: int) -> csr_array:
    """Edges that many entities have, such as a type, which tell a kind even while unlinked."""
    _, edge, count = np.unique(relation << 32 | others, return_inverse=True, return_counts=True)
    common = count >= _MIN_CLASS
    column = (np.cumsum(common) - 1)[edge]
    return count_matrix(owners[common[edge]], column[common[edge]], (size, int(common.sum())))


def _around(graph: KnowledgeGraph, profile: Tensor) -> Tensor:
    edges = count_matrix(graph.triples[:, 0], graph.triples[:, 2], (graph.num_entities,) * 2)
    return spread(unit_rows((edges + edges.T).sign()), normalize(profile))


def _compress(profile: csr_array, rng: np.random.Generator) -> Tensor:
    """Project on the main directions, found by a randomised range finder."""
    if profile.shape[1] <= _WIDTH:
        return torch.from_numpy(profile.toarray())
    axes = torch.from_numpy(rng.standard_normal((profile.shape[1], _WIDTH), np.float32))
    rows = unit_rows(profile)
    axes = torch.linalg.qr(spread(rows.T.tocsr(), spread(rows, axes))).Q
    return spread(profile, axes.contiguous())


def _whitening(sample: Tensor) -> Tensor:
    scatter = (sample.T @ sample).double()
    scatter.diagonal().add_(_RIDGE * len(sample) + 10)
    return torch.linalg.inv(torch.linalg.cholesky(scatter)).T.float()
