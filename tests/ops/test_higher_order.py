"""Second derivatives, learnt settings and torch.func: each is right, or raises."""

import pytest
import torch
from op_checks import assert_close, exact

from kgalign import ops
from kgalign.ops.contrastive import info_nce_reference, multi_similarity_reference
from kgalign.ops.gaussian import gaussian_sample_kl_reference
from kgalign.ops.transe import transe_margin_loss_reference

TRIPLES = torch.tensor([[0, 0, 1], [2, 1, 3], [4, 5, 0], [1, 2, 5]])


def transe(a, b):
    torch.manual_seed(1)
    return ops.transe_margin_loss(a, b, TRIPLES.to(a.device), 2.0, 3)


def gaussian(a, b):
    torch.manual_seed(1)
    z, kl = ops.gaussian_sample_kl(a, b)
    return z.sin().sum() + kl.sum()


def references(backend):
    """Of the same draws."""
    torch.manual_seed(1)
    negatives = ops.sample_negatives(backend.put(TRIPLES), 6, 3).cpu()
    torch.manual_seed(1)
    noise = ops.gaussian_sample_kl(*backend.put(torch.zeros(2, 6, 5)))[0].cpu().double()

    def sampled(a, b):
        z, kl = gaussian_sample_kl_reference(a, b, noise)
        return z.sin().sum() + kl.sum()

    return {
        ops.info_nce: info_nce_reference,
        ops.multi_similarity: multi_similarity_reference,
        gaussian: sampled,
        transe: lambda a, b: transe_margin_loss_reference(a, b, TRIPLES, negatives, 2.0).mean(),
    }


def penalty_gradients(loss, inputs):
    gradients = torch.autograd.grad(loss, inputs, create_graph=True)
    return torch.autograd.grad(loss + sum(each.square().sum() for each in gradients), inputs)


@pytest.mark.parametrize("loss", [ops.info_nce, ops.multi_similarity, gaussian, transe])
@pytest.mark.parametrize("inputs", ["both", "one", "one from the other"])
def test_a_gradient_penalty_gets_its_gradient(kernels, loss, inputs):
    def penalised(function, a, b):
        b = {"both": b, "one": b.detach(), "one from the other": a.roll(1, 0) + b.detach()}[inputs]
        return penalty_gradients(function(a, b), [a, b][: 1 + (inputs == "both")])

    a, b = (kernels.put(torch.randn(6, 5), grad=True) for _ in range(2))
    expected = penalised(references(kernels)[loss], *exact(a, b))
    for got, want in zip(penalised(loss, a, b), expected, strict=True):
        assert_close(got, want, 1e-4)


def test_attention_has_a_first_derivative_in_a_graph_and_refuses_a_second(kernels):
    x, weight, attention = (kernels.put(torch.randn(s), True) for s in [(6, 5), (2, 5), (2, 2, 5)])
    adjacency = ops.Adjacency.from_edges(TRIPLES[:, ::2], 6).to(kernels.device)
    total = ops.graph_attention(x, weight, attention, adjacency).sum()
    (expected,) = torch.autograd.grad(total, x, retain_graph=True)
    (gradient,) = torch.autograd.grad(total, x, create_graph=True)
    assert_close(gradient, expected)
    with pytest.raises(RuntimeError, match="not implemented"):
        (total + gradient.square().sum()).backward()


@pytest.mark.parametrize("shape", [(), (1,)])
def test_a_temperature_is_learnt(backend, shape):
    a, b, log = (backend.put(torch.randn(size), grad=True) for size in [(6, 5), (6, 5), shape])
    loss, wide = ops.info_nce(a, b, log.exp()), exact(a, b, log)
    expected = info_nce_reference(*wide[:2], wide[2].exp())
    pairs = torch.autograd.grad(loss, [a, b, log]), torch.autograd.grad(expected, wide)
    for got, want in [(loss, expected), *zip(*pairs, strict=True)]:
        assert_close(got, want)
    assert ops.info_nce(a, b, -log.exp()).isnan()
    with torch.no_grad():
        assert_close(ops.info_nce(a, b, log.exp()), expected)


def test_no_other_setting_can_be_learnt(backend):
    a, learnt = backend.put(torch.randn(6, 5)), torch.tensor(0.5, requires_grad=True)
    adjacency = ops.Adjacency.from_edges(TRIPLES[:, ::2], 6).to(backend.device)
    for name, call in {
        "margin": lambda **own: ops.transe_margin_loss(a, a, backend.put(TRIPLES), **own),
        "base": lambda **own: ops.multi_similarity(a, a, **own),
        "negative_slope": lambda **own: ops.graph_attention(
            a, a[:1], a[None, :2], adjacency, **own
        ),
    }.items():
        with pytest.raises(TypeError, match=f"{name} can't be learnt"):
            call(**{name: learnt})
        assert call(**{name: learnt.detach()}).isfinite().all()


@pytest.mark.parametrize("loss", [ops.info_nce, ops.multi_similarity, gaussian, transe])
def test_torch_func_is_refused_by_the_kernels_and_works_on_the_references(loss):
    a, b = torch.randn(2, 6, 5)
    with pytest.raises(RuntimeError, match="functorch"):
        torch.func.grad(loss)(a, b)
    with ops.use_reference():
        expected = torch.autograd.functional.jacobian(lambda a: loss(a, b), a)
        assert_close(torch.func.grad(loss)(a, b), expected)
        assert_close(
            torch.func.jvp(lambda a: loss(a, b), (a,), (b,))[1], (expected * b).sum(), 1e-4
        )
        stacked = torch.func.vmap(loss, randomness="same")(torch.stack([a, b]), torch.stack([b, a]))
        assert_close(stacked[0], loss(a, b))
