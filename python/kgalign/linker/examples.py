"""What a round's scorer learns from: the held-back links, and the last round's findings."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from kgalign.decide.clusters import free_of_duplicates, held_sources
from kgalign.decide.links import ScoredPairs
from kgalign.decide.pairs import PairSet
from kgalign.evidence.base import Comparison
from kgalign.evidence.model import only_model
from kgalign.graph import Floats, Indices, among
from kgalign.linker.calibration import ENOUGH_HELD_BACK

FAINT = 0.05
"""A less probable link is no evidence, and no example."""
_MAX_GUESSES = 2000  # found links that are examples; more would only slow the fit
_MATES = 0.9  # about the share of a cluster's pairs that are right
_FEWEST_CERTAIN = 0.2  # of the rivals, so that a few decoys never stand for very many
_HANDFUL = 10  # fewer found links among many entities may all be freaks, and teach only themselves
_RIVALS = 12  # of one entity; the others score too low to change the fit
_SEEDS_THAT_HALVE = 50  # held-back links beside which a found link counts half
# A few links say how far to trust the general scorer, but in detail would only teach their own
# accidents. With this many at full overlap, half of their weight goes to the detail. Found links
# need far more, since they are the ones that the scorer already likes.
_SEEDS_THAT_TEACH, _GUESSES_THAT_TEACH = 30, 10_000
_CONTRADICTED = 0.002  # the share of true links that evidence objects to, until known ones tell
_FEWEST_ALONE = 0.2  # of the entities, so that a handful of impostors never outweighs the links
_TAKEN = 0.2  # what a rival that has a partner counts as a decoy: the assignment will rule it out
# The share of the prior log-odds at which the fit is weighed. With none, the best pairs would score
# high enough only for a large overlap. With all, a few decoys would have to stand for too many.
_EMPHASIS = 0.7
_OVERLAPS = (0.001, 0.5)  # at which the fit is weighed; above a half, the decoys would not count


class Lists(NamedTuple):
    """The examples' entities, each with its partner first and then its rivals."""

    positions: Indices
    """[lists, rivals + 1], among the candidates, or -1."""
    offsets: Floats
    """[lists, rivals + 1]: the prior log-odds of each."""
    shown: Floats
    """The weight of the list with its partner, who must be picked."""
    hidden: Floats
    """Its weight without, when the right answer is "no partner"."""


@dataclass(frozen=True)
class Examples:
    """Links, and impostors: pairs that look like links and are not."""

    last: ScoredPairs
    pairs: Indices
    right: Floats
    """How much each pair counts as a link."""
    wrong: Floats
    """How much it counts as an impostor."""
    detail: float
    """The share of the weight that may teach more than how far to trust the general scorer."""
    known: float
    """The share of the weight that is of held-back links."""
    clusters: Indices | None

    def lists(self, candidates: PairSet, score: Floats) -> Lists:
        """Each link is shown as it is, and with its partner hidden.

        Its other candidates are then decoys, as in Percolator (Käll et al. 2007): known
        non-matches that look the way hard cases do. They stand for the entities with no partner.
        """
        last, rng, parts = self.last, np.random.default_rng(0), []
        free = np.maximum(last.setting.free, 1)
        partner = np.where(self.right > 0, candidates.find(self.pairs), -1)[:, None]
        discount = (1 - _TAKEN) * (1 - self.detail)  # the detail needs every decoy that there is
        cardinality = last.setting.cardinality
        sides, certain = (0, 1), None
        if cardinality and cardinality.duplicated.all():
            certain = self._certain(candidates.pairs, rng)
        elif cardinality:
            sides = (int(cardinality.duplicated.argmax()),) * 2  # only a duplicate has one partner
        for side in sides:
            rivals = candidates.best(side, score, _RIVALS)[self.pairs[:, side]]
            taken = np.minimum(last.candidates.totals(1 - side, last.assignment.probability), 1)
            weight = 1 - discount * taken[candidates.ends[1 - side][rivals]]
            weight /= 1 - discount * taken.sum() / free[1 - side]
            rivals[(rivals == partner) | (rng.random(rivals.shape) > weight)] = -1

            if certain is not None:
                rivals[~certain[rivals]] = -1
                weight /= max(certain.mean(), _FEWEST_CERTAIN)

            prior = _EMPHASIS * logit(np.clip(_overlap(last) * free.min() / free[side], *_OVERLAPS))
            # The larger the other graph, the less likely any one of its entities is the partner.
            offset = prior + np.log(free[side] / free[1 - side]) / 2
            offset -= cardinality.log_sources if cardinality else 0
            offsets = offset + np.pad(np.log(np.maximum(weight, 1)), ((0, 0), (1, 0)))
            hidden = (self.right + self.wrong) * np.exp(-prior)
            parts.append((np.hstack([partner, rivals]), offsets, self.right, hidden))
        return Lists(*map(np.concatenate, zip(*parts, strict=True)))

    def _certain(self, pairs: Indices, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Which pairs are decoys, where a runner-up may as well be a further partner.

        One that belongs elsewhere is. So is one that is alone, as often as being alone is usual.
        In a pool, so is one whose cluster and the entity's share a source that has no duplicates.
        """
        last, cardinality = self.last, self.last.setting.cardinality
        assert cardinality is not None
        candidates, probability = last.candidates, last.assignment.probability
        unlikely = rng.random(len(pairs)) > np.pad(probability, (0, 1))[candidates.find(pairs)]
        unlikely &= ~among(pairs, self.pairs[self.right > 0])
        draw = rng.random(len(pairs))
        for side, (source, ends) in enumerate(zip(cardinality.source, pairs.T, strict=True)):
            placed = candidates.totals(side, probability) > 0.5
            usual = np.bincount(source, placed) / np.maximum(
                cardinality.sizes[: source.max() + 1], 1
            )
            unlikely &= placed[ends] | (draw > usual[source[ends]])
        if self.clusters is None:
            return unlikely
        source = cardinality.source[0]
        clean = free_of_duplicates(candidates.pairs, probability, cardinality)[source]
        held, (own, other) = held_sources(self.clusters, source, clean), self.clusters[pairs].T
        clash = (held[own] & held[other]).any(axis=1)
        return (own != other) & (clash | (unlikely & ~clean[pairs].all(axis=1)))


def choose_examples(
    last: ScoredPairs,
    comparison: Comparison,
    held: Indices,
    clusters: Indices | None,
    only_held: bool,
) -> Examples:
    """Found links count by their probability, and for less the more links are held back."""
    found, probability = last.likely(0)
    if only_held:
        found, probability = found[:0], probability[:0]
    elif clusters is not None:
        # Two members of a cluster are a link, however unlike: those teach what the scorer misses.
        # Each entity has one drawn, or a wrongly grown cluster would teach by its size squared.
        mates = np.equal(*(clusters[ends] for ends in last.candidates.ends))
        mates &= last.candidates.wins(0, mates + np.random.default_rng(0).random(len(mates)))
        found, probability = last.candidates.pairs[mates], last.assignment.probability[mates]
        probability = np.maximum(probability, _MATES)
    others = ~np.isin(found[:, 0], held[:, 0]) & ~np.isin(found[:, 1], held[:, 1])
    order = np.flatnonzero(others)[np.argsort(-probability[others], kind="stable")]
    found, probability = found[order], probability[order]

    # Runners-up never include a successor, who has the same one neighbour and no value in common.
    # So the contradicted pairs are decoys too, but for as many as true links would account for.
    seen = comparison.contradicted(held).sum()
    objections = seen + 2 * np.sqrt(seen) + _CONTRADICTED * _SEEDS_THAT_HALVE  # the most, by chance
    excused = int(probability.sum() * objections / (len(held) + _SEEDS_THAT_HALVE))
    contradicted = np.flatnonzero(comparison.contradicted(found))
    impostors = contradicted[excused:][:_MAX_GUESSES]
    likely = np.setdiff1d(np.flatnonzero(probability > FAINT), contradicted)

    trust = _trust(held)
    if only_model(comparison.features) and len(held) >= ENOUGH_HELD_BACK:
        trust = 0  # a model that trains on its own guesses makes them look like links
    if probability[likely].sum() < min(_HANDFUL, FAINT * min(last.setting.free)):
        trust = 0
    step = len(likely) // _MAX_GUESSES + 1
    guesses = likely[::step] if trust and learns_from_found(held) else likely[:0]
    weights = trust * step * probability[guesses]
    total, guessed = len(held) + float(weights.sum()), float(probability[likely].sum())
    # At a low overlap, an accident is repeated on many entities that have no partner.
    teaching = len(held) ** 2 / (len(held) + _SEEDS_THAT_TEACH / max(_overlap(last), FAINT))
    teaching += (total - len(held)) * guessed / (guessed + _GUESSES_THAT_TEACH)
    # The impostors are a census of the entities with no partner, and the links only a sample.
    free = max(*last.setting.free, 1)
    share = total / max(free - last.assignment.matched, _FEWEST_ALONE * free)
    return Examples(
        last,
        np.concatenate([held, found[guesses], found[impostors]]),
        np.concatenate([np.ones(len(held)), weights, np.zeros(len(impostors))]),
        np.pad(np.full(len(impostors), share), (len(held) + len(guesses), 0)),
        teaching / max(total, 1),
        len(held) / max(total, 1),
        clusters,
    )


def learns_from_found(held: Indices) -> bool:
    """Whether found links count at all, beside these."""
    return _trust(held) > FAINT / 2


def _trust(held: Indices) -> float:
    return 1 / (1 + (len(held) / _SEEDS_THAT_HALVE) ** 2)


def _overlap(last: ScoredPairs) -> float:
    """The share of the smaller side that has a partner. Before the first round it is a half."""
    return (
        min(last.assignment.matched / max(min(last.setting.free), 1), 1) if len(last.score) else 0.5
    )
