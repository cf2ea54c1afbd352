"""The `Linker`: what was learnt about two sources, as plain data that can be applied again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Self

import numpy as np

from kgalign.decide.assignment import Setting
from kgalign.decide.links import Prediction, ScoredPairs
from kgalign.decide.pairs import PairSet
from kgalign.evidence.base import Comparison, Feature, State
from kgalign.evidence.belief import Belief
from kgalign.graph import Floats, Indices, no_links
from kgalign.linker.calibration import Calibration
from kgalign.linker.candidates import find_candidates
from kgalign.linker.prepared import Prepared
from kgalign.linker.scorer import Scorer

_PAIRS_A_BLOCK = 1 << 18  # whose features are held at once: about 100 MB
_LARGE = 5000  # entities; the general scorer has seen few larger graphs, and must not extrapolate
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

    def predict(self, prepared: Prepared) -> tuple[Prediction, Comparison]:
        """Score the candidates of the entities that are in no known link. Nothing is fitted."""
        comparison = self.compare(prepared)
        scored = self.score(prepared, comparison, self.search(prepared, comparison))
        scored = self.without_barred(prepared, scored)
        prediction = Prediction(
            scored,
            prepared.scope.links(scored.candidates.pairs),
            partial(self.calibration.confidence, scored, len(self.belief.known)),
            partial(self.contributions, comparison),
            self.calibration.held_back,
        )
        return prediction, comparison

    def compare(self, prepared: Prepared) -> Comparison:
        """How to find and measure pairs."""
        comparison = Comparison()
        size = np.log(np.minimum(self.belief.shape, _LARGE)).mean()
        comparison.add(Feature("prior", "size"), lambda pairs: np.full(len(pairs), size))
        for name, evidence in prepared.evidence.items():
            comparison += evidence.compare(self.belief, self.states[name])
        return comparison

    def search(self, prepared: Prepared, comparison: Comparison) -> PairSet:
        return find_candidates(comparison.indexes, self.belief, self.shortlist, prepared.scope)

    def score(self, prepared: Prepared, comparison: Comparison, candidates: PairSet) -> ScoredPairs:
        """The best of each entity's candidates."""
        scorer = self.scorer_for(comparison)
        blocks = _blocks(candidates.pairs)
        score = np.concatenate([scorer.score(comparison.measure(pairs)) for pairs in blocks])
        left, right = map(len, prepared.scope.free(self.belief.known))
        scored = ScoredPairs(candidates, score, Setting((left, right), self.matched, self.sinkhorn))
        return scored.subset(candidates.best_of_either(score, _KEPT))

    def without_barred(self, prepared: Prepared, scored: ScoredPairs) -> ScoredPairs:
        """Less the pairs whose classes are different."""
        if "classes" not in self.states:
            return scored
        barred = prepared.classes.different(scored.candidates.pairs, self.states["classes"])
        return scored.subset(np.flatnonzero(~barred))

    def contributions(self, comparison: Comparison, pairs: Indices) -> dict[str, Floats]:
        """What each kind of evidence adds to these pairs' scores."""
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


def _blocks(rows: Indices) -> list[Indices]:
    return np.array_split(rows, len(rows) // _PAIRS_A_BLOCK + 1)
