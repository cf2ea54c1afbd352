"""Runs a generated job under the present general scorer, and samples its rounds' candidates."""

from dataclasses import replace
from typing import NamedTuple

import jobs
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, logit
from torch import Tensor
from torch.nn.functional import normalize

import kgalign
from kgalign.evidence.base import Feature
from kgalign.evidence.model import Meanings
from kgalign.features.descriptions import named
from kgalign.graph import SIGNALS, Floats, Indices, Task, among, both_ways, distinct_links, no_links
from kgalign.linker.prepared import Prepared
from kgalign.linker.rounds import Standing, advance
from kgalign.models import Embeddings

WIDTH = 6  # candidates of an entity: its partner, and the best by the present scorer
_ROUNDS = 3
_LISTS = 40  # entities of each side and round; more jobs teach more than more entities do
_OVERLAPS = (0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1)
_FAMILIES = (*jobs.FAMILIES, "encyclopedia", "encyclopedia")  # which vary the most
_WITH_DUPLICATES = {*_FAMILIES} - {"ontology", "records"}
_SHARE_WITH_DUPLICATES = 0.55  # of those families' jobs
_SIZES = ((20, 150), (150, 1000), (1000, 3000))
_SIZE_SHARES = (0.18, 0.74, 0.08)
_SHARES = (0.01, 0.9)  # of entities with a partner, as the prior has it


class Lists(NamedTuple):
    """Entities with their candidates."""

    features: tuple[Feature, ...]
    measured: NDArray[np.float16]  # [lists, WIDTH, features]
    offset: Floats  # [lists, WIDTH]: the prior log-odds, or -inf for no candidate
    answer: Indices  # [lists]: the partner's place, or WIDTH for no partner
    weight: Floats


def examples(duplicates: bool, seed: int) -> list[Lists]:
    """A sample from each round. The job's own scorer is never fitted."""
    torch.set_num_threads(1)
    rng, family = np.random.default_rng(seed), _FAMILIES[seed % len(_FAMILIES)]
    size = int(np.exp(rng.uniform(*np.log(_SIZES[rng.choice(len(_SIZES), p=_SIZE_SHARES)]))))
    job = family, seed, size, rng.choice(_OVERLAPS)
    if duplicates and family in _WITH_DUPLICATES and rng.random() < _SHARE_WITH_DUPLICATES:
        task, sides = jobs.generate_duplicates(*job)
    else:  # a source that is said to have duplicates may have none
        task, sides = jobs.generate(*job), (duplicates, duplicates and rng.random() < 0.6)
    task = named(task)
    nameless = family == "encyclopedia" and rng.random() < 0.35
    seeded = rng.random() < (0.6 if nameless else 0.15)
    truth = rng.permutation(task.test_links)
    known = truth[: int(len(truth) * rng.uniform(0.03, 0.4) * seeded)]
    known, draw = both_ways(known) if task.pooled else known, rng.random()
    task = replace(task, seed_links=known)
    with kgalign.quiet():
        prepared = Prepared(task, SIGNALS if draw < 0.02 else ["names"] * nameless, copied=sides)
    truth = truth[prepared.scope.allows(truth)]
    if draw < 0.02:
        prepared.add_model(Embeddings(*_simulated(task, rng)), no_links())
    elif draw > 0.9 and "names" in prepared.evidence:
        prepared.evidence["meaning"] = Meanings(*_simulated(task, rng), task.left.sources)
    if not prepared.evidence:
        return []

    standing, found = Standing.start(prepared, known, sides), []
    for _ in range(_ROUNDS):
        standing = advance(standing, prepared, no_links(), general=True)
        found.append(_sample(standing, prepared, distinct_links(truth, without=known), rng))
    return found


def _simulated(task: Task, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Vectors such as a model gives: near for most partners, and for entities of one topic."""
    width, topics = rng.choice([32, 64, 128]), max(2, min(task.sizes) // rng.integers(3, 60))
    centres = rng.normal(0, rng.uniform(0.3, 2), (topics, width))
    centres += rng.normal(0, rng.uniform(0, 1.5), width)
    left, right = (
        centres[rng.integers(topics, size=n)] + rng.normal(size=(n, width)) for n in task.sizes
    )
    links = task.test_links
    blur = np.minimum(rng.lognormal(rng.uniform(-1.5, 0), 0.7, (len(links), 1)), 3)
    right[links[:, 1]] = left[links[:, 0]] + blur * rng.normal(size=(len(links), width))
    return normalize(torch.from_numpy(left).float()), normalize(torch.from_numpy(right).float())


def _sample(
    standing: Standing, prepared: Prepared, truth: Indices, rng: np.random.Generator
) -> Lists:
    scored = standing.scored
    candidates, score, free = scored.candidates, scored.score, np.maximum(scored.setting.free, 1)
    is_true = np.append(among(candidates.pairs, truth), False)
    chosen, offsets, weights = [], [], []
    for side in (0, 1):
        # Of several partners, one is drawn, and the list is as if the others were not there.
        shown = candidates.wins(side, is_true[:-1] + rng.random(len(score)))
        lift = np.where(shown, 100, -100) * is_true[:-1]
        best = candidates.best(side, score + lift, WIDTH)
        best[np.append(lift < 0, False)[best]] = -1
        best, linked = best[best[:, 0] >= 0], len(np.unique(truth[:, side]))
        prior = logit(np.clip(linked / free[side], *_SHARES))
        offset = prior + np.log(free[side] / free[1 - side]) / 2
        offset -= scored.setting.cardinality.log_sources if scored.setting.cardinality else 0
        # Most entities are easy, so the hard ones are drawn more often and weigh less.
        rivals = np.where(is_true[best] | (best < 0), -np.inf, score[best])
        tempted = expit(rivals.max(axis=1, initial=-np.inf) + max(offset, -2))
        missed = is_true[best[:, 0]] * (0.2 + expit(2 - score[best[:, 0]] - offset))
        need = 0.02 + tempted + missed
        chance = np.minimum(_LISTS * need / need.sum(), 1)
        drawn = rng.random(len(best)) < chance
        chosen.append(best[drawn])
        offsets.append(np.where(best[drawn] >= 0, offset, -np.inf))
        # A job counts by the root of its links, so that large and full ones don't drown the rest.
        weights.append(1 / chance[drawn] / np.sqrt(linked + 0.05 * len(best) + 10))
    best, comparison = np.concatenate(chosen), standing.linker.compare(prepared)
    measured = comparison.measure(candidates.pairs[best.ravel()]).T.astype(np.float16)
    return Lists(
        comparison.features,
        measured.reshape(len(best), WIDTH, len(comparison.features)),
        np.concatenate(offsets),
        np.where(is_true[best[:, 0]], 0, WIDTH),
        np.concatenate(weights),
    )
