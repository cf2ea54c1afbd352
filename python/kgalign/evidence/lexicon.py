"""Learns from the links how names are written in the other graph, even in another script.

It finds which character n-grams of left and right names occur together, such as `斯` and `s `,
or `roi` and `kin`, and rewrites each name in the other side's n-grams.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from kgalign.evidence.base import Comparison, Evidence, Feature, State
from kgalign.evidence.batch import Batch
from kgalign.evidence.belief import Belief
from kgalign.evidence.corpus import Corpus
from kgalign.features.sparse import scale_columns, unit_rows
from kgalign.features.text import Characters
from kgalign.graph import Indices
from kgalign.ops.sparse import shortened, top_product

_FOLDS = (4, 12)  # few links can't spare a quarter, and cost little to learn from again
_LINKS_READ = 4000  # over all the folds, unless the fewest need more
_NGRAMS_A_NAME = 48
_TRANSLATIONS = 16
_MAX_LINKS = 30_000
_SMOOTHING = 2


class _Written(NamedTuple):
    names: csr_array
    rewritten: csr_array
    """In the other side's n-grams."""


class Lexicon(Evidence):
    """Evidence from the main names. It learns again when the links have grown."""

    def __init__(self, corpus: Corpus) -> None:
        fitted = [Characters.fit(side.main_names, sizes=(1, 2, 3)) for side in corpus.sides]
        self._characters = [characters for characters, _ in fitted]
        self._names = [shortened(vectors, _NGRAMS_A_NAME) for _, vectors in fitted]
        self._learnt_from: Indices | None = None
        self._comparison = Comparison()

    def compare(self, belief: Belief, state: State) -> Comparison:
        if self._learnt_from is None or not np.array_equal(belief.steady, self._learnt_from):
            self._learnt_from, self._comparison = belief.steady, self._learn(belief)
        return self._comparison

    def _learn(self, belief: Belief) -> Comparison:
        links = belief.steady[:: len(belief.steady) // _MAX_LINKS + 1]
        count = int(np.clip(_LINKS_READ // len(links), *_FOLDS)) if len(links) else 1
        (forward, to_right), (backward, to_left) = (
            _rewritten(
                self._names[side],
                self._names[1 - side],
                links[:, ::order],
                belief.folds(side, count),
            )
            for side, order in enumerate((1, -1))
        )

        def further(batch: Batch) -> _Written:
            names = self._characters[batch.side](batch.content.main_names)
            names, affinity = shortened(names, _NGRAMS_A_NAME), (to_right, to_left)[batch.side]
            return _Written(names, unit_rows(top_product(names, affinity, _NGRAMS_A_NAME)))

        sides = list(map(_Written, self._names, (forward, backward)))
        return Comparison.of_sides(_between, sides, further)


def _between(left: _Written, right: _Written) -> Comparison:
    comparison = Comparison()
    comparison.add_dot(Feature("names", "forward"), left.rewritten, right.names, search=True)
    comparison.add_dot(Feature("names", "backward"), left.names, right.rewritten)
    return comparison


def _rewritten(
    source: csr_array, target: csr_array, links: Indices, fold: Indices
) -> tuple[csr_array, csr_array]:
    """Each source name in the target's n-grams, learnt without the name's own link.

    Also one fold's [source n-grams, target n-grams], to rewrite further names with.
    """
    parts = []
    for left_out in range(fold.max() + 1):
        known = links[fold[links[:, 0]] != left_out]
        seen = [names[known[:, side]].sign() for side, names in enumerate((source, target))]
        seen = [scale_columns(part, (part.sum(axis=0) + _SMOOTHING) ** -0.5) for part in seen]
        affinity = top_product(seen[0].T.tocsr(), seen[1], _TRANSLATIONS)
        parts.append(top_product(source[fold == left_out], affinity, _NGRAMS_A_NAME))
    order = np.argsort(np.argsort(fold, kind="stable"))
    return unit_rows(vstack(parts, format="csr")[order]), affinity
