"""Reading a pickle of arrays and containers without running anything that it names.

Even numpy's own constructors are kept from it, since a forged object dtype would make them read
bytes as pointers. Stand-ins take down what the pickle asks for, and build only numeric arrays.
"""

import pickle
from collections.abc import Callable
from typing import IO, Any, ClassVar

import numpy as np

from kgalign.io import limits


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not isinstance(code, str):
            raise pickle.UnpicklingError("it holds an array of records, not of numbers")
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "fiuU" or self.dtype.itemsize > 4 * limits.NAME_BYTES:
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}, not of numbers")

    def __setstate__(self, state: list[Any]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Made only on demand, since many arrays may refer to the same stored bytes."""

    def __init__(self, data: Any, dtype: Any, shape: Any, order: Any = "C", *_: object) -> None:
        self._parts = data, dtype, shape, order

    def __setstate__(self, state: list[Any]) -> None:
        shape, dtype, fortran, data = state[-4:]
        self._parts = data, dtype, shape, "F" if fortran else "C"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        data, stored, shape, order = self._parts
        if isinstance(data, str):  # The oldest protocols write bytes as text.
            data = data.encode("latin-1")
        return np.asarray(np.frombuffer(data, stored.dtype).reshape(shape, order=order), dtype)


_ADMITTED: dict[str, Callable[..., object]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, data: np.asarray(_Array(data, dtype, ())).item(),
    "numpy.core.numeric._frombuffer": _Array,
    "_codecs.encode": lambda text, _: text,
    "collections.OrderedDict": lambda: {},
    "collections.defaultdict": lambda *_: {},
    "builtins.list": lambda: [],
    "__builtin__.list": lambda: [],
}
_TUPLES = pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3
_LOADERS = pickle._Unpickler.dispatch


def _as_list(load: Callable[[Any], None]) -> Callable[[Any], None]:
    def load_list(self: Any) -> None:
        load(self)
        self.stack[-1] = list(self.stack[-1])

    return load_list


class _Unpickler(pickle._Unpickler):
    """The unpickler that is written in Python: the one in C allocates any size that it is told.

    Tuples come out as lists, which can't be keys: hashing nested tuples takes exponential time.
    The public class offers no hook for either, so this private one is the only route.
    """

    dispatch: ClassVar = (
        _LOADERS
        | {code: _as_list(_LOADERS[code]) for code in _TUPLES}
        | {pickle.BYTEARRAY8[0]: _LOADERS[pickle.BINBYTES8[0]]}
    )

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
