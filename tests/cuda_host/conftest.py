import pytest
import torch
from cuda_host import harness
from cuda_host.cases import GPU


@pytest.fixture(params=["harness", GPU])
def device(request):
    """Where to put tensors so that the CUDA source runs on them."""
    torch.manual_seed(0)
    if request.param == "gpu":
        yield "cuda"
    else:
        with harness.running(hopper=request.param == "hopper harness"):
            yield "cpu"
