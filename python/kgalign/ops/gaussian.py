"""The reparameterised Gaussian sample and its KL divergence, in one pass."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from . import checks, native
from .higher_order import reference_gradients


def gaussian_sample_kl(mu: Tensor, logvar: Tensor) -> tuple[Tensor, Tensor]:
    """Draw ``z = mu + exp(logvar / 2) * noise``, and give each row's KL from N(0, I).

    ``mu`` and ``logvar`` are [n, d]. ``z`` has the dtype of ``mu``; ``kl`` is float32 [n]. The
    noise follows ``torch.manual_seed``, and the backward pass draws it again and stores none.

    >>> z, kl = gaussian_sample_kl(torch.ones(2, 4), torch.zeros(2, 4))
    >>> kl
    tensor([2., 2.])
    """
    checks.table("mu", mu)
    checks.tensor("logvar", logvar, mu.shape, beside=mu)
    if native.serves(mu):
        z, kl = _Sample.apply(*native.readable(mu, logvar), native.draw_seed(mu))
    else:
        z, kl = gaussian_sample_kl_reference(mu.float(), logvar.float())
    return z.to(mu.dtype), kl


def gaussian_sample_kl_reference(
    mu: Tensor, logvar: Tensor, noise: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    sigma = (logvar / 2).exp()
    z = torch.addcmul(mu, sigma, torch.randn_like(mu) if noise is None else noise)
    return z, (mu.square() + sigma.square() - 1 - logvar).sum(1) / 2


@native.define(
    "gaussian_forward(Tensor mu, Tensor logvar, Tensor seed) -> (Tensor, Tensor)",
    lambda mu, *_: (mu.new_empty(mu.shape), mu.new_empty(mu.shape[0], dtype=torch.float32)),
)
def _forward(mu: Tensor, logvar: Tensor, seed: Tensor) -> tuple[Tensor, Tensor]:
    rows, dim = mu.shape
    z, kl = native.empty(mu.shape, mu), native.empty((rows,), mu, torch.float32)
    if rows:
        native.call(
            "gaussian_forward", mu, rows=rows, dim=dim, mu=mu, logvar=logvar, seed=seed, z=z, kl=kl
        )
    return z, kl


@native.define(
    "gaussian_backward(Tensor mu, Tensor logvar, Tensor seed, Tensor grad_z, Tensor grad_kl)"
    " -> (Tensor, Tensor)",
    lambda mu, *_: (mu.new_empty(mu.shape), mu.new_empty(mu.shape)),
)
def _backward(
    mu: Tensor, logvar: Tensor, seed: Tensor, grad_z: Tensor, grad_kl: Tensor
) -> tuple[Tensor, Tensor]:
    rows, dim = mu.shape
    grad_mu, grad_logvar = native.empty(mu.shape, mu), native.empty(mu.shape, mu)
    if rows:
        native.call(
            "gaussian_backward",
            mu,
            rows=rows,
            dim=dim,
            mu=mu,
            logvar=logvar,
            seed=seed,
            grad_z=native.contiguous(grad_z),
            grad_kl=grad_kl.contiguous(),
            grad_mu=grad_mu,
            grad_logvar=grad_logvar,
        )
    return grad_mu, grad_logvar


class _Sample(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, mu: Tensor, logvar: Tensor, seed: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(mu, logvar, seed)
        return _forward(mu, logvar, seed)

    @staticmethod
    def backward(ctx: Any, grad_z: Tensor, grad_kl: Tensor) -> tuple[Tensor | None, ...]:
        mu, logvar, seed = ctx.saved_tensors
        if not torch.is_grad_enabled():
            return *_backward(mu, logvar, seed, grad_z, grad_kl), None
        noise = _forward(zeros := torch.zeros_like(mu, dtype=torch.float32), zeros, seed)[0]
        reference = partial(gaussian_sample_kl_reference, noise=noise)
        return *reference_gradients(reference, [mu, logvar], [grad_z.float(), grad_kl]), None
