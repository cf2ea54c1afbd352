"""Comparisons that the ops' tests share."""

import torch
from hypothesis import HealthCheck, settings

HALVES = [torch.bfloat16, torch.float16]


def examples(count):
    quiet = list(HealthCheck)
    return settings(
        max_examples=count, derandomize=True, deadline=None, suppress_health_check=quiet
    )


def assert_close(actual, expected, tolerance=2e-5, floor=0.0):
    """Every element is within `tolerance` of the largest expected one. NaN never passes."""
    actual, expected = actual.detach().cpu().double(), expected.detach().cpu().double()
    assert actual.shape == expected.shape
    if expected.numel():
        assert (actual - expected).abs().max() <= tolerance * max(expected.abs().max(), floor)


def exact(*tensors):
    return [tensor.detach().cpu().double().requires_grad_() for tensor in tensors]


def assert_same_gradients(output, inputs, expected, exact_inputs, tolerance=2e-5, floor=0.0):
    """Compares two outputs, and their gradients under one random upstream gradient."""
    assert_close(output, expected, tolerance, floor)
    upstream = (torch.rand(expected.shape) + 0.5).mul(torch.randn(expected.shape).sign())
    upstream = upstream.to(output.dtype)
    actual = torch.autograd.grad(output, inputs, upstream.to(output.device))
    wanted = torch.autograd.grad(expected, exact_inputs, upstream.double())
    for got, want, source in zip(actual, wanted, inputs, strict=True):
        assert got.dtype == source.dtype
        assert_close(got, want, tolerance, floor)


def strided(tensor):
    """The same values, with a gap after each element."""
    return torch.stack([tensor, torch.full_like(tensor, 77)], -1)[..., 0]


def misaligned(tensor):
    """The same values, contiguous but one element into their storage."""
    return torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view(tensor.shape)


LAYOUTS = [torch.clone, strided, misaligned]
