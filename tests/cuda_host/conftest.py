import pytest
import torch
from cuda_host import harness


@pytest.fixture(params=["harness", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    """Where to put tensors so that the CUDA source runs on them."""
    torch.manual_seed(0)
    if request.param == "gpu":
        yield "cuda"
    else:
        with harness.running():
            yield "cpu"
