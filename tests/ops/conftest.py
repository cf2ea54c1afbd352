import warnings
from dataclasses import dataclass

import pytest
import torch

from kgalign.ops import native

CUDA = [pytest.param("cuda", marks=pytest.mark.gpu), "cuda_host"]
KERNELS = [*native.cpu.instruction_sets, *CUDA]


@dataclass
class Backend:
    name: str

    @property
    def device(self):
        return "cuda" if self.name == "cuda" else "cpu"

    @property
    def is_cuda(self):
        return self.name.startswith("cuda")

    def size(self, usual, emulated):
        """The host build of the CUDA kernels runs a fiber a thread, so it gets less work."""
        return emulated if self.name == "cuda_host" else usual

    def put(self, tensor, grad=False):
        return tensor.detach().to(self.device).requires_grad_(grad)


def poisoned(shape, like, dtype=None):
    """Outputs and scratch memory start as NaN, so a value that was never written shows."""
    tensor = like.new_empty(shape, dtype=dtype)
    tensor.view(-1).view(torch.uint8).fill_(255)
    return tensor


def use(name, monkeypatch):
    monkeypatch.setattr(native, "empty", poisoned)
    if name == "cuda_host":
        from cuda_host import harness

        module = harness.load()
    else:
        module = None if name == "reference" else native.cpu.instruction_sets.get(name, native.cpu)
    torch.manual_seed(0)
    with native.use_kernels(module), warnings.catch_warnings():
        warnings.filterwarnings("error", "kgalign runs slower")
        yield Backend(name)


@pytest.fixture(params=KERNELS)
def kernels(request, monkeypatch):
    """Each instruction set, the GPU, and the CUDA source built for the host."""
    yield from use(request.param, monkeypatch)


@pytest.fixture(params=list(native.cpu.instruction_sets))
def instruction_set(request, monkeypatch):
    yield from use(request.param, monkeypatch)


@pytest.fixture(params=[name for name in native.cpu.instruction_sets if "512" not in name])
def fixed_point(request, monkeypatch):
    """The instruction sets whose 16-bit products are of integers."""
    yield from use(request.param, monkeypatch)


@pytest.fixture(params=[*KERNELS, "reference"])
def backend(request, monkeypatch):
    """The kernels, and the plain-PyTorch path that other devices take."""
    yield from use(request.param, monkeypatch)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    torch.manual_seed(0)
    return request.param
