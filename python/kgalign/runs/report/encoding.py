"""The page's data as JSON."""

import json
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa

from kgalign.graph import Floats


def rounded(values: Floats | None, digits: int) -> pa.Array:
    """With a null for what JSON can't hold."""
    numbers = np.asarray(values, np.float64).round(digits)
    return pa.array(numbers, mask=~np.isfinite(numbers))


def as_one_text(texts: pa.ChunkedArray) -> dict[str, str]:
    """Joined by a character that none has. A browser splits that faster than it parses a list."""
    own = texts.fill_null("").to_pylist()
    used = "".join(own)
    separator = next(mark for mark in chain("|\n", map(chr, count(0xE000))) if mark not in used)
    return {"joined": separator.join(own), "separator": separator}


def as_json(data: Any) -> str:
    """JSON without a `<`, so that nothing in it can end its script element. Arrays become lists."""
    return json.dumps(data, separators=(",", ":"), default=_listed).replace("<", "\\u003c")


def _listed(array: Any) -> Any:
    return array.tolist() if isinstance(array, np.ndarray | np.generic) else array.to_pylist()
