import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from op_checks import HALVES, LAYOUTS, assert_close, assert_same_gradients, exact, examples
from scipy import stats

from kgalign import ops
from kgalign.ops import native
from kgalign.ops.gaussian import gaussian_sample_kl_reference


def noise(shape, device, seed=1):
    torch.manual_seed(seed)
    zeros = torch.zeros(shape, device=device)
    return ops.gaussian_sample_kl(zeros, zeros)[0].cpu()


def check(backend, rows, dim, dtype=torch.float32, layout=torch.clone, tolerance=2e-5):
    epsilon = noise((rows, dim), backend.device)
    inputs = [layout(backend.put(t.to(dtype), True)) for t in torch.randn(2, rows, dim)]
    torch.manual_seed(1)
    z, kl = ops.gaussian_sample_kl(*inputs)
    assert (z.dtype, kl.dtype) == (dtype, torch.float32)
    truth = exact(*inputs)
    want_z, want_kl = gaussian_sample_kl_reference(*truth, epsilon.double())
    both, wanted = torch.cat([z, kl[:, None]], 1), torch.cat([want_z, want_kl[:, None]], 1)
    assert_close(z, want_z, tolerance)
    assert_same_gradients(both, inputs, wanted, truth, tolerance)


@examples(12)
@given(rows=st.integers(0, 70), dim=st.integers(1, 140), layout=st.sampled_from(LAYOUTS))
def test_matches_float64(kernels, rows, dim, layout):
    check(kernels, rows, dim, layout=layout)


@pytest.mark.parametrize("shape", [(0, 5), (301, 100), (3, 2501)])
def test_empty_long_and_wide(backend, shape):
    check(backend, *shape)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("dim", [19, 64])
def test_half_precision(backend, dtype, dim):
    check(backend, 9, dim, dtype, tolerance=1e-2)


def test_noise_is_standard_normal_and_independent(kernels):
    sample = noise((kernels.size(4000, 600), 101), kernels.device).double()
    flat, limit = sample.flatten(), 4.5 / sample.numel() ** 0.5
    assert stats.kstest(flat, "norm").pvalue > 1e-3
    assert stats.kurtosistest(flat).pvalue > 1e-3
    other = noise(sample.shape, kernels.device, seed=2).double().flatten()
    for partner in [other, *(flat.roll(lag) for lag in (1, 2, 3, 4, 16, 64, 101))]:
        assert abs((flat * partner).mean()) < limit
        assert abs(((flat**2 - 1) * (partner**2 - 1)).mean()) < 2 * limit


def test_noise_is_philox_on_every_backend(kernels):
    # Philox4x32-10's published answer for a zero key and counter, through Box-Muller.
    words = torch.tensor([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]) >> 8
    radius = (-2 * ((words[::2] + 1) / 2**24).log()).sqrt()
    angle = (words[1::2] / 2**23 - 1) * torch.pi
    zeros, seed = torch.zeros(50, 37), torch.zeros(1, dtype=torch.int64)
    draw = torch.ops.kgalign.gaussian_forward
    sample = draw(*(kernels.put(t) for t in (zeros, zeros, seed)))[0]
    assert_close(sample[0, :4], (torch.stack([angle.sin(), angle.cos()]) * radius).T.flatten())
    with native.use_kernels(native.cpu.instruction_sets["baseline"]):
        assert_close(sample, draw(zeros, zeros, seed)[0])


def test_nan_and_overflow_show(kernels):
    logvar = torch.tensor([[torch.nan], [200.0], [-200.0]])
    z, kl = ops.gaussian_sample_kl(kernels.put(torch.ones(3, 1)), kernels.put(logvar))
    assert kl[0].isnan() and kl[1].isinf() and (z[2], kl[2]) == (1, 100)


def test_bad_arguments():
    with pytest.raises(TypeError, match=r"mu must have dtype .* not torch\.int64"):
        ops.gaussian_sample_kl(torch.ones(2, 2, dtype=torch.int64), torch.ones(2, 2))
    with pytest.raises(ValueError, match=r"logvar must have shape \[2, 2\], not \[2, 3\]"):
        ops.gaussian_sample_kl(torch.ones(2, 2), torch.ones(2, 3))
    with pytest.raises(TypeError, match=r"must be a torch\.Tensor, not list"):
        ops.gaussian_sample_kl([1.0], [1.0])
