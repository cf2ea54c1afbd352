import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from op_checks import HALVES, LAYOUTS, assert_close, examples

from kgalign import ops
from kgalign.ops.search import METRICS


def all_scores(queries, keys, metric, bias=None):
    """Every score in float64, and what float32 rounding may add to each."""
    queries, keys = queries.double(), keys.double()
    if metric == "l2":
        scores = -torch.cdist(queries, keys, compute_mode="donot_use_mm_for_euclid_dist")
        return scores, -2e-6 * scores
    if metric != "dot":
        queries, keys = F.normalize(queries), F.normalize(keys)
    scores, size = queries @ keys.T, queries.norm(dim=1, keepdim=True) * keys.norm(dim=1)
    if metric == "csls":
        rows, columns = (scores.topk(min(10, scores.shape[d]), d)[0].mean(d, True) for d in (1, 0))
        scores, size = 2 * scores - rows - columns, 4 * size
    if bias is not None:
        scores, size = scores + bias, size + bias.abs()
    return scores, 2e-6 * size


def check(backend, queries, keys, k, metric, bias=None, layout=torch.clone):
    truth, error = all_scores(queries, keys, metric, bias)
    inputs = layout(backend.put(queries)), layout(backend.put(keys))
    options = {"metric": metric, "key_bias": None if bias is None else backend.put(bias)}
    scores, index = (t.cpu() for t in ops.topk_similarity(*inputs, k, **options))
    assert scores.shape == index.shape == (len(queries), k)
    assert (scores.diff() <= 0).all() and (index.sort().values.diff() > 0).all()
    assert ((scores - truth.gather(1, index)).abs() <= error.gather(1, index)).all()
    left_out = (truth - error).scatter(1, index, -torch.inf)
    assert (left_out <= (truth + error).gather(1, index[:, -1:])).all()

    targets = torch.randint(len(keys), (len(queries), 1))
    targets[::2] = index[::2, -1:]
    ranks = ops.rank_of(*inputs, backend.put(targets[:, 0]), **options).cpu()
    low, high = truth - error, truth + error
    assert (ranks > (low > high.gather(1, targets)).sum(1)).all()
    assert (ranks <= (high >= low.gather(1, targets)).sum(1)).all()


@examples(16)
@given(
    queries=st.integers(1, 130),
    keys=st.integers(1, 500),
    dim=st.integers(1, 70),
    share=st.floats(0, 1),
    metric=st.sampled_from(METRICS),
    biased=st.booleans(),
    layout=st.sampled_from(LAYOUTS),
)
def test_matches_float64(backend, queries, keys, dim, share, metric, biased, layout):
    torch.manual_seed(keys)
    queries, keys = backend.size((queries, keys), (queries // 4 + 1, keys // 2 + 1))
    bias = torch.randn(keys) if biased and metric != "l2" else None
    k = max(1, round(share**4 * keys))
    check(backend, torch.randn(queries, dim), torch.randn(keys, dim), k, metric, bias, layout)


def clusters(count, spread):
    def make(rows, dim):
        centres = torch.randn(count, dim, generator=torch.Generator().manual_seed(0))
        return centres[torch.randint(count, (rows,))] + spread * torch.randn(rows, dim)

    return make


# Shapes of data that could fool a quantised filter.
DATA = {
    "gaussian": torch.randn,
    "one cluster": clusters(1, 0.03),
    "three clusters": clusters(3, 0.01),
    "far from the origin": lambda *shape: torch.randn(shape) + 100,
    "lengths over six decades": lambda n, d: torch.randn(n, d) * 10 ** (6 * torch.rand(n, 1) - 3),
    "one loud column": lambda n, d: torch.randn(n, d) * torch.tensor([300] + [1] * (d - 1)),
    "sparse": lambda *shape: torch.randn(shape) * (torch.rand(shape) < 0.04),
    "sorted": lambda n, d: torch.randn(n, d) / 20 + torch.linspace(0, 9, n)[:, None],
    "tiny": lambda *shape: torch.randn(shape) * 1e-12,
    "huge": lambda *shape: torch.randn(shape) * 1e14,
}


@pytest.mark.parametrize("metric", ["dot", "l2"])
@pytest.mark.parametrize("data", DATA)
def test_exact_on_awkward_data(kernels, data, metric):
    queries, keys = kernels.size((110, 3001), (9, 300))
    check(kernels, DATA[data](queries, 37), DATA[data](keys, 37), 7, metric)


def in_few_columns(rows, dim):
    return torch.randn(rows, dim) * torch.where(torch.arange(dim) // 8 == 1, 5, 1)


# AVX2 sums bytes' products in 16 bits, and guesses thresholds that it checks later.
BYTE_DATA = {
    **DATA,
    "signs": lambda *shape: torch.randn(shape).sign(),
    "equal neighbours": lambda n, d: (torch.randn(n, d) ** 3).repeat_interleave(2, 1)[:, :d],
    "in few columns": in_few_columns,
    "mostly zero rows": lambda n, d: torch.randn(n, d) * (torch.rand(n, 1) < 0.3),
    "nearly underflowing": lambda *shape: torch.randn(shape) * 1e-17,
}


@pytest.mark.parametrize("data", BYTE_DATA)
@examples(4)
@given(dim=st.integers(48, 210), k=st.integers(1, 4), metric=st.sampled_from(["dot", "l2"]))
def test_exact_through_the_coarsest_filter(instruction_set, data, dim, k, metric):
    """The queries are keys too, whose products with themselves are the largest possible."""
    torch.manual_seed(dim)
    keys = BYTE_DATA[data](3001, dim)
    check(instruction_set, keys[keys.norm(dim=1).topk(101).indices], keys, k, metric)


def test_exact_when_every_rounding_goes_one_way(instruction_set):
    """A 127 makes each row's step 1, and each row has its opposite, so that the means are 0."""
    query = torch.tensor([20.0] * 256 + [127, 0, 0, 0])
    decoy = torch.tensor([19.51] * 256 + [0, 0, 127, 0])
    best = torch.tensor([20.49] * 10 + [19.49] * 246 + [0, 0, 127, 0])
    unrelated = decoy * torch.tensor([1, -1] * 130)
    keys = torch.stack([unrelated, -unrelated]).repeat_interleave(2048, 0)
    keys[[1, 2, 1001, 1002]] = torch.stack([decoy, -decoy, best, -best])
    index = ops.topk_similarity(torch.stack([query, -query]).repeat(50, 1), keys, 1)[1]
    assert index.flatten().tolist() == [1001, 1002] * 50


@pytest.mark.parametrize(
    ("queries", "keys", "dim", "k"),
    [(1, 20_000, 17, 1), (3, 9000, 8, 1000), (100, 9000, 33, 300), (100, 700, 1030, 3)],
)
def test_extreme_shapes(kernels, queries, keys, dim, k):
    queries, keys = kernels.size((queries, keys), (min(queries, 3), keys // 6))
    check(kernels, torch.randn(queries, dim), torch.randn(keys, dim), k, "dot")


@pytest.mark.parametrize("metric", ["dot", "l2", "cosine"])
@pytest.mark.parametrize(("queries", "distinct", "k"), [(2, 40, 9), (101, 40, 250), (101, 1, 5)])
def test_ties_go_by_index_and_count_against_the_target(kernels, metric, queries, distinct, k):
    queries, count = kernels.size((queries, 2500), (min(queries, 5), 400))
    originals, copy_of = torch.randn(distinct, 23), torch.randint(distinct, (count,))
    vectors = torch.randn(queries, 23)
    vectors[0] = originals[0]  # a zero distance
    truth = all_scores(vectors, originals, metric)[0][:, copy_of]
    inputs, targets = (kernels.put(vectors), kernels.put(originals[copy_of])), torch.arange(queries)
    scores, index = ops.topk_similarity(*inputs, k, metric)
    assert torch.equal(index.cpu(), truth.argsort(descending=True, stable=True)[:, :k])
    assert metric != "l2" or scores[0, 0] == 0
    ranks = ops.rank_of(*inputs, kernels.put(targets), metric)
    assert torch.equal(ranks.cpu(), (truth >= truth.gather(1, targets[:, None])).sum(1))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("metric", ["dot", "l2"])
def test_half_precision_is_exact_too(backend, dtype, metric):
    check(backend, torch.randn(20, 40).to(dtype), torch.randn(200, 40).to(dtype), 5, metric)


def test_empty(backend):
    none, some = backend.put(torch.ones(0, 4)), backend.put(torch.ones(3, 4))
    for metric in METRICS:
        assert ops.topk_similarity(none, some, 2, metric)[1].shape == (0, 2)
        assert ops.topk_similarity(some, none, 0, metric)[1].shape == (3, 0)
        assert ops.rank_of(none, some, none[:, 0].long(), metric).shape == (0,)


@pytest.mark.parametrize("target", [-1, 3, 2**33])
def test_a_bad_target_is_never_followed(backend, target):
    keys, targets = backend.put(torch.eye(3)), backend.put(torch.tensor([0, target, 2]))
    if backend.is_cuda:
        assert ops.rank_of(keys, keys, targets).tolist() == [1, -1, 1]
    else:
        with pytest.raises(IndexError, match=f"target index {target} is out of range"):
            ops.rank_of(keys, keys, targets)


@pytest.mark.parametrize(
    ("queries", "count", "dim"), [(1, 900, 16), (120, 900, 16), (120, 2500, 70)]
)
@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_values_that_are_not_finite(kernels, queries, count, dim, side, value):
    inputs = [torch.randn(kernels.size(queries, 2), dim), torch.randn(kernels.size(count, 90), dim)]
    inputs[side][-1, 3] = value
    if kernels.is_cuda:
        index = ops.topk_similarity(*map(kernels.put, inputs), 4)[1]
        assert 0 <= index.min() <= index.max() < len(inputs[1])
        return
    with pytest.raises(ValueError, match="NaN, infinity"):
        ops.topk_similarity(*inputs, 4)
    with pytest.raises(ValueError, match="NaN, infinity"):
        ops.rank_of(*inputs, torch.zeros(queries, dtype=torch.int64))


def test_bad_arguments():
    keys = torch.eye(3)
    with pytest.raises(ValueError, match=r"number of keys \(3\), not 4"):
        ops.topk_similarity(keys, keys, 4)
    with pytest.raises(ValueError, match="metric must be one of"):
        ops.topk_similarity(keys, keys, 1, "manhattan")
    with pytest.raises(ValueError, match=r"keys must have shape \[n, 3\]"):
        ops.topk_similarity(keys, torch.eye(2), 1)
    with pytest.raises(TypeError, match=r"not torch\.float64"):
        ops.topk_similarity(keys.double(), keys, 1)


@pytest.mark.parametrize("metric", ["cosine", "csls"])
def test_a_cosine_does_not_depend_on_the_lengths(backend, metric):
    queries, keys = (backend.put(torch.randn(rows, 7)) for rows in (20, 50))
    scores, index = ops.topk_similarity(queries, keys, 3, metric)
    queries, keys = (
        own * 2.0 ** torch.randint(-110, 120, (len(own), 1), device=own.device)
        for own in (queries, keys)
    )
    scaled = ops.topk_similarity(queries, keys, 3, metric)
    assert torch.equal(scaled[1], index)
    assert_close(scaled[0], scores)
    assert ops.rank_of(queries, keys, index[:, 2], metric).tolist() == [3] * 20
