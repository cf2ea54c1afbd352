"""The page's data as JSON."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from kgalign.graph import Floats


def rounded(values: Floats | None, digits: int) -> pa.Array:
    """With a null for what JSON can't hold."""
    numbers = np.asarray(values, np.float64).round(digits)
    return pa.array(numbers, mask=~np.isfinite(numbers))


def as_json(data: Any) -> str:
    """JSON without a `<`, so that nothing in it can end its script element. Arrays become lists."""
    return json.dumps(data, separators=(",", ":"), default=_listed).replace("<", "\\u003c")


def _listed(array: Any) -> Any:
    return array.tolist() if isinstance(array, np.ndarray | np.generic) else array.to_pylist()
