"""The `Linker`: what was learnt about two sources, as plain data that can be applied again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np

from kgalign.decide.assignment import Setting
from kgalign.decide.links import Prediction, ScoredPairs
from kgalign.decide.pairs import PairSet
from kgalign.evidence.base import Comparison, Feature, State
from kgalign.evidence.belief import Belief
from kgalign.graph import Floats, Indices, among, distinct_links, no_links
from kgalign.linker.calibration import Calibration
from kgalign.linker.candidates import find_candidates
from kgalign.linker.general import DUPLICATES
from kgalign.linker.lesson import Lesson
from kgalign.linker.prepared import Prepared
from kgalign.linker.scorer import Scorer

_PAIRS_A_BLOCK = 1 << 18  # whose features are held at once: about 100 MB
_LARGE = 5000  # entities; the general scorer has seen few larger graphs, and must not extrapolate
_VERY_LIKELY = 20.0  # log-odds
_KEPT_IN_CLUSTER = 64  # likely ones in a pool, so that those between a cluster's parts count too
_KEPT = 16  # candidates of an entity that enter the assignment; a partner is hardly ever lower


@dataclass(frozen=True)
class Linker:
    """A scorer, and all that its features rest on."""

    belief: Belief
    shortlist: Indices
    """The likeliest pairs so far, which are scored whether or not a search finds them again."""
    states: Mapping[str, State]
    """What each kind of evidence has learnt, and which `classes` go together."""
    scorer: Scorer | None = None
    matched: float | None = None
    """How many new links there are thought to be, where known links tell. Else EM estimates it."""
    missed: float = 0.0
    """The share of the held-back links that were not found."""
    calibration: Calibration = field(default_factory=Calibration)
    sinkhorn: bool = False
    guessed: Indices = field(default_factory=no_links)
    """The found links that the model was trained on, and so has no say about."""
    lessons: int = 0
    """How many rounds have let found links teach the scorer. None do while the links still spread
    along the edges from the easy entities: it would learn that all links are like those."""
    duplicated: tuple[bool, bool] = (False, False)
    """Whether the left and the right source may have duplicates that are not exact copies."""
    across: bool = False
    """Whether a pool's entities are only paired across sources, as if none had duplicates."""
    answered: Indices = field(default_factory=no_links)
    """The pairs whose answers have nothing more to teach it."""

    def state(self) -> dict[str, Any]:
        """As arrays, numbers and text."""
        return vars(self) | {
            "belief": {part.name: getattr(self.belief, part.name) for part in fields(Belief)},
            "scorer": self.scorer and self.scorer.state(),
            "calibration": vars(self.calibration),
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "belief": Belief(**state["belief"]),
            "scorer": state["scorer"] and Scorer.restored(state["scorer"]),
            "calibration": Calibration(**state["calibration"]),
        }
        return cls(**state | parts)

    def knowing(self, known: Indices) -> Self:
        """With these links as known. Any that it knew besides are only very likely."""
        belief, known = self.belief, distinct_links(known)
        capped = {
            name: np.minimum(getattr(belief, name), _VERY_LIKELY)
            for name in ("log_odds", "unaided")
        }
        matched = self.matched and max(self.matched + len(belief.known) - len(known), 1)
        return replace(
            self, belief=replace(belief, **capped).at_least(known, np.inf), matched=matched
        )

    @property
    def lesson(self) -> Lesson | None:
        return self.scorer.lesson if self.scorer else None

    def predict(self, prepared: Prepared) -> tuple[Prediction, Comparison]:
        """Score the candidates of the entities that are in no known link. Nothing is fitted."""
        comparison = self.compare(prepared)
        scored = self.score(prepared, comparison, self.search(prepared, comparison))
        scored = self.without_barred(prepared, scored)
        found = float(scored.likely(0.5)[1].sum())
        prediction = Prediction(
            scored,
            prepared.scope.links(scored.candidates.pairs),
            self.calibration.confidence(found, min(scored.setting.free), len(self.belief.known)),
            partial(self.contributions, prepared, comparison),
            self.calibration.held_back,
            prepared.scope.rejected,
        )
        return prediction, comparison

    def compare(self, prepared: Prepared) -> Comparison:
        """How to find and measure pairs."""
        comparison = self.priors(prepared)
        for name, evidence in prepared.evidence.items():
            comparison += evidence.compare(self.belief, self.states[name])
        if self.scorer:  # a saved one has its own order
            comparison.features = tuple(dict.fromkeys(self.scorer.features + comparison.features))
        return comparison

    def priors(self, prepared: Prepared) -> Comparison:
        """The features that tell the scorer what kind of job this is."""
        comparison = Comparison()
        size = np.log(np.minimum(self.belief.shape, _LARGE)).mean()
        comparison.add(Feature("prior", "size"), partial(_constant, size))
        if self.across:
            return comparison
        if any(self.duplicated):
            for feature, holds in (
                (DUPLICATES, True),
                (Feature("prior", "duplicates in both"), all(self.duplicated)),
                (Feature("prior", "pooled"), prepared.task.pooled),
            ):
                comparison.add(feature, partial(_constant, holds))
        if sources := prepared.task.left.sources:
            same = Feature("prior", "same source")
            comparison.add(same, lambda pairs: np.equal(*sources.of_entity[pairs].T))
        return comparison + Comparison(extensions=[lambda _: comparison])

    def search(self, prepared: Prepared, comparison: Comparison) -> PairSet:
        indexes, scope = comparison.indexes, prepared.scope
        with_model = "model" in prepared.evidence
        found = find_candidates(
            indexes,
            self.belief,
            self.shortlist,
            scope,
            self.duplicated,
            with_model,
            prepared.earlier,
        )
        if not (self.across and scope.sources):
            return found
        return found.subset(np.flatnonzero(np.not_equal(*scope.sources.of_entity[found.pairs].T)))

    def setting(self, prepared: Prepared) -> Setting:
        """For the assignment."""
        scope, known = prepared.scope, self.belief.known
        if any(self.duplicated):
            left, right = map(len, scope.free(no_links()))
            return Setting((left, right), cardinality=scope.cardinality(self.duplicated, known))
        left, right = map(len, scope.free(known))
        accepted = int(among(known, prepared.task.accepted_links).sum())
        return Setting((left, right), self.matched, self.sinkhorn, accepted=accepted)

    def score(self, prepared: Prepared, comparison: Comparison, candidates: PairSet) -> ScoredPairs:
        """The best of each entity's candidates."""
        scores: Callable[[Indices], Floats] = partial(self.scores, comparison)
        if prepared.earlier:
            scores = partial(prepared.earlier.scores, measure=scores)
        if prepared.task.pooled:  # which has each pair both ways round
            once = candidates.subset(np.flatnonzero(np.less(*candidates.ends)))
            score = scores(once.pairs)[once.find(np.sort(candidates.pairs))]
        else:
            score = scores(candidates.pairs)
        scored = ScoredPairs(candidates, score, self.setting(prepared))
        kept = np.zeros(len(score), bool)
        if prepared.task.pooled:
            kept[candidates.best_of_either(score, _KEPT_IN_CLUSTER)] = True
            kept &= score > 0
        kept[candidates.best_of_either(score, _KEPT)] = True
        return scored.subset(np.flatnonzero(kept))

    def scores(self, comparison: Comparison, pairs: Indices) -> Floats:
        """Each pair's log-odds against having no partner."""
        scorer = self.scorer_for(comparison)
        return np.concatenate([scorer.score(comparison.measure(block)) for block in _blocks(pairs)])

    def without_barred(self, prepared: Prepared, scored: ScoredPairs) -> ScoredPairs:
        """Less the pairs whose classes are different."""
        if "classes" not in self.states:
            return scored
        barred = prepared.classes.different(scored.candidates.pairs, self.states["classes"])
        return scored.subset(np.flatnonzero(~barred))

    def contributions(
        self, prepared: Prepared, comparison: Comparison, pairs: Indices
    ) -> dict[str, Floats]:
        """What each kind of evidence adds to these pairs' scores."""
        measure = partial(self._contributions, comparison)
        return (
            prepared.earlier.contributions(pairs, measure) if prepared.earlier else measure(pairs)
        )

    def _contributions(self, comparison: Comparison, pairs: Indices) -> dict[str, Floats]:
        scorer = self.scorer_for(comparison)
        parts = [scorer.contributions(comparison.measure(block)) for block in _blocks(pairs)]
        kinds = [kind for kind in parts[0] if kind != "prior"]
        return {kind: np.concatenate([part[kind] for part in parts]) for kind in kinds}

    def scorer_for(self, comparison: Comparison) -> Scorer:
        """The scorer, or the general one, over all of the comparison's features."""
        if self.scorer is None:
            return Scorer.untrained(comparison.features)
        if self.scorer.features == comparison.features:
            return self.scorer
        return self.scorer.extended(comparison.features)


def _constant(value: float, pairs: Indices) -> Floats:
    return np.full(len(pairs), value, np.float32)


def _blocks(rows: Indices) -> list[Indices]:
    return np.array_split(rows, len(rows) // _PAIRS_A_BLOCK + 1)
