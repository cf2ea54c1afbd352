"""What the evidence matcher teaches a model: which links, and from which signals."""

from dataclasses import replace

import numpy as np

from kgalign import models
from kgalign.graph import Indices, Task, among, both_ways, distinct_links
from kgalign.linker import training
from kgalign.linker.base import Plan
from kgalign.linker.examples import FAINT
from kgalign.linker.rounds import Standing
from kgalign.outside import Outside

_TEACHABLE = 0.9  # the probability from which a found link may train a model that repeats it
_MOST_TAUGHT = 0.6  # of those; the others show the scorer what the model is worth
_SEEDS_THAT_HALVE = 100  # that share
_ANCHORING = 0.95  # less likely links are left to self-training, whose errors are other ones
_FURTHER_EPOCHS = 0.25  # of the first training's, in which the pseudo-links settle again


def is_anchored(plan: Plan) -> bool:
    """Whether the model describes an entity by other links than its own, and so can judge that."""
    settings = plan.model_settings
    return isinstance(settings, models.IbmeaConfig) and settings.graph_encoder == "anchors"


def lesson(
    standing: Standing,
    task: Task,
    known: Indices,
    held: Indices,
    plan: Plan,
    rng: np.random.Generator,
) -> tuple[Indices, Indices]:
    """The links to train on, and the found ones among them that the model can then only repeat."""
    anchored = is_anchored(plan) and not task.pooled
    found = standing.scored.likely(_ANCHORING)[0] if anchored else _to_teach(standing, held, rng)
    taught = distinct_links(known, found, without=task.validation_links)
    if task.pooled:
        taught = _one_of_each_cluster(taught, standing, task, rng)
        found = both_ways(taught[~among(taught, known)])
    return taught, found[:0] if anchored else found


def train(task: Task, links: Indices, plan: Plan) -> models.Trained:
    """Train the model, ours without the names and values that the matcher compares better."""
    return training.train(task, links, _beside_evidence(plan, task))


def train_on(trained: models.Trained, task: Task, links: Indices, plan: Plan) -> models.Trained:
    """A few more epochs, once the scorer is fitted and the held-back links can be anchors too."""
    settings = plan.model_settings
    further = replace(
        settings,
        epochs=max(round(_FURTHER_EPOCHS * settings.epochs), 2),
        check_every=max(settings.check_every // 2, 1),
        learning_rate=settings.learning_rate / 2,
    )
    plan = _beside_evidence(replace(plan, model_settings=further), task)
    newer, done = training.train(task, links, plan, trained.weights), len(trained.history)
    history = [row | {"epoch": row["epoch"] + done} for row in newer.history]
    return replace(newer, history=trained.history + history)


def _beside_evidence(plan: Plan, task: Task) -> Plan:
    if isinstance(plan.model_settings, Outside):
        return plan
    if task.pooled and is_anchored(plan):  # a search would find each entity itself
        plan = replace(plan, model_settings=replace(plan.model_settings, self_training=False))
    return replace(plan, without=(*plan.without, "values", "names"))


def _to_teach(standing: Standing, held: Indices, rng: np.random.Generator) -> Indices:
    """Some of the found links. The model can only repeat them, so known ones are better."""
    found, _ = standing.scored.likely(_TEACHABLE)
    found = found[~np.isin(found[:, 0], held[:, 0]) & ~np.isin(found[:, 1], held[:, 1])]
    share = _MOST_TAUGHT / (1 + (len(standing.linker.belief.known) / _SEEDS_THAT_HALVE) ** 2)
    return found[rng.random(len(found)) < share] if share > FAINT else found[:0]


def _one_of_each_cluster(
    links: Indices, standing: Standing, task: Task, rng: np.random.Generator
) -> Indices:
    """A model learns from one-to-one links. These lead to the largest source that they can, so
    that all sources are drawn into the space of that one.
    """
    sources, clusters = task.left.sources, standing.linker.belief.clusters
    assert sources is not None and clusters is not None
    links = rng.permutation(links)
    led_to = sources.of_entity[links[:, 1]]
    order = np.argsort(-np.take(sources.sizes, led_to), kind="stable")
    links = links[order]
    return distinct_links(links[np.unique(clusters[links[:, 0]], return_index=True)[1]])
