"""Finds out whether a source has duplicates, from the entities that one-to-one links leave over.

A look-alike, such as another colour of a product, fits its sibling's partner less well than links
usually do. A duplicate fits it about as well as any link, and yet has no partner.
"""

from dataclasses import replace

import numpy as np

from kgalign.linker.examples import FAINT
from kgalign.linker.prepared import Prepared
from kgalign.linker.rounds import Standing

_HELD = 0.4  # of an entity's best candidate, by others: a half, in a tie between two copies
_CONVINCING = 6.0  # the least score of a duplicate: look-alikes often reach 4
_USUAL = 0.25  # the quantile of the links' scores that it must reach as well,
_TWIN = 2.0  # less about what the general scorer takes off for an entity's having a twin
# How many must be left over, and what share of the links. Sources with no duplicates reach half.
_FEWEST, _LEAST_SHARE = 4, 0.01
_LENIENT = 3  # times as many, by the scorer for duplicates, which holds no twin against anyone


def find_duplicated(standing: Standing, prepared: Prepared) -> tuple[bool, bool]:
    """Whether the left source has duplicates, and whether the right has."""
    scored = standing.scored
    candidates, probability = scored.candidates, scored.assignment.probability
    taken = [np.minimum(candidates.totals(side, probability), 1) for side in (0, 1)]
    needed = max(_FEWEST, _LEAST_SHARE * float(probability.sum()))
    # The job's own scorer has learnt to refuse runners-up, so the general ones judge them.
    strict = replace(standing.linker, scorer=None)
    lenient, comparison = replace(strict, duplicated=(True, True)), strict.compare(prepared)
    judges = (strict, comparison), (lenient, lenient.priors(prepared) + comparison)

    def left_over(side: int) -> list[int]:
        """How many convincing ones, by the strict scorer and by the lenient one."""
        best = candidates.best(side, scored.score, 1).ravel()
        best = best[best >= 0]
        own, other = (taken[end][candidates.ends[end][best]] for end in (side, 1 - side))
        alone, is_link = (1 - own) * (other - probability[best] > _HELD), probability[best] > FAINT
        if round(alone.sum()) < needed or not is_link.any():
            return [0, 0]
        used, counts = is_link | (alone > FAINT), []
        for linker, measures in judges:
            score = linker.scores(measures, candidates.pairs[best[used]])
            bar = max(_CONVINCING, float(np.quantile(score[is_link[used]], _USUAL)) - _TWIN)
            counts.append(round(alone[used][score >= bar].sum()))
        return counts

    strictly, leniently = np.transpose([left_over(0), left_over(1)])
    found = (strictly >= needed) | (leniently >= _LENIENT * needed)
    # Duplicates in one source make the strict scorer doubt those of the other.
    left, right = found | (found.any() & (leniently >= needed))
    return bool(left), bool(right)
