"""Argument checks that the ops share."""

from collections.abc import Collection

import torch
from torch import Tensor

FLOATS = (torch.float32, torch.bfloat16, torch.float16)
INTEGERS = (torch.int64, torch.int32)
MAX_ROWS = 2**31 - 1


def tensor(
    name: str,
    value: Tensor,
    shape: tuple[int | str, ...],
    dtypes: tuple[torch.dtype, ...] = FLOATS,
    beside: Tensor | None = None,
) -> None:
    """Check a tensor's type, its shape (a string stands for any size) and its device."""
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(value).__name__}")
    if value.dtype not in dtypes:
        allowed = " or ".join(str(dtype) for dtype in dtypes)
        raise TypeError(f"{name} must have dtype {allowed}, not {value.dtype}")
    actual = value.shape
    fits = len(actual) == len(shape)
    for want, got in zip(shape, actual, strict=False):
        fits = fits and (type(want) is str or want == got)
    if not fits:
        raise ValueError(f"{name} must have shape [{', '.join(map(str, shape))}], not {[*actual]}")
    if beside is not None and value.device != beside.device:
        raise ValueError(f"{name} is on {value.device}, but the other inputs on {beside.device}")


def table(name: str, value: Tensor, like: Tensor | None = None) -> None:
    """Check a matrix of vectors; with ``like``, that it has that one's width and device."""
    tensor(name, value, ("n", "d" if like is None else like.shape[1]), beside=like)
    rows, columns = value.shape
    if columns == 0 or rows > MAX_ROWS:
        raise ValueError(f"{name} needs a column and under 2^31 rows, but is {rows} x {columns}")


def constant(name: str, value: float | Tensor) -> float:
    """A setting that the kernels take as a number."""
    if isinstance(value, Tensor) and value.requires_grad and torch.is_grad_enabled():
        raise TypeError(f"{name} can't be learnt: give a number, or detach it")
    return float(value)


def choice(name: str, value: object, options: Collection[object]) -> None:
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")


def indices(name: str, value: Tensor, limit: int) -> None:
    """Check that indices lie in ``range(limit)``. This waits for the device."""
    if value.numel():
        for extreme in map(int, value.aminmax()):
            if not 0 <= extreme < limit:
                raise IndexError(f"{name} index {extreme} is out of range for size {limit}")
