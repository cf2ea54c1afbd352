"""The harness must notice when a real kernel loses any one of its barriers."""

import pytest
import torch
from cuda_host import harness
from cuda_host.cases import check_attention, check_contrastive, check_search

from kgalign.ops import native

KERNELS = harness.SOURCE.parents[1] / "csrc" / "cuda"


def barriers(file):
    lines = (KERNELS / file).read_text().splitlines()
    return [(file, number) for number, line in enumerate(lines, 1) if "__syncthreads();" in line]


def search():
    check_search("cpu", torch.randn(70, 40), torch.randn(130, 40), 3)


def long_sort():
    check_search("cpu", torch.randn(4, 4), torch.randn(400, 4), 200, "l2")


CHECKS = {
    "tiles.cuh": search,
    "pack.cu": search,
    "topk.cu": long_sort,
    "warp.cuh": lambda: check_attention("cpu"),
    "contrastive.cu": lambda: check_contrastive("cpu", "info_nce", 260, precision="bfloat16"),
}


@pytest.mark.parametrize(("file", "line"), [site for file in CHECKS for site in barriers(file)])
def test_a_removed_barrier_is_caught(file, line):
    torch.manual_seed(0)
    with native.use_kernels(harness.load()):
        CHECKS[file]()
        with harness.without_barrier(file, line), pytest.raises((AssertionError, RuntimeError)):
            CHECKS[file]()
