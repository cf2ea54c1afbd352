"""Training steps of a fixed shape, which a GPU replays as CUDA graphs."""

import math
from collections.abc import Callable
from functools import wraps
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from kgalign.ops import native


def shuffled_batches(rows: Tensor, limit: int, count: int | None = None) -> Tensor:
    """Deal `rows` into [count, size, ...] random batches; by default, one pass over them.

    A batch holds no row twice. Its size is at most `limit`, and when there are fewer rows than that
    it is their number cut to four binary digits, so that a growing set of rows seldom changes it.
    """
    spare_digits = max(len(rows).bit_length() - 4, 0)
    size = limit if len(rows) >= limit else len(rows) >> spare_digits << spare_digits
    per_pass = len(rows) // size
    count = per_pass if count is None else count
    passes = [
        torch.randperm(len(rows), device=rows.device)[: per_pass * size]
        for _ in range(math.ceil(count / per_pass))
    ]
    return rows.index_select(0, torch.cat(passes)[: count * size]).unflatten(0, (count, size))


def replayed[Owner](step: Callable[[Owner, Tensor], Tensor]) -> Callable[[Owner, Tensor], Tensor]:
    """Make a method from a batch to its losses replay as a CUDA graph when the batch is on a GPU.

    The first call with a new shape runs the method, and then records it. So the method must keep
    all changing state in tensors that it updates in place, and must not wait for the device.
    """
    recordings: WeakKeyDictionary[Owner, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]]
    recordings = WeakKeyDictionary()

    def run_and_record(owner: Owner, batch: Tensor) -> Tensor:
        recordings.pop(owner, None)
        graph, recorded_batch = torch.cuda.CUDAGraph(), batch.clone()
        # Libraries set themselves up per stream, which they can't do while it is being recorded.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            losses = step(owner, recorded_batch)
        with torch.cuda.graph(graph, stream=stream):  # waits for the device first
            recordings[owner] = (graph, recorded_batch, step(owner, recorded_batch))
        return losses

    @wraps(step)
    def run(owner: Owner, batch: Tensor) -> Tensor:
        # The ops' references may wait for the device, so they can't be recorded.
        if not (batch.is_cuda and native.serves(batch)):
            return step(owner, batch)
        with torch.cuda.device(batch.device):
            if owner not in recordings or recordings[owner][1].shape != batch.shape:
                return run_and_record(owner, batch)
            graph, recorded_batch, losses = recordings[owner]
            recorded_batch.copy_(batch)
            graph.replay()
            return losses.clone()

    return run
