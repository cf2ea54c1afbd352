"""The order of the rounds and the training, and which links each part may learn from."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kgalign import models, ops
from kgalign.graph import Indices, Task, among, distinct_links, no_links
from kgalign.linker import teaching
from kgalign.linker.answers import all_answers, corrected, unlearnt
from kgalign.linker.base import Plan
from kgalign.linker.calibration import calibrate, hold_back
from kgalign.linker.duplicates import find_duplicated
from kgalign.linker.linker import Linker
from kgalign.linker.prepared import Prepared
from kgalign.linker.rounds import Standing, advance, believing
from kgalign.linker.training import train
from kgalign.runtime import checkpoints, progress

_SETTLED = 0.02  # a round that changes the links by a smaller share is the last
_WAVERING, _FEW_LINKS = 5, 40  # so is one that changes a few links, unless they are just starting


def fit(task: Task, prepared: Prepared, plan: Plan) -> tuple[Linker, models.Trained | None]:
    """Learn to link the two graphs on all the evidence that there is.

    Some known links are held back and treated like any unlinked entities, so that the scorer and
    the confidence are fitted to what they will meet. The last rounds take them as known.
    """
    settings, rng, trained = plan.settings, np.random.default_rng(plan.seed), None
    anchors, held = hold_back(task, settings.held_back, rng)
    answers = unlearnt(task, no_links())
    standing = Standing.start(prepared, anchors, plan.duplicated)
    if task.left.sources and len(task.left.sources.sizes) > 1 and "neighbours" in prepared.evidence:
        standing = _spread_across(standing, prepared, held, settings.rounds)
    standing = settle("alone", standing, prepared, held, settings.rounds)
    if plan.cardinality == "auto":
        duplicated = checkpoints.once("duplicated", partial(find_duplicated, standing, prepared))
        if any(duplicated):
            standing = Standing.start(prepared, anchors, duplicated)
            standing = settle("with-duplicates", standing, prepared, held, settings.rounds)

    if plan.model != "none":
        taught, guessed = teaching.lesson(standing, task, anchors, held, plan, rng)
        if len(taught) and models.adds_evidence(plan.model_settings, task, plan.without):
            # A model fits what it was taught, so an answer either trains it or tests the scores.
            if len(answers) and among(taught, task.accepted_links).mean() < 0.5:
                taught = distinct_links(taught, without=task.accepted_links)
            else:
                standing, answers = standing.having(answered=all_answers(task)), answers[:0]
            trained = teaching.train(task, taught, plan)
            prepared.add_model(trained.embeddings, guessed)
            standing = standing.having(guessed=guessed)
            standing = settle("with-model", standing, prepared, held, settings.rounds)
            if len(held) and teaching.is_anchored(plan) and not task.pooled:
                taught, _ = teaching.lesson(standing, task, task.known_links, held[:0], plan, rng)
                taught = distinct_links(taught, without=answers)
                trained = teaching.train_on(trained, task, taught, plan)
                prepared.add_model(trained.embeddings, guessed)
        else:
            progress.say(f"Going on without {plan.model}, which has nothing to learn from here.")

    linker = _finished(standing, prepared, held, settings.final_rounds)
    return corrected(linker, prepared, answers) if len(answers) else linker, trained


def fit_to_model(task: Task, prepared: Prepared, plan: Plan) -> tuple[Linker, models.Trained]:
    """Learn to link the graphs on a model's cosines alone, with Sinkhorn's iteration."""
    anchors, held = hold_back(task, plan.settings.held_back, np.random.default_rng(plan.seed))
    trained = train(task, distinct_links(anchors, without=task.validation_links), plan)
    prepared.add_model(trained.embeddings, anchors[:0])
    standing = Standing.start(prepared, anchors, sinkhorn=True).having(answered=all_answers(task))
    return _finished(settle("with-model", standing, prepared, held, 2), prepared, held, 1), trained


def settle(
    stage: str, standing: Standing, prepared: Prepared, held: Indices | None, most: int
) -> Standing:
    """Rounds, until the links stop changing. With `held` links or none, each refits the scorer."""

    def step(before: Standing) -> tuple[Standing, bool]:
        after = advance(before, prepared, held)
        # A stage's first round has not yet learnt from the links that its evidence finds.
        learnt = held is None or (before is not standing and before.linker.lessons > 0)
        return after, learnt and after.change_from(before) <= _tolerance(before.links)

    return _rounds(stage, step, standing, most if prepared.evidence else 0)


def _spread_across(standing: Standing, prepared: Prepared, held: Indices, most: int) -> Standing:
    """Let links spread along the edges between a pool's sources, before duplicates are sought.

    The scorer that allows for duplicates is too wary to get far from a few equal names.
    """

    def step(before: Standing) -> tuple[Standing, bool]:
        after = advance(before, prepared, held, general=True)
        return after, not after.spreading

    return _rounds("across", step, standing.having(across=True), most).having(across=False)


def _rounds(
    stage: str, step: Callable[[Standing], tuple[Standing, bool]], standing: Standing, most: int
) -> Standing:
    """Repeat a step until it says that it is the last."""

    def shown(before: Standing) -> tuple[Standing, bool]:
        after, is_last = step(before)
        bar.note(f"{after.links:,.0f} links")
        bar.advance()
        return after, is_last

    with progress.bar("Rounds of evidence", most, at_most=True) as bar, ops.reuse_memory():
        return checkpoints.repeat(stage, shown, standing, most, (Standing.state, Standing.restored))


def _tolerance(links: float) -> float:
    return max(_SETTLED, _WAVERING / max(links, _FEW_LINKS))


def _finished(standing: Standing, prepared: Prepared, held: Indices, rounds: int) -> Linker:
    """Check the confidence on the held-back links, and give them back. Predicting is a round."""
    if len(held):
        if not standing.linker.belief.plural:
            standing = standing.having(calibration=calibrate(standing.scored, held, prepared.facts))
        standing = standing.knowing(prepared, prepared.task.known_links)
        standing = settle("final", standing, prepared, None, rounds - 1)
    return believing(standing, prepared)
