"""Chooses the kernels for a device, and calls them."""

import functools
import importlib
import importlib.util
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .allocation import cpu, empty

DTYPE_CODES = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 2}
_CUDA_BUILT = importlib.util.find_spec("._cuda", __package__) is not None
_library = torch.library.Library("kgalign", "DEF")

# A forked child has none of its parent's OpenMP threads, and would wait for them for ever.
os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def _instruction_set() -> str:
    available = list(cpu.instruction_sets)
    name = os.environ.get("KGALIGN_ISA") or available[-1]
    if name not in available:
        raise ValueError(f"KGALIGN_ISA is {name!r}, but this processor has only {available}")
    return name


# What runs on CPU tensors. None sends every device to the references.
_host_kernels: ModuleType | None = cpu.instruction_sets[_instruction_set()]


@contextmanager
def use_kernels(module: ModuleType | None) -> Iterator[None]:
    """Run CPU tensors through one of ``cpu.instruction_sets``, in the whole process."""
    global _host_kernels
    previous, _host_kernels = _host_kernels, module
    try:
        yield
    finally:
        _host_kernels = previous


def use_reference() -> AbstractContextManager[None]:
    """Inside this context every op runs its plain-PyTorch twin, in the whole process."""
    return use_kernels(None)


@functools.cache
def _cuda() -> ModuleType:
    return importlib.import_module("._cuda", __package__)


def _obstacle(device: torch.device) -> str | None:
    if device.type != "cuda":
        return f"there are none for {device.type} devices"
    if not _CUDA_BUILT:
        return "this installation was built without nvcc 12 or later"
    try:
        kernels = _cuda()
    except ImportError as error:
        return f"the CUDA kernels can't be loaded ({error})"
    with torch.cuda.device(device):  # asking makes it the current one
        return kernels.obstacle(device.index or 0)


_served: dict[torch.device, bool] = {}


def _accelerator_served(device: torch.device) -> bool:
    if device not in _served:
        if obstacle := _obstacle(device):
            message = f"kgalign runs slower plain-PyTorch ops on {device}, not kernels: {obstacle}"
            warnings.warn(message, stacklevel=4)
        _served[device] = not obstacle
    return _served[device]


# What torch.compiler.assume_constant_result does, less importing the compiler, which takes seconds.
_accelerator_served._dynamo_marked_constant = True  # type: ignore[attr-defined]


def serves(tensor: Tensor) -> bool:
    """Whether kernels handle this tensor's device. If not, the op runs its reference."""
    if _host_kernels is None:
        return False
    return tensor.is_cpu or _accelerator_served(tensor.device)


def runs_cuda(tensor: Tensor) -> bool:
    """Whether the CUDA source is what runs. The tests also build it for CPU tensors."""
    return tensor.is_cuda or hasattr(_host_kernels, "obstacle")


def backend_info() -> dict[str, str]:
    """The kernels in use on each kind of device, and why."""
    chosen = "set by KGALIGN_ISA" if os.environ.get("KGALIGN_ISA") else "the best of"
    built = "not built"
    if _CUDA_BUILT:
        try:
            numbers = _cuda().architectures().split(",")
            built = f"built for {' and '.join(f'sm_{number.strip()[:-1]}' for number in numbers)}"
        except ImportError as error:
            built = f"built, but they can't be loaded ({error})"
    if not torch.cuda.is_available():
        cuda = f"{built}; torch sees no GPU"
    elif obstacle := _obstacle(torch.device("cuda", torch.cuda.current_device())):
        cuda = f"not in use, since {obstacle}; plain PyTorch runs in their place"
    else:
        cuda = f"in use on {torch.cuda.get_device_name()}; {built}"
    return {
        "cpu kernels": f"{_instruction_set()} ({chosen}: {', '.join(cpu.instruction_sets)})",
        "cpu threads": str(torch.get_num_threads()),
        "cuda kernels": cuda,
    }


def define(schema: str, fake: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Register a function as ``torch.ops.kgalign.NAME``, which is what tracers see.

    Other calls go straight to the function, since the dispatcher costs more than a small kernel.
    """

    def register(function: Callable[..., Any]) -> Any:
        name = _library.define(schema)
        _library.impl(name, function, "CompositeExplicitAutograd")
        torch.library.register_fake(f"kgalign::{name}", fake, lib=_library)
        op = getattr(torch.ops.kgalign, name).default

        def run(*arguments: Any) -> Any:
            # torch has no public way to ask whether a tracer such as make_fx is listening.
            traced = torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack()
            return (op if traced else function)(*arguments)

        return run

    return register


def contiguous(tensor: Tensor) -> Tensor:
    """``tensor.contiguous()``, on huge pages. The gradient of a sum arrives broadcast."""
    return tensor if tensor.is_contiguous() else empty(tensor.shape, tensor).copy_(tensor)


def readable(*tensors: Tensor) -> list[Tensor]:
    """One or two tensors as kernels read them: contiguous, of one type, float32 on the CPU."""
    first, last = tensors[0], tensors[-1]
    if first is last and len(tensors) == 2:  # torch.compile can't trace one tensor given twice
        tensors = first, last.view_as(last)
    if first.dtype != last.dtype or (first.dtype != torch.float32 and not runs_cuda(first)):
        return [tensor.float().contiguous() for tensor in tensors]
    return [tensor.contiguous() for tensor in tensors]


def draw_seed(like: Tensor) -> Tensor:
    """A key from torch's generator. As a tensor, it changes on each replay of a CUDA graph."""
    return torch.randint(2**62, (1,), device=like.device)


def call(kernel: str, like: Tensor, /, **fields: Any) -> None:
    """Run a kernel of csrc/common/calls.h on the device and element type of ``like``."""
    fields["dtype"] = DTYPE_CODES.get(like.dtype)
    allocate = functools.partial(_scratch, like)
    if like.is_cpu:
        # Kernels with no PyTorch twin run under use_reference() too.
        kernels = _host_kernels or cpu.instruction_sets[_instruction_set()]
        getattr(kernels, kernel)(allocate, torch.get_num_threads(), 0, 0, **fields)
        return
    # What torch.cuda.device and current_stream wrap; those cost more than a launch.
    device = like.get_device()
    previous = torch._C._cuda_exchangeDevice(device)
    try:
        stream = torch._C._cuda_getCurrentRawStream(device)
        getattr(_cuda(), kernel)(allocate, 0, device, stream, **fields)
    finally:
        torch._C._cuda_maybeExchangeDevice(previous)


def _scratch(like: Tensor, size: int) -> Tensor:
    return empty((size,), like, torch.uint8)
