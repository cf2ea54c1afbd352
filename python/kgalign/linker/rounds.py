"""One round: believe the likely links, learn from them, and score the candidates again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kgalign.decide.assignment import Assignment, Setting, assign
from kgalign.decide.cardinality import Cardinality
from kgalign.decide.clusters import agglomerate, bridging_pairs, components, implied_pairs
from kgalign.decide.links import ScoredPairs
from kgalign.decide.pairs import PairSet
from kgalign.evidence.base import Comparison
from kgalign.evidence.belief import Belief
from kgalign.graph import Floats, Indices, among, distinct_links, no_links, pair_keys
from kgalign.linker.calibration import count_links
from kgalign.linker.examples import FAINT, choose_examples, learns_from_found
from kgalign.linker.linker import Linker
from kgalign.linker.prepared import Prepared

_CARRIED = 6  # candidates of an entity that are measured again in the next round
# A wrong link does its neighbours less harm than a right one does them good, so the evidence rests
# on more links than are expected: this many times, and between these shares of the entities.
_HOPE, _LEAST_HOPED, _MOST_HOPED = 1.5, 0.01, 0.85
_STILL_UNKNOWN = 6  # the power of the share that is missed, which is small by a half
_SPREAD, _FEW_LINKS = 1.1, 5  # links that grow by this factor and so many more are still spreading
_IMPLIED = 1.5  # log-odds of a pair that two likely links imply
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
    spreading: bool = True
    """Whether the last round added many links."""

    @classmethod
    def start(
        cls,
        prepared: Prepared,
        known: Indices,
        duplicated: tuple[bool, bool] = (False, False),
        sinkhorn: bool = False,
    ) -> "Standing":
        """Before the first round."""
        shape, nothing = prepared.task.sizes, np.empty(0, np.float32)
        belief = Belief(shape, no_links(), nothing, nothing, no_links())
        scored = ScoredPairs(PairSet(no_links(), shape), nothing, Setting(shape))
        linker = Linker(belief, no_links(), {}, sinkhorn=sinkhorn, duplicated=duplicated)
        return cls(linker, scored, nothing).knowing(prepared, known)

    def state(self) -> dict[str, Any]:
        scored = self.scored
        pairs = scored.candidates.pairs.astype(np.int32)
        return {
            "linker": self.linker.state(),
            "scored": (pairs, scored.score, vars(scored.setting)),
            "aid": self.aid,
            "spreading": self.spreading,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Standing":
        linker, (pairs, score, setting) = Linker.restored(state["linker"]), state["scored"]
        candidates = PairSet(pairs.astype(np.int64), linker.belief.shape)
        cardinality = setting["cardinality"] and Cardinality(*setting["cardinality"])
        setting = Setting(**setting | {"cardinality": cardinality})
        return cls(
            linker, ScoredPairs(candidates, score, setting), state["aid"], state["spreading"]
        )

    def having(self, **changes: Any) -> "Standing":
        """With these parts of the linker replaced."""
        return replace(self, linker=replace(self.linker, **changes))

    @property
    def links(self) -> float:
        """How many links it knows, or has found and expects to be right."""
        return float(self.scored.likely(FAINT)[1].sum()) + len(self.linker.belief.known)

    def change_from(self, before: "Standing") -> float:
        """The share of the links that has come or gone since then."""
        if (now := self.linker.belief.clusters) is not None:
            # A cluster's pairs grow as its square, so it is the merges that are counted.
            was = before.linker.belief.clusters
            merges = [0 if own is None else len(own) - len(np.unique(own)) for own in (was, now)]
            return abs(merges[1] - merges[0]) / (merges[0] + 1)
        found = abs(self.links - before.links) / (before.links + 1)
        sure, surer = (len(standing.linker.belief.sure) for standing in (before, self))
        return max(found, _BELIEF_COUNTS * (surer - sure) / (sure + 1))

    def knowing(self, prepared: Prepared, known: Indices) -> "Standing":
        """With these links as known, and no others."""
        linker, plural = self.linker.knowing(known), any(self.linker.duplicated)
        known = linker.belief.known
        certain = np.full(len(known), np.inf, np.float32)
        belief = replace(
            linker.belief, pairs=known, log_odds=certain, unaided=certain, plural=plural
        )
        linker, candidates = replace(linker, belief=belief), self.scored.candidates
        if plural:
            kept = np.flatnonzero(~among(candidates.pairs, known))
        else:
            kept = candidates.within(*prepared.scope.free(known))
        scored = replace(self.scored.subset(kept), setting=linker.setting(prepared))
        return Standing(linker, scored, self.aid[kept])


def believing(standing: Standing, prepared: Prepared) -> Linker:
    """A linker whose evidence rests on the links as they now stand."""
    linker, scored = standing.linker, standing.scored
    known, pool = linker.belief.known, scored.setting.cardinality
    hopeful = _hopeful(scored, linker.missed)
    likely = hopeful.probability > FAINT
    pairs = np.concatenate([known, scored.candidates.pairs[likely]])
    order = np.argsort(pair_keys(pairs))
    log_odds = np.append(np.full(len(known), np.inf, np.float32), hopeful.log_odds[likely])
    unaided = log_odds - np.append(np.zeros(len(known), np.float32), standing.aid[likely])
    belief = replace(
        linker.belief, pairs=pairs[order], log_odds=log_odds[order], unaided=unaided[order]
    )
    if pool and pool.pooled:
        found = scored.candidates.pairs
        merges = agglomerate(found, hopeful.probability, pool, prepared.scope.rejected, 0.5)
        links = np.concatenate([known, found[merges.positions]])
        belief = replace(belief, clusters=(clusters := components(links, belief.shape[0])))
        if "neighbours" in prepared.evidence:
            # Links that have spread between two sources then start those with every other.
            implied = implied_pairs(clusters, pool.source[0])
            belief = belief.at_least(implied, _IMPLIED)
    if len(belief.sure) > _OUTGROWN * len(belief.steady):
        belief = replace(belief, steady=belief.sure)

    carried = likely & belief.plural
    for merit in (scored.score, hopeful.log_odds):
        carried[scored.candidates.best_of_either(merit, _CARRIED)] = True
    shortlist = scored.candidates.pairs[carried]
    if belief.clusters is not None:
        bridges = bridging_pairs(scored.likely(0.5)[0], belief.clusters)
        shortlist = distinct_links(shortlist, bridges, belief.sure)
    return replace(linker, belief=belief, shortlist=shortlist)


def _hopeful(scored: ScoredPairs, missed: float) -> Assignment:
    def hoped(links: Any, size: Any) -> Any:
        # While the held-back links are not found, nobody knows how many others there are.
        share = _LEAST_HOPED + missed**_STILL_UNKNOWN
        return np.minimum(_HOPE * links + share * size, _MOST_HOPED * size)

    if cardinality := scored.setting.cardinality:
        own, other = cardinality.sources_of(scored.candidates.pairs)
        links = scored.links_between_sources[own, other]
        gain = hoped(links, np.minimum(cardinality.sizes[own], cardinality.sizes[other])) / (
            links + 0.5
        )
        lift = np.log(np.maximum(gain, 1), dtype=np.float32) * (own != other)
        return replace(scored.assignment, log_odds=scored.assignment.log_odds + lift)
    free, expected = scored.setting.free, scored.assignment.matched
    matched = max(float(hoped(expected, min(free))), expected, 1)
    return assign(
        scored.candidates, scored.score, replace(scored.setting, matched=matched, sinkhorn=False)
    )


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
        waits = "neighbours" in prepared.evidence and learns_from_found(held)
        if not (waits and standing.spreading and not linker.lessons):
            linker = replace(linker, lessons=linker.lessons + 1)
        linker = _taught(linker, comparison, candidates, standing.scored, held)

    scored = linker.score(prepared, comparison, candidates)
    if held is not None and prepared.classes:
        classes = prepared.classes.fit(*scored.likely(0.5), linker.belief.known, comparison)
        linker = replace(linker, states={**linker.states, "classes": classes})
    scored = linker.without_barred(prepared, scored)
    if held is not None and len(held) and not linker.belief.plural:
        linker = replace(linker, matched=count_links(scored, held, prepared.facts))
        scored = replace(scored, setting=replace(scored.setting, matched=linker.matched))
        linker = replace(linker, missed=1 - float(among(held, scored.likely(0.5)[0]).mean()))

    aid = np.zeros(len(scored.score), np.float32)
    if "neighbours" in prepared.evidence:
        likely = np.flatnonzero(scored.assignment.probability > FAINT / _HOPE**2)
        parts = linker.contributions(prepared, comparison, scored.candidates.pairs[likely])
        aid[likely] = parts["neighbours"]
    return Standing(linker, scored, aid, _has_spread(standing.scored, scored))


def _has_spread(before: ScoredPairs, after: ScoredPairs) -> bool:
    """Whether any two sources have gained links. The first round had none to spread from."""
    if not len(before.score):
        return True
    was, now = before.links_between_sources, after.links_between_sources
    return bool((now > _SPREAD * was + _FEW_LINKS).any())


def _taught(
    linker: Linker, comparison: Comparison, candidates: PairSet, last: ScoredPairs, held: Indices
) -> Linker:
    examples, touched = (
        choose_examples(last, comparison, held, linker.belief.clusters, not linker.lessons),
        np.zeros(len(candidates), bool),
    )
    for side, ends in enumerate(candidates.ends):
        touched |= np.isin(ends, examples.pairs[:, side])
    scorer, nearby = linker.scorer_for(comparison), candidates.subset(np.flatnonzero(touched))
    if len(nearby) and examples.right.any():
        scorer = scorer.fitted(nearby, comparison.measure(nearby.pairs), examples)
    return replace(linker, scorer=scorer)
