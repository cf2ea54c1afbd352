"""Remembers measures that don't change from round to round, as most candidates come up again."""

from dataclasses import replace

import numpy as np

from kgalign.evidence.base import Comparison, Feature
from kgalign.graph import Floats, Indices, pair_keys
from kgalign.graph.links import locate

_MOST_BYTES = 1 << 27  # past this, a job is so large that its memory matters more than the time


def remembered(comparison: Comparison) -> Comparison:
    """The same comparison, in which a pair is measured once."""
    return replace(comparison, measures=[_Memo(comparison)])


class _Memo:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison, width = comparison, len(comparison.features)
        self._keys = np.empty(0, np.int64)
        self._rows = np.empty(0, np.int64)
        self._values = np.empty((_MOST_BYTES // (4 * width), width), np.float32)  # untouched so far

    def __call__(self, pairs: Indices) -> dict[Feature, Floats]:
        keys = pair_keys(pairs)
        found = locate(self._keys, keys)
        known, new = np.flatnonzero(found >= 0), np.flatnonzero(found < 0)
        values = np.empty((len(pairs), self._values.shape[1]), np.float32)
        values[known] = self._values[self._rows[found[known]]]
        if len(new):
            values[new] = self._comparison.measure(pairs[new]).T
        start = len(self._keys)
        if len(new := new[: len(self._values) - start]):
            self._values[start : start + len(new)] = values[new]
            keys = np.append(self._keys, keys[new])
            order = np.argsort(keys, kind="stable")
            self._keys = keys[order]
            self._rows = np.append(self._rows, start + np.arange(len(new)))[order]
        return dict(zip(self._comparison.features, values.T, strict=True))
