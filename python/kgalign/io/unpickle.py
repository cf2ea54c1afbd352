"""Reading a pickle of arrays and containers without running anything that it names.

Even numpy's own constructors are kept from it, since a forged object dtype would make them read
bytes as pointers. Stand-ins take down what the pickle asks for, and build only numeric arrays.
"""

import pickle
from collections.abc import Callable
from typing import IO, Any

import numpy as np


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "fiuU":
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}, not of numbers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: object) -> None:
        self.values = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, data = state[-4:]
        self.values = _from_buffer(data, dtype, shape, "F" if fortran else "C").values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.values, dtype)


def _from_buffer(data: Any, dtype: _Dtype, shape: Any, order: Any = "C", *_: object) -> _Array:
    array = _Array()
    data = _encode(data) if isinstance(data, str) else data  # Python 2 wrote bytes as text.
    array.values = np.frombuffer(data, dtype.dtype).reshape(shape, order=order)
    return array


def _scalar(dtype: _Dtype, data: Any) -> object:
    return _from_buffer(data, dtype, ()).values.item()


def _encode(text: str, *_: object) -> bytes:
    return text.encode("latin-1")


_ADMITTED: dict[str, Callable[..., object]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": _encode,
    "collections.OrderedDict": dict,
    "collections.defaultdict": lambda *_: {},
    "builtins.list": list,
    "__builtin__.list": list,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        if key not in _ADMITTED:
            raise pickle.UnpicklingError(
                f"it asks for {module}.{name}, and only arrays and containers are admitted"
            )
        # A fresh function each time: a pickle can set attributes on whatever it is handed.
        return lambda *arguments: _ADMITTED[key](*arguments)


def load_arrays(stream: IO[bytes]) -> Any:
    """Unpickle numbers, text and containers. Arrays come out as objects that `np.asarray` takes."""
    return _Unpickler(stream, encoding="latin-1").load()
