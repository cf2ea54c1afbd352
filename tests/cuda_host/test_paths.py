"""Inputs sized to reach each path of the CUDA kernels. tests/ops checks what the ops mean."""

import pytest
import torch
from cuda_host.cases import check_attention, check_contrastive, check_search, check_transe

from kgalign import ops

FEW, MANY = 9, 130  # queries: against the keys as they lie, and against packed keys


def integers(rows, dim):
    return torch.randint(-3, 4, (rows, dim)).float()


@pytest.mark.parametrize("metric", ["dot", "l2"])
@pytest.mark.parametrize(
    ("queries", "keys", "k"),
    [
        pytest.param(3, 17001, 7, id="few queries, split rows"),
        pytest.param(2, 4200, 4100, id="a sort that leaves shared memory"),
        pytest.param(MANY, 1700, 10, id="a running bound, many splits"),
        pytest.param(MANY, 700, 40, id="rows of a strip"),
        pytest.param(MANY, 300, 300, id="every key"),
    ],
)
def test_search_orders_ties_exactly(device, queries, keys, k, metric):
    check_search(device, integers(queries, 5), integers(keys, 5), k, metric, tolerance=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("queries", [FEW, 70, MANY])
def test_search_over_several_stages_of_depth(device, queries, dtype):
    keys = torch.randn(260, 133) * torch.logspace(-3, 2, 260)[:, None]
    check_search(device, torch.randn(queries, 133).to(dtype), keys.to(dtype), 5, tolerance=1e-6)


@pytest.mark.parametrize("keys", [torch.ones(2000, 1), torch.arange(2000.0)[:, None]])
def test_keys_that_keep_passing_the_threshold(device, keys):
    check_search(device, integers(MANY, 1), keys, 3, tolerance=0)


def test_best_keys_that_all_fall_to_a_few_threads(device):
    keys = -(torch.arange(4096.0)[:, None] % 256)
    check_search(device, torch.ones(FEW, 1), keys, 20, tolerance=0)


def test_a_sweep_that_cuts_its_lists(device):
    check_search(device, integers(MANY, 8).half(), integers(21_000, 8).half(), 17, tolerance=0)


@pytest.mark.parametrize("dim", [12, 37])
def test_distances_inside_tight_clusters_keep_their_digits(device, dim):
    centres = 100 * torch.randn(8, dim)
    points = centres[torch.randint(8, (MANY + 1500,))] + 1e-3 * torch.randn(MANY + 1500, dim)
    check_search(device, points[:MANY], points[MANY // 2 :], 6, "l2")


@pytest.mark.parametrize("queries", [FEW, MANY])
@pytest.mark.parametrize("metric", ["dot", "l2"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_values_that_are_not_finite_give_valid_indices(device, queries, metric, value):
    queries, keys = torch.randn(queries, 4, device=device), torch.randn(300, 4, device=device)
    queries[1, 0] = keys[::3, 1] = value
    index = ops.topk_similarity(queries, keys, 12, metric)[1].sort().values
    assert index.min() >= 0
    assert index.max() < 300
    assert (index.diff() > 0).all()


def test_masked_keys_fill_the_list_in_order(device):
    bias = torch.full((300,), -torch.inf, device=device)
    bias[200] = 0
    queries, keys = torch.randn(MANY, 4, device=device), torch.randn(300, 4, device=device)
    index = ops.topk_similarity(queries, keys, 3, key_bias=bias)[1]
    assert index.tolist() == [[200, 0, 1]] * MANY


@pytest.mark.parametrize(
    ("name", "batch", "dim", "precision"),
    [
        pytest.param("info_nce", 300, 17, "float32", id="splits of the negatives"),
        pytest.param("info_nce", 128, 170, "bfloat16", id="two narrow tiles of gradient"),
        pytest.param("multi_similarity", 70, 150, "float32", id="a wide tile of gradient"),
        pytest.param("multi_similarity", 1290, 8, "bfloat16", id="two strips"),
    ],
)
def test_contrastive_tilings(device, name, batch, dim, precision):
    check_contrastive(device, name, batch, dim, precision)


def test_tiny_weights_of_negatives_do_not_underflow(device):
    check_contrastive(device, "info_nce", 40, 64, noise=0.3, temperature=0.04)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["info_nce", "multi_similarity"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_contrastive_at_full_size(name, precision):
    torch.manual_seed(0)
    check_contrastive("cuda", name, 2700, 300, precision, noise=4.0)


@pytest.mark.gpu
@pytest.mark.parametrize("metric", ["dot", "l2"])
@pytest.mark.parametrize(
    ("queries", "keys", "dim", "k"),
    [(300, 9000, 100, 10), (300, 5000, 1024, 200), (130, 270_000, 8, 50)],
)
def test_search_at_full_size(metric, queries, keys, dim, k):
    torch.manual_seed(0)
    check_search("cuda", torch.randn(queries, dim), torch.randn(keys, dim), k, metric)


@pytest.mark.parametrize(("dim", "heads", "hubs"), [(132, 2, 1), (5, 3, 10)])
def test_attention_with_hubs_parts_and_pairs_of_heads(device, dim, heads, hubs):
    check_attention(device, 300, dim, heads, hubs)


@pytest.mark.parametrize(("batch", "dim", "count"), [(4500, 5, 1), (7, 150, 19), (5, 600, 4)])
def test_transe_with_looping_blocks_and_groups_of_negatives(device, batch, dim, count):
    check_transe(device, batch, dim, count)
