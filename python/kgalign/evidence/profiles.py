"""Evidence from the kind of thing an entity is: which relations and attributes it has."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from kgalign.evidence.base import Comparison, Evidence, Feature, State
from kgalign.evidence.batch import Batch
from kgalign.evidence.belief import Belief
from kgalign.features.sparse import count_matrix, indicator, unit_rows, with_values
from kgalign.graph import Indices, KnowledgeGraph, Task
from kgalign.graph.links import locate
from kgalign.ops.sparse import spread

KIND = "profile"
_FEATURES = Feature(KIND, "own"), Feature(KIND, "neighbours'")
_MIN_CLASS = 20
_WIDTH = 192
_COMMON = 64
_RIDGE = 0.02
_MAX_LINKS = 20_000


class Profiles(Evidence):
    """Compares what entities have and, with the structure, what their neighbours have."""

    def __init__(self, task: Task, signals: Collection[str]) -> None:
        rng = np.random.default_rng(0)
        self._sides = [_Profiler(graph, signals, rng) for graph in (task.left, task.right)]

    def compare(self, belief: Belief, state: State) -> Comparison:
        """No entity's own link has shaped the space that it is compared in: each half of the left
        entities has one, learnt from the other half's links.
        """
        links, fold = belief.between[:: len(belief.between) // _MAX_LINKS + 1], belief.folds(0, 2)
        spaces = [
            [_canonical(both, links[fold[links[:, 0]] != half]) for half in (0, 1)]
            for both in zip(*(side.profiles for side in self._sides), strict=True)
        ]

        def projected(side: int, profiles: Sequence[Tensor], half: Indices) -> list[Tensor]:
            inside = [torch.from_numpy(half == n)[:, None] if side == 0 else 1 for n in (0, 1)]
            return [
                torch.cat([halves[n][side](profile) * inside[n] for n in (0, 1)], 1)
                for halves, profile in zip(spaces, profiles, strict=True)
            ]

        def further(batch: Batch) -> list[Tensor]:
            profiles = self._sides[batch.side].further(batch)
            return projected(batch.side, profiles, np.zeros(batch.content.size, np.int64))

        sides = [projected(side, own.profiles, fold) for side, own in enumerate(self._sides)]
        return Comparison.of_sides(_between, sides, further)


def _between(left: list[Tensor], right: list[Tensor]) -> Comparison:
    comparison = Comparison()
    for feature, *vectors in zip(_FEATURES, left, right, strict=False):
        comparison.add_dot(feature, vectors[0], vectors[1])
    return comparison


class _Profiler:
    """One graph's profiles: its entities' own and, with the structure, their neighbours'."""

    def __init__(self, graph: KnowledgeGraph, signals: Collection[str], rng: np.random.Generator):
        self._signals, edges = signals, graph.directed_edges()
        self._relations = 2 * graph.num_relations * ("relations" in signals)
        # Edges that many entities have, such as a type, tell a kind even while they are unlinked.
        keys, count = np.unique(edges[:, 1] << 32 | edges[:, 2], return_counts=True)
        self._classes = keys[(count >= _MIN_CLASS) & ({"relations", "structure"} <= {*signals})]
        counts = self._counts(graph, edges)
        self._axes = _main_axes(counts, rng) if counts.shape[1] > _WIDTH else None
        own = self._compressed(counts)
        self._units = normalize(own) if "structure" in signals else None
        self.profiles = self._with_neighbours(own, edges)

    def further(self, batch: Batch) -> list[Tensor]:
        own = self._compressed(self._counts(batch.graph, batch.edges))
        return self._with_neighbours(own, batch.edges)

    def _counts(self, graph: KnowledgeGraph, edges: Indices) -> csr_array:
        owner, relation, other = edges[: len(edges) if self._relations else 0].T
        of_class = locate(self._classes, relation << 32 | other)
        rows = [owner, owner[of_class >= 0]]
        columns = [relation, self._relations + of_class[of_class >= 0]]
        width = self._relations + len(self._classes)
        if "attributes" in self._signals:
            entity, attribute = (
                graph.literals[name].to_numpy() for name in ("entity", "attribute")
            )
            first = np.diff(entity << 32 | attribute, prepend=-1) != 0
            rows.append(entity[first])
            columns.append(width + attribute[first])
            width += graph.num_attributes
        counts = count_matrix(
            np.concatenate(rows), np.concatenate(columns), (graph.num_entities, width)
        )
        return with_values(counts, np.log1p(counts.data))

    def _compressed(self, counts: csr_array) -> Tensor:
        return (
            torch.from_numpy(counts.toarray()) if self._axes is None else spread(counts, self._axes)
        )

    def _with_neighbours(self, own: Tensor, edges: Indices) -> list[Tensor]:
        if self._units is None:
            return [own]
        adjacency = indicator(count_matrix(edges[:, 0], edges[:, 2], (len(own), len(self._units))))
        return [own, spread(unit_rows(adjacency), self._units)]


def _canonical(profiles: Sequence[Tensor], links: Indices) -> list[partial[Tensor]]:
    """What turns each side's profiles into unit vectors in one space, by canonical correlation."""
    samples = [profile[links[:, side]] for side, profile in enumerate(profiles)]
    means = [sample.sum(dim=0) / max(len(links), 1) for sample in samples]
    left, right = (sample - mean for sample, mean in zip(samples, means, strict=True))
    whiten = _whitening(left), _whitening(right)
    u, correlation, vt = torch.linalg.svd(
        whiten[0].T @ (left.T @ right) @ whiten[1], full_matrices=False
    )
    return [
        partial(_project, mean, white @ (axes * correlation**2)[:, :_COMMON])
        for mean, white, axes in zip(means, whiten, (u, vt.T), strict=True)
    ]


def _project(mean: Tensor, projection: Tensor, profiles: Tensor) -> Tensor:
    return normalize(torch.addmm(-mean @ projection, profiles, projection))


def _main_axes(counts: csr_array, rng: np.random.Generator) -> Tensor:
    """By a randomised range finder."""
    axes = torch.from_numpy(rng.standard_normal((counts.shape[1], _WIDTH), np.float32))
    rows = unit_rows(counts)
    return torch.linalg.qr(spread(rows.T.tocsr(), spread(rows, axes))).Q.contiguous()


def _whitening(sample: Tensor) -> Tensor:
    scatter = (sample.T @ sample).double()
    scatter.diagonal().add_(_RIDGE * len(sample) + 10)
    return torch.linalg.inv(torch.linalg.cholesky(scatter)).T.float()
