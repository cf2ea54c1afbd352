"""The harness must notice when a real kernel loses a barrier."""

import pytest
import torch
from cuda_host import harness
from cuda_host.cases import check_attention, check_contrastive

# Top-k's barriers guard counts and indices, so a kernel without one would crash the process.
CHECKS = {
    "tiles.cuh": lambda: check_contrastive("cpu", "info_nce", 260, precision="bfloat16"),
    "pack.cu": lambda: check_contrastive("cpu", "info_nce", 20),
    "warp.cuh": lambda: check_attention("cpu"),
}


def barriers(file):
    lines = (harness.SOURCE.parents[1] / "csrc" / "cuda" / file).read_text().splitlines()
    found = [(file, number) for number, line in enumerate(lines, 1) if "__syncthreads();" in line]
    assert found
    return found


@pytest.mark.parametrize(("file", "line"), [site for file in CHECKS for site in barriers(file)])
def test_a_removed_barrier_is_caught(file, line):
    torch.manual_seed(0)
    with harness.running():
        CHECKS[file]()
        with harness.without_barrier(file, line), pytest.raises((AssertionError, RuntimeError)):
            CHECKS[file]()
