"""Top-k's filter, on inputs that are large enough for it and that could fool it."""

import pytest
import torch
import torch.nn.functional as F
from cuda_host.cases import check_topk, on_hopper_too

from kgalign import ops

DIM = 20


@pytest.fixture
def sizes(device):
    """About the fewest queries and keys for which the filter runs."""
    return (4200, 22_000) if device == "cuda" else (130, 5600)


@pytest.mark.parametrize(("k", "dtype"), [(1, torch.bfloat16), (14, torch.float32)])
@on_hopper_too
def test_random_keys_with_a_bias(device, sizes, k, dtype):
    queries, keys = (torch.randn(rows, DIM - 1).to(dtype) for rows in sizes)
    bias = torch.randn(len(keys)).masked_fill(torch.rand(len(keys)) < 0.2, -1e30)
    check_topk(device, queries, keys, k, tolerance=1e-6, bias=bias)


def test_ties_go_by_index(device, sizes):
    queries, keys = (torch.randint(-3, 4, (rows, DIM)).float() for rows in sizes)
    check_topk(device, queries, keys[torch.randint(len(keys) // 8, (len(keys),))], 10, tolerance=0)


def test_rounding_that_favours_the_wrong_keys(device, sizes):
    """The best key's values all round down by half a step of fp16, and its rivals' all round up."""
    queries, keys = torch.ones(sizes[0], DIM), torch.randn(sizes[1], DIM) / 8
    keys[:64] = 1 + 2**-11 + 2**-16
    keys[:64, 0] = 1 - 2**-11
    keys[-1] = 1 + 2**-11 - 2**-16
    keys[8:64] /= 2
    check_topk(device, queries, keys, 3, tolerance=1e-6)


@pytest.mark.parametrize("crowded", [0.1, 1.0])
def test_queries_inside_a_tight_cluster(device, sizes, crowded):
    queries, keys = (F.normalize(torch.randn(rows, DIM)) for rows in sizes)
    centre = keys[0].clone()
    for side, share in ((queries, crowded), (keys, 0.2)):
        inside = torch.rand(len(side)) < share
        side[inside] = centre + 1e-3 * side[inside]
    queries[5] = 0
    check_topk(device, queries, keys, 5, tolerance=1e-6)


@pytest.mark.parametrize("run", [slice(130, 330), slice(130, 1000)], ids=["shortlist", "list"])
def test_copies_that_the_sample_misses_and_that_overflow(device, sizes, run):
    queries, keys = (torch.randint(-3, 4, (rows, DIM)).float() for rows in sizes)
    keys[run] = 2 * queries[7]
    check_topk(device, queries, keys, 4, tolerance=0)


@pytest.mark.parametrize("side", [0, 1])
def test_values_that_are_not_finite_give_valid_indices(device, sizes, side):
    inputs = [torch.randn(rows, DIM, device=device) for rows in sizes]
    inputs[side][3, 1], inputs[side][9, 0] = torch.nan, torch.inf
    index = ops.topk_similarity(*inputs, 6)[1].sort().values
    assert 0 <= index.min() <= index.max() < sizes[1]
    assert (index.diff() > 0).all()


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["random", "clusters", "duplicated"])
def test_top_10_at_full_size(kind):
    torch.manual_seed(0)
    rows = torch.randn(200_000, 100, device="cuda")
    original = torch.arange(len(rows), device="cuda")
    if kind == "clusters":  # of every size, from a quarter of the rows down
        rows = rows[(2000 * torch.rand(len(rows)) ** 6).long()] + 0.045 * rows
    elif kind == "duplicated":
        original = torch.randint_like(original, 2000)
    queries, keys = F.normalize(rows)[original].chunk(2)
    scores, index = ops.topk_similarity(queries, keys, 10)
    for part in torch.arange(len(queries), device="cuda").split(2000):
        exact = queries[part].double() @ keys.double().T
        best = exact.topk(10).values
        assert (exact.gather(1, index[part]) - best).abs().max() < 2e-6
        assert (scores[part] - best).abs().max() < 2e-6
    assert ((scores.diff() < 0) | (scores.diff() == 0) & (index.diff() > 0)).all()
    if kind == "duplicated":  # Each query has over ten copies among the keys.
        of_queries, of_keys = original.chunk(2)
        grouped, order = of_keys.sort(stable=True)
        first = torch.searchsorted(grouped, of_queries)
        assert torch.equal(index, order[first[:, None] + torch.arange(10, device="cuda")])
