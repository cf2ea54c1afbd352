"""Memory for the kernels' outputs.

glibc hands large blocks back to the system, so each large CPU tensor is faulted in afresh, which
takes longer than the arithmetic on it. Ours go on huge pages, and the last few are kept for reuse.
"""

import importlib
import math
import mmap
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import torch
from torch import Tensor

# After torch, so that the loader finds torch's OpenMP runtime and brings in no second one.
try:
    cpu = importlib.import_module("._cpu", __package__)
except ImportError as error:
    raise ImportError(
        f"kgalign's compiled kernels can't be loaded: {error}. Install kgalign again, with "
        "`pip install --force-reinstall --no-deps` and its wheel or its folder.",
        name=__package__,
    ) from error

_HUGE_PAGE = 2 << 20
_MOST_SPARE_BYTES = 256 << 20

spare_blocks: list[mmap.mmap] = []
"""Blocks whose tensors are gone, oldest first."""
_reusing_memory = 0


def empty(shape: Sequence[int], like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """An uninitialised tensor on the device of ``like``."""
    size = math.prod(shape) * (dtype or like.dtype).itemsize if like.is_cpu else 0
    if size < _HUGE_PAGE:
        return like.new_empty(shape, dtype=dtype)
    if _reusing_memory or size > _MOST_SPARE_BYTES:
        tensor = like.new_empty(shape, dtype=dtype)
    else:
        block = _take_block(size + -size % _HUGE_PAGE)
        # The tensor's storage holds the only reference to this view.
        view = memoryview(block)
        weakref.finalize(view, _keep_block, block)
        storage = torch.frombuffer(view, dtype=torch.uint8, count=size).untyped_storage()
        tensor = like.new_empty(0, dtype=dtype).set_(storage).resize_(shape)
    cpu.advise_huge_pages(tensor.data_ptr(), size)
    return tensor


# Other threads, and the garbage collector, may change the list between any two steps of these.
def _take_block(size: int) -> mmap.mmap:
    for block in spare_blocks[::-1]:
        if len(block) == size:
            with suppress(ValueError):
                spare_blocks.remove(block)
                return block
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)


def _keep_block(block: mmap.mmap) -> None:
    spare_blocks.append(block)
    while sum(map(len, spare_blocks)) > _MOST_SPARE_BYTES:
        del spare_blocks[:1]


@contextmanager
def reuse_memory() -> Iterator[None]:
    """Keep freed memory in the process until the context ends (glibc only).

    A training loop's large temporaries, torch's own included, then stop page-faulting.
    """
    global _reusing_memory
    _reusing_memory += 1
    spare_blocks.clear()
    cpu.keep_freed_memory(True)
    try:
        yield
    finally:
        _reusing_memory -= 1
        cpu.keep_freed_memory(_reusing_memory > 0)
