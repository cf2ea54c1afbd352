"""Working as one of several processes under torchrun. In a lone process, all of this does nothing.

Every process runs the whole pipeline and holds the same state. They split the costly steps.
"""

import atexit
import os
from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import Tensor

from kgalign.runtime import launcher, progress


def _active() -> bool:
    return dist.is_available() and dist.is_initialized()


def rank() -> int:
    return dist.get_rank() if _active() else 0


def world_size() -> int:
    return dist.get_world_size() if _active() else 1


def join(gpus: bool) -> None:
    """Join the processes that torchrun started, unless the caller has already.

    They stay joined until they exit, since a second group would get the first's addresses from
    torchrun.
    """
    if _active():
        return
    if lacking := launcher.lacking():
        progress.warn(f"WORLD_SIZE is set, but not {', '.join(lacking)}. Going on as one process.")
    if launcher.processes() == 1:
        return
    idle = (os.cpu_count() or 1) // launcher.local_processes()
    if torch.get_num_threads() == 1 < idle:
        progress.say(
            f"Each process has one thread, which is torchrun's default. OMP_NUM_THREADS={idle} "
            "would use all the cores."
        )
    dist.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo")
    atexit.register(lambda: dist.destroy_process_group() if _active() else None)


def share(size: int, of_rank: int | None = None) -> slice:
    """This process's part of ``size`` items."""
    number, count = rank() if of_rank is None else of_rank, world_size()
    return slice(size * number // count, size * (number + 1) // count)


def gather_rows(part: Tensor, size: int) -> Tensor:
    """All ``size`` rows, given this process's ``share`` of them."""
    if world_size() == 1:
        return part
    whole = part.new_empty((size, *part.shape[1:]))
    whole[share(size)] = part
    for source in range(world_size()):
        dist.broadcast(whole[share(size, source)], source)
    return whole


def sum_across(tensors: Iterable[Tensor]) -> None:
    """Replace each tensor by its sum over the processes."""
    if world_size() > 1:
        for pending in [dist.all_reduce(tensor, async_op=True) for tensor in tensors]:
            pending.wait()


def broadcast(tensor: Tensor) -> Tensor:
    """Overwrite the tensor with the first process's."""
    if world_size() > 1:
        dist.broadcast(tensor, 0)
    return tensor
