"""One round: believe the likely links, learn from them, and score the candidates again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kgalign.decide.assignment import Setting, assign
from kgalign.decide.links import ScoredPairs
from kgalign.decide.pairs import PairSet
from kgalign.evidence.base import Comparison
from kgalign.evidence.belief import Belief
from kgalign.graph import Floats, Indices, among, distinct_links, no_links, pair_keys
from kgalign.linker.calibration import count_links
from kgalign.linker.examples import FAINT, choose_examples
from kgalign.linker.linker import Linker
from kgalign.linker.prepared import Prepared

_CARRIED = 6  # candidates of an entity that are measured again in the next round
# A wrong link does its neighbours less harm than a right one does them good, so the evidence rests
# on more links than are expected: this many times, and between these shares of the entities.
_HOPE, _LEAST_HOPED, _MOST_HOPED = 1.5, 0.01, 0.85
_STILL_UNKNOWN = 6  # the power of the share that is missed, which is small by a half
_OUTGROWN = 1.2  # slow learners learn again when the links have grown by this factor
_BELIEF_COUNTS = 0.25  # in a round's change, as its growth shows in the links only a round later


@dataclass(frozen=True)
class Standing:
    """Where the rounds have got to. It is all that the next one needs."""

    linker: Linker
    """As the last round left it."""
    scored: ScoredPairs
    aid: Floats
    """What each pair's neighbours add to its score, if it is likely at all."""

    @classmethod
    def start(cls, prepared: Prepared, known: Indices, sinkhorn: bool = False) -> "Standing":
        """Before the first round."""
        shape, nothing = prepared.task.sizes, np.empty(0, np.float32)
        belief = Belief(shape, no_links(), nothing, nothing, no_links())
        scored = ScoredPairs(PairSet(no_links(), shape), nothing, Setting(shape))
        linker = Linker(belief, no_links(), {}, sinkhorn=sinkhorn)
        return cls(linker, scored, nothing).knowing(prepared, known)

    def state(self) -> dict[str, Any]:
        scored = self.scored
        pairs = scored.candidates.pairs.astype(np.int32)
        return {
            "linker": self.linker.state(),
            "scored": (pairs, scored.score, vars(scored.setting)),
            "aid": self.aid,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Standing":
        linker, (pairs, score, setting) = Linker.restored(state["linker"]), state["scored"]
        candidates = PairSet(pairs.astype(np.int64), linker.belief.shape)
        return cls(linker, ScoredPairs(candidates, score, Setting(**setting)), state["aid"])

    def having(self, **changes: Any) -> "Standing":
        """With these parts of the linker replaced."""
        return replace(self, linker=replace(self.linker, **changes))

    @property
    def links(self) -> float:
        """How many links it knows, or has found and expects to be right."""
        return float(self.scored.likely(FAINT)[1].sum()) + len(self.linker.belief.known)

    def change_from(self, before: "Standing") -> float:
        """The share of the links that has come or gone since then."""
        found = abs(self.links - before.links) / (before.links + 1)
        was, now = (len(standing.linker.belief.sure) for standing in (before, self))
        return max(found, _BELIEF_COUNTS * (now - was) / (was + 1))

    def knowing(self, prepared: Prepared, known: Indices) -> "Standing":
        """With these links as known, and no others."""
        known, linker, free = distinct_links(known), self.linker, prepared.scope.free(known)
        certain = np.full(len(known), np.inf, np.float32)
        belief = replace(linker.belief, pairs=known, log_odds=certain, unaided=certain)
        matched = linker.matched and max(linker.matched + len(linker.belief.known) - len(known), 1)
        kept = self.scored.candidates.within(*free)
        setting = Setting((len(free[0]), len(free[1])), matched, linker.sinkhorn)
        scored = replace(self.scored.subset(kept), setting=setting)
        return Standing(replace(linker, belief=belief, matched=matched), scored, self.aid[kept])


def believing(standing: Standing, prepared: Prepared) -> Linker:
    """A linker whose evidence rests on the links as they now stand."""
    linker, scored = standing.linker, standing.scored
    free, known = scored.setting.free, linker.belief.known
    # While the held-back links are not found, nobody knows how many others there are.
    share = _LEAST_HOPED + linker.missed**_STILL_UNKNOWN
    expected = scored.assignment.matched
    hoped = min(_HOPE * expected + share * min(free), _MOST_HOPED * min(free))
    hopeful = assign(scored.candidates, scored.score, Setting(free, max(hoped, expected, 1)))
    likely = hopeful.probability > FAINT
    pairs = np.concatenate([known, scored.candidates.pairs[likely]])
    order = np.argsort(pair_keys(pairs))
    log_odds = np.append(np.full(len(known), np.inf, np.float32), hopeful.log_odds[likely])
    unaided = log_odds - np.append(np.zeros(len(known), np.float32), standing.aid[likely])
    belief = replace(
        linker.belief, pairs=pairs[order], log_odds=log_odds[order], unaided=unaided[order]
    )
    if len(belief.sure) > _OUTGROWN * len(belief.steady):
        belief = replace(belief, steady=belief.sure)

    carried = np.zeros(len(scored.score), bool)
    for order in (scored.score, hopeful.log_odds):
        carried[scored.candidates.best_of_either(order, _CARRIED)] = True
    return replace(linker, belief=belief, shortlist=scored.candidates.pairs[carried])


def advance(
    standing: Standing, prepared: Prepared, held: Indices | None, general: bool = False
) -> Standing:
    """One round. It learns from the `held` links and those found, or with None learns nothing.

    With `general`, the evidence learns and the scorer stays the general one.
    """
    linker = believing(standing, prepared)
    if held is not None:
        states = {name: kind.fit(linker.belief) for name, kind in prepared.evidence.items()}
        linker = replace(linker, states={**linker.states, **states})
    comparison = linker.compare(prepared)
    candidates = linker.search(prepared, comparison)
    if held is not None and not general:
        linker = _taught(linker, comparison, candidates, standing.scored, held)

    scored = linker.score(prepared, comparison, candidates)
    if held is not None and prepared.classes:
        classes = prepared.classes.fit(*scored.likely(0.5), linker.belief.known, comparison)
        linker = replace(linker, states={**linker.states, "classes": classes})
    scored = linker.without_barred(prepared, scored)
    if held is not None and len(held):
        linker = replace(linker, matched=count_links(scored, held, prepared.facts))
        scored = replace(scored, setting=replace(scored.setting, matched=linker.matched))
        linker = replace(linker, missed=1 - float(among(held, scored.likely(0.5)[0]).mean()))

    aid = np.zeros(len(scored.score), np.float32)
    if "neighbours" in prepared.evidence:
        likely = np.flatnonzero(scored.assignment.probability > FAINT / _HOPE**2)
        parts = linker.contributions(comparison, scored.candidates.pairs[likely])
        aid[likely] = parts["neighbours"]
    return Standing(linker, scored, aid)


def _taught(
    linker: Linker, comparison: Comparison, candidates: PairSet, last: ScoredPairs, held: Indices
) -> Linker:
    examples, touched = choose_examples(last, comparison, held), np.zeros(len(candidates), bool)
    for side, ends in enumerate(candidates.ends):
        touched |= np.isin(ends, examples.pairs[:, side])
    scorer, nearby = linker.scorer_for(comparison), candidates.subset(np.flatnonzero(touched))
    if len(nearby) and examples.right.any():
        scorer = scorer.fitted(nearby, comparison.measure(nearby.pairs), examples)
    return replace(linker, scorer=scorer)
