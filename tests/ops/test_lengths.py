"""The losses that normalise, on vectors whose squares come near float32's largest value."""

import pytest
import torch
from op_checks import assert_close

from kgalign import ops


def transe(a, b):
    triples = torch.arange(len(a), device=a.device)[:, None].repeat(1, 3)
    triples[:, 2] = triples[:, 2].roll(1)
    return ops.transe_margin_loss(a, b, triples, negatives=triples.flip(1)[:, None], margin=9)


LOSSES = {
    "info_nce": ops.info_nce,
    "multi_similarity": ops.multi_similarity,
    "info_nce in 16 bits": lambda a, b: ops.info_nce(a, b, precision="bfloat16"),
    "multi_similarity in 16 bits": lambda a, b: ops.multi_similarity(a, b, precision="bfloat16"),
    "transe": transe,
}


def with_a_row_times(backend, loss, factor):
    a, b = torch.randn(2, 9, 21, generator=torch.Generator().manual_seed(0))
    a[4] *= factor
    return LOSSES[loss](backend.put(a), backend.put(b))


@pytest.mark.parametrize("loss", LOSSES)
def test_a_long_vector_keeps_its_direction(backend, loss):
    assert_close(with_a_row_times(backend, loss, 2.0**60), with_a_row_times(backend, loss, 1))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("factor", [2.0**63, 1e25, 1e37])
def test_a_length_that_overflows_makes_the_loss_nan(backend, loss, factor):
    if backend.is_cuda:
        pytest.skip("the CUDA kernels count such a vector as zero")
    assert with_a_row_times(backend, loss, factor).isnan()
