"""Contrastive losses that never hold the batch x batch matrix."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from . import checks, native
from .higher_order import reference_gradients
from .lengths import unit

_MAX_EXPONENT = 70  # sums of such exponentials stay inside float32
_REFERENCE_SCORES = 1 << 27  # past this, the references work in blocks and recompute them


def info_nce(
    a: Tensor, b: Tensor, temperature: float | Tensor = 0.1, *, precision: str = "float32"
) -> Tensor:
    """The mean cross-entropy of finding ``b[i]`` for ``a[i]``, on cosines over ``temperature``.

    ``precision="bfloat16"`` lets the matrix products round their operands, which is faster on
    hardware that has such products. An empty batch gives 0. A tensor as the temperature gets its
    gradient, at the speed of the reference.

    >>> info_nce(torch.eye(2), torch.eye(2), temperature=1.0)
    tensor(0.3133)
    """
    _check(a, b, precision)
    if isinstance(temperature, Tensor):
        temperature = temperature.reshape(())
        if temperature.requires_grad and torch.is_grad_enabled():
            # Checking it would wait for the device.
            return _in_float32("info_nce", a, b, [temperature.where(temperature > 0, torch.nan)])
    if not temperature > 0:
        raise ValueError(f"temperature must be positive, not {temperature}")
    return _loss("info_nce", a, b, precision, [checks.constant("temperature", temperature)])


def multi_similarity(
    a: Tensor,
    b: Tensor,
    alpha: float = 5.0,
    beta: float = 40.0,
    base: float = 0.5,
    *,
    precision: str = "float32",
) -> Tensor:
    """Multi-Similarity loss (Wang et al., 2019), without mining, on the cosines of all 2B rows.

    ``a[i]`` and ``b[i]`` are each other's positive, and all other rows their negatives. The loss
    is the mean over rows of ``log(1 + exp(-alpha (s_positive - base))) / alpha
    + log(1 + sum exp(beta (s_negative - base))) / beta``. ``precision`` is as in ``info_nce``.

    >>> multi_similarity(torch.eye(2), torch.eye(2))
    tensor(0.0158)
    """
    _check(a, b, precision)
    if not (alpha > 0 and beta > 0):
        raise ValueError(f"alpha and beta must be positive, not {alpha} and {beta}")
    if not beta * (1 - base) <= _MAX_EXPONENT:
        raise ValueError(f"beta * (1 - base) can be up to {_MAX_EXPONENT}, not {beta * (1 - base)}")
    options = [
        checks.constant(*each) for each in (("alpha", alpha), ("beta", beta), ("base", base))
    ]
    return _loss("multi_similarity", a, b, precision, options)


def info_nce_reference(a: Tensor, b: Tensor, temperature: float | Tensor = 0.1) -> Tensor:
    def total(anchors: Tensor, rows: Tensor, others: Tensor) -> Tensor:
        return F.cross_entropy(anchors / temperature @ others.T, rows, reduction="sum")

    return _mean_over_anchors(total, unit(a), unit(b))


def multi_similarity_reference(
    a: Tensor, b: Tensor, alpha: float = 5.0, beta: float = 40.0, base: float = 0.5
) -> Tensor:
    def total(anchors: Tensor, rows: Tensor, others: Tensor) -> Tensor:
        partners = (rows + len(a)) % len(others)
        positive = (anchors * others[partners]).sum(1)
        logits = torch.addmm(anchors.new_full((), -beta * base), anchors, others.T, alpha=beta)
        logits.scatter_(1, torch.stack([rows, partners], 1), -torch.inf)
        pull = F.softplus(alpha * (base - positive)) / alpha
        return (pull + logits.exp_().sum(1).log1p() / beta).sum()

    both = unit(torch.cat([a, b]))
    return _mean_over_anchors(total, both, both)


def _mean_over_anchors(total: Callable[..., Tensor], anchors: Tensor, others: Tensor) -> Tensor:
    count = max(1, len(anchors))
    rows = torch.arange(len(anchors), device=anchors.device)
    size = max(1, _REFERENCE_SCORES // count)
    if size >= count:
        return total(anchors, rows, others) / count
    blocks = zip(anchors.split(size), rows.split(size), strict=True)
    totals = [checkpoint(total, *block, others, use_reentrant=False) for block in blocks]
    return torch.stack(totals).sum() / count


def _check(a: Tensor, b: Tensor, precision: str) -> None:
    checks.table("a", a)
    checks.tensor("b", b, a.shape, beside=a)
    checks.choice("precision", precision, ("float32", "bfloat16"))


def _loss(kernel: str, a: Tensor, b: Tensor, precision: str, options: list[float]) -> Tensor:
    if native.serves(a):
        gradient = torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)
        rounded = precision == "bfloat16"
        return _Loss.apply(*native.readable(a, b), kernel, options, rounded, gradient)
    return _in_float32(kernel, a, b, options)


def _in_float32(kernel: str, a: Tensor, b: Tensor, options: list[Any]) -> Tensor:
    reference = info_nce_reference if kernel == "info_nce" else multi_similarity_reference
    with torch.autocast(a.device.type, enabled=False):
        return reference(a.float(), b.float(), *options)


_OPTIONS = {"info_nce": ("temperature",), "multi_similarity": ("alpha", "beta", "base")}


@native.define(
    "contrastive(Tensor a, Tensor b, str kernel, float[] options, bool bfloat16, bool gradient)"
    " -> (Tensor, Tensor)",
    lambda a, *rest: (
        a.new_empty((), dtype=torch.float32),
        a.new_empty((2 * rest[-1], *a.shape), dtype=torch.float32),
    ),
)
def _loss_and_gradient(
    a: Tensor, b: Tensor, kernel: str, options: list[float], bfloat16: bool, gradient: bool
) -> tuple[Tensor, Tensor]:
    loss = a.new_empty((), dtype=torch.float32)
    gradients = native.empty((2 * gradient, *a.shape), loss)
    if not len(a):
        return loss.zero_(), gradients
    native.call(
        kernel,
        a,
        batch=a.shape[0],
        dim=a.shape[1],
        a=a,
        b=b,
        bfloat16=bfloat16,
        loss=loss,
        gradient=gradients if gradient else None,
        **dict(zip(_OPTIONS[kernel], options, strict=True)),
    )
    return loss, gradients


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        loss, gradients = _loss_and_gradient(*arguments)
        a, b, ctx.kernel, ctx.options = arguments[:4]
        ctx.save_for_backward(gradients, a, b)
        return loss

    @staticmethod
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor | None, ...]:
        gradients, *inputs = ctx.saved_tensors
        if torch.is_grad_enabled():
            scaled = reference_gradients(
                lambda a, b: [_in_float32(ctx.kernel, a, b, ctx.options)], inputs, [grad_loss]
            )
        else:
            scaled = gradients * grad_loss
        return scaled[0], scaled[1], None, None, None, None
