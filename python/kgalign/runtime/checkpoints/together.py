"""Steps whose result, or whose failure, reaches every process, so that none is left waiting."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load, save

from kgalign.errors import InputError
from kgalign.runtime import distributed
from kgalign.runtime.checkpoints import state


def first[T](step: Callable[[], T]) -> T:
    """Run the step in the first process alone. Its result must be a state."""
    if distributed.world_size() == 1:
        return step()
    result = each(lambda: None if distributed.rank() else step())
    return _from(0, result)


def each[T](step: Callable[[], T]) -> T:
    """Run the step in every process. If input or a disk fails one of them, all of them raise."""
    if distributed.world_size() == 1:
        return step()
    try:
        result = step()
    except (InputError, OSError) as error:
        _first_failure(error)
        raise
    if (failure := _first_failure(None)) is not None:
        raise failure
    return result


def _first_failure(own: Exception | None) -> Exception | None:
    failed = distributed.gather_rows(torch.tensor([int(own is not None)]), distributed.world_size())
    if not failed.any():
        return None
    source = int(failed.argmax())
    bad_input, message = _from(source, (isinstance(own, InputError), str(own)))
    return (InputError if bad_input else OSError)(f"In process {source}: {message}")


def _from(source: int, value: Any) -> Any:
    """The source's value. torch's own way to send an object is pickle."""
    sending = distributed.rank() == source
    content = bytearray(save(state.flatten(value))) if sending else bytearray()
    size = torch.tensor(len(content))
    torch.distributed.broadcast(size, source)
    buffer = np.frombuffer(content, np.uint8) if sending else np.empty(int(size), np.uint8)
    torch.distributed.broadcast(torch.from_numpy(buffer), source)
    return value if sending else state.unflatten(load(buffer.tobytes()))
