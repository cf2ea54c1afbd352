import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from op_checks import HALVES, LAYOUTS, assert_close, assert_same_gradients, exact, examples

from kgalign import ops
from kgalign.ops import contrastive


def info_nce(a, b, temperature=0.1):
    return -(F.normalize(a) @ F.normalize(b).T / temperature).log_softmax(1).diag().mean()


def multi_similarity(a, b, alpha=5.0, beta=40.0, base=0.5):
    both = F.normalize(torch.cat([a, b]))
    cosines, own = both @ both.T - base, torch.eye(len(both), dtype=torch.bool)
    partner = own.roll(len(a), 1)
    pull = (-alpha * cosines[partner]).exp().log1p() / alpha
    return (pull + ((beta * cosines).exp() * ~(own | partner)).sum(1).log1p() / beta).mean()


LOSSES = {"info_nce": info_nce, "multi_similarity": multi_similarity}
each_loss = pytest.mark.parametrize("name", LOSSES)


def pairs(batch, dim):
    """Related rows, with some negatives as near as the positives."""
    centres = torch.randn(batch // 3 + 1, dim)[torch.arange(batch) // 3]
    return list((centres + 0.7 * torch.randn(2, batch, dim)) * (0.5 + torch.rand(2, batch, 1)))


def check(backend, name, batches, *options, layout=torch.clone, tolerance=3e-5, **precision):
    inputs = [layout(backend.put(batch, True)) for batch in batches]
    loss, truth = getattr(ops, name)(*inputs, *options, **precision), exact(*inputs)
    with torch.no_grad():
        assert_close(getattr(ops, name)(*inputs, *options, **precision), loss, floor=1e-3)
    assert_same_gradients(loss, inputs, LOSSES[name](*truth, *options), truth, tolerance, 1e-3)


@each_loss
@examples(8)
@given(batch=st.integers(1, 110), dim=st.integers(2, 90), layout=st.sampled_from(LAYOUTS))
def test_matches_float64(backend, name, batch, dim, layout):
    torch.manual_seed(batch)
    check(backend, name, pairs(backend.size(batch, batch // 3 + 1), dim), layout=layout)


@each_loss
@pytest.mark.parametrize(("batch", "dim"), [(433, 20), (96, 48), (20, 610)])
def test_several_blocks(backend, name, batch, dim):
    check(backend, name, pairs(backend.size(batch, min(batch, 150)), dim))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("info_nce", [0.004]),
        ("info_nce", [400.0]),
        ("multi_similarity", [0.1, 2.0, -0.5]),
        ("multi_similarity", [60.0, 138.0, 0.5]),
    ],
)
def test_extreme_settings(backend, name, options):
    check(backend, name, pairs(30, 12), *options, tolerance=2e-4)


@each_loss
def test_repeated_and_zero_rows(backend, name):
    a, b = pairs(12, 9)
    a[1], b[2], b[3] = a[0], a[0], a[3]
    check(backend, name, [a, b])
    a[5] = 0
    check(backend, name, [a, b])


@each_loss
@pytest.mark.parametrize("batch", [7, 133])
def test_bfloat16_products(backend, name, batch):
    check(backend, name, pairs(batch, 51), tolerance=3e-2, precision="bfloat16")


def check_16_bits(kernels, name, batches, *options, looser=1):
    """Fixed point is held to a tenth of bfloat16's error."""
    check(kernels, name, batches, *options, tolerance=3e-3 * looser, precision="bfloat16")


@each_loss
@examples(8)
@given(batch=st.integers(1, 450), dim=st.integers(8, 90), zero_row=st.booleans())
def test_16_bits_at_any_size(fixed_point, name, batch, dim, zero_row):
    torch.manual_seed(batch)
    a, b = pairs(batch, dim)
    a[batch // 2] *= not zero_row
    check_16_bits(fixed_point, name, [a, b])


@each_loss
@pytest.mark.parametrize("sign", [1, -1])
def test_16_bit_sums_do_not_overflow(fixed_point, name, sign):
    """Every row lies near one axis and every weight is alike, which makes the largest sums."""
    a, b = 0.1 * torch.randn(2, 400, 3) + torch.tensor([sign, 0, 0])
    check_16_bits(fixed_point, name, [a, b], looser=5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("info_nce", [0.01]),
        ("info_nce", [400.0]),
        ("multi_similarity", [0.1, 2.0, -0.5]),
        ("multi_similarity", [60.0, 138.0, 0.5]),
    ],
)
def test_16_bits_at_extreme_settings(fixed_point, name, options):
    check_16_bits(fixed_point, name, pairs(230, 12), *options, looser=5)


@pytest.mark.parametrize("heavy", ["few", "too many", "none"])
def test_light_pairs_are_left_out_only_when_they_do_not_matter(fixed_point, heavy):
    a, b = pairs(300, 200)
    if heavy == "too many":
        a, b = a + 1, b + 1
    if heavy == "none":  # and with no pull, the light pairs are the whole gradient
        a = b = F.normalize(torch.randn(300, 600) + 0.35)
    inputs, truth = [side.clone().requires_grad_() for side in (a, b)], exact(a, b)
    got = torch.autograd.grad(ops.multi_similarity(*inputs, precision="bfloat16"), inputs)
    wanted = torch.autograd.grad(multi_similarity(*truth), truth)
    assert_close(torch.cat(got), torch.cat(wanted), 3e-3)


@each_loss
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_16_bits_pass_a_nan_on(fixed_point, name, value):
    a, b = pairs(40, 9)
    b[2, 1] = value
    loss = getattr(ops, name)(a.requires_grad_(), b, precision="bfloat16")
    assert loss.isnan() and torch.autograd.grad(loss, a)[0].isnan().all()


@each_loss
@pytest.mark.parametrize("shared", [0, 1], ids=["few heavy pairs", "many"])
def test_16_bits_give_the_same_bytes_on_any_threads(fixed_point, name, shared, monkeypatch):
    inputs, runs = [(side + shared).requires_grad_() for side in pairs(500, 150)], []
    for threads in (1, 7):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        loss = getattr(ops, name)(*inputs, precision="bfloat16")
        runs.append([loss, *torch.autograd.grad(loss, inputs)])
    assert all(map(torch.equal, *runs))


@each_loss
@pytest.mark.parametrize("dtype", HALVES)
def test_half_precision(backend, name, dtype):
    check(backend, name, [batch.to(dtype) for batch in pairs(20, 24)], tolerance=1e-2)


@each_loss
def test_the_reference_in_blocks(name, monkeypatch):
    monkeypatch.setattr(contrastive, "_REFERENCE_SCORES", 200)
    truth = exact(*pairs(25, 6))
    blocked = getattr(contrastive, f"{name}_reference")(*truth)
    assert_same_gradients(blocked, truth, LOSSES[name](*truth), truth)


@each_loss
def test_empty_batch_and_nan(backend, name):
    none = backend.put(torch.ones(0, 4), True)
    loss = getattr(ops, name)(none, none)
    loss.backward()
    assert loss == 0 and none.grad.shape == (0, 4)
    a, b = pairs(5, 4)
    b[2, 1] = torch.nan
    assert getattr(ops, name)(backend.put(a), backend.put(b)).isnan()


def test_bad_arguments():
    a = torch.ones(2, 3)
    with pytest.raises(ValueError, match=r"b must have shape \[2, 3\]"):
        ops.info_nce(a, a[:1])
    with pytest.raises(ValueError, match="temperature must be positive"):
        ops.info_nce(a, a, 0)
    with pytest.raises(ValueError, match="can be up to 70"):
        ops.multi_similarity(a, a, beta=200)
