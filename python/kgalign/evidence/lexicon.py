"""Learns from the links how names are written in the other graph, even in another script.

It finds which character n-grams of left and right names occur together, such as `斯` and `s `,
or `roi` and `kin`, and rewrites each name in the other side's n-grams.
"""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from kgalign.evidence.base import (
    Comparison,
    Evidence,
    Feature,
    State,
)
from kgalign.evidence.belief import Belief
from kgalign.features.sparse import scale_columns, unit_rows
from kgalign.features.text import ngram_counts, tfidf
from kgalign.graph import Indices
from kgalign.ops.sparse import shortened, top_product

_FOLDS = (4, 12)  # few links can't spare a quarter, and cost little to learn from again
_LINKS_READ = 4000  # over all the folds, unless the fewest need more
_NGRAMS_A_NAME = 48
_TRANSLATIONS = 16
_MAX_LINKS = 30_000
_SMOOTHING = 2


class Lexicon(Evidence):
    """A source of evidence from normalised names. It learns again when the links have grown."""

    def __init__(self, left: pa.StringArray, right: pa.StringArray) -> None:
        self._names = [
            shortened(tfidf(ngram_counts(texts, sizes=(1, 2, 3))), _NGRAMS_A_NAME)
            for texts in (left, right)
        ]
        self._learnt_from: Indices | None = None
        self._comparison = Comparison()

    def compare(self, belief: Belief, state: State) -> Comparison:
        if self._learnt_from is None or not np.array_equal(belief.steady, self._learnt_from):
            self._learnt_from = belief.steady
            links = belief.steady[:: len(belief.steady) // _MAX_LINKS + 1]
            left, right = self._names
            self._comparison = comparison = Comparison()
            count = int(np.clip(_LINKS_READ // len(links), *_FOLDS)) if len(links) else 1
            forward = _rewritten(left, right, links, belief.folds(0, count))
            backward = _rewritten(right, left, links[:, ::-1], belief.folds(1, count))
            comparison.add_dot(Feature("names", "forward"), forward, right, search=True)
            comparison.add_dot(Feature("names", "backward"), left, backward)
        return self._comparison


def _rewritten(source: csr_array, target: csr_array, links: Indices, fold: Indices) -> csr_array:
    """Each source name in the target's n-grams, learnt without the name's own link."""
    parts = []
    for left_out in range(fold.max() + 1):
        known = links[fold[links[:, 0]] != left_out]
        seen = [names[known[:, side]].sign() for side, names in enumerate((source, target))]
        seen = [scale_columns(part, (part.sum(axis=0) + _SMOOTHING) ** -0.5) for part in seen]
        affinity = top_product(seen[0].T.tocsr(), seen[1], _TRANSLATIONS)
        parts.append(top_product(source[fold == left_out], affinity, _NGRAMS_A_NAME))
    return unit_rows(vstack(parts, format="csr")[np.argsort(np.argsort(fold, kind="stable"))])
