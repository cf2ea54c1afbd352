"""Evidence from names: their characters, their words and, with a text model, their meaning."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from kgalign.evidence.base import Evidence
from kgalign.features.text import ngram_counts, tfidf, word_counts
from kgalign.features.values import normalise
from kgalign.linker.base import Floats
from kgalign.linker.scorer import Feature
from kgalign.ops.sparse import Vectors, pair_dots
from kgalign.search.sparse import nearest

KIND = "names"
_CROWD = 10


def name_evidence(left: pa.StringArray, right: pa.StringArray, meanings: Tensor | None) -> Evidence:
    """Compare names, which may be null. `meanings` has the left rows, then the right."""
    texts = normalise(pa.concat_arrays([left, right]))
    evidence = Evidence()

    def compare(name: str, weight: float, vectors: Vectors, search: bool = False) -> None:
        sides = vectors[: len(left)], vectors[len(left) :]
        evidence.compare(Feature(KIND, name, weight), *sides, search)
        if search:
            crowds = _crowding(*sides), _crowding(*sides[::-1])
            evidence.describe(Feature(KIND, f"crowding by {name}", -2, 0.3), *crowds)

    compare("characters", 6, tfidf(ngram_counts(texts)), search=True)
    compare("words", 1, tfidf(word_counts(texts)))
    # `Apollo 11` and `Apollo 12` are close in every other respect.
    numbers = tfidf(word_counts(pc.replace_substring_regex(texts, r"\D+", " ")))
    compare("numbers", 3, numbers)
    if meanings is not None:
        compare("meaning", 10, meanings, search=True)

    code = texts.dictionary_encode().indices.to_numpy()
    named, numbered = np.asarray(pc.not_equal(texts, "")), np.diff(numbers.indptr) > 0
    offset = len(left)
    evidence.measures |= {
        Feature(KIND, "equal", 3): lambda pairs: (
            named[pairs[:, 0]] & (code[pairs[:, 0]] == code[offset + pairs[:, 1]])
        ),
        Feature(KIND, "both named", -2 if meanings is None else -7): lambda pairs: (
            named[pairs[:, 0]] & named[offset + pairs[:, 1]]
        ),
        Feature(KIND, "both numbered", -2.5): lambda pairs: (
            numbered[pairs[:, 0]] & numbered[offset + pairs[:, 1]]
        ),
    }
    return evidence


def _crowding(own: Vectors, other: Vectors) -> Floats:
    """How much closer than usual each name's runners-up are: as in CSLS, hubs count for less.

    The closest is left out. It is mostly the partner, and would give away that there is one.
    """
    size = own.shape[0]
    pairs = nearest(own, other, [(np.arange(size), _CROWD)], np.arange(other.shape[0]))
    dots, closest = pair_dots(own, other, pairs), np.zeros(size, np.float32)
    np.maximum.at(closest, pairs[:, 0], dots)
    crowding = (np.bincount(pairs[:, 0], dots, size) - closest) / (_CROWD - 1)
    return np.where(closest > 0, crowding - np.median(crowding), 0).astype(np.float32)
