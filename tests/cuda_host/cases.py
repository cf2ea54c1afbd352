"""Each function runs one op on generated inputs, and compares it with its float64 reference."""

import torch

from kgalign import ops
from kgalign.ops import attention, contrastive, transe


def assert_near(actual, expected, tolerance):
    error = (actual.detach().cpu().double() - expected).norm()
    assert error <= tolerance * expected.norm(), f"{error=}, {expected.norm()=}"


def check_gradients(op, reference, inputs, device, tolerance):
    ours = [tensor.to(device, copy=True).requires_grad_() for tensor in inputs]
    exact = [tensor.double().requires_grad_() for tensor in inputs]
    actual, expected = op(*ours), reference(*exact)
    grad = torch.randn_like(expected).to(actual.dtype)
    actual.backward(grad.to(device))
    expected.backward(grad.double())
    assert_near(actual, expected, tolerance)
    for a, b in zip(ours, exact, strict=True):
        assert_near(a.grad, b.grad, tolerance)


def check_attention(device, nodes=150, dim=8, heads=2, hubs=1):
    hub_edges = torch.cartesian_prod(torch.arange(hubs), torch.arange(nodes))
    edges = torch.cat([torch.randint(nodes, (nodes, 2)), hub_edges])
    graph = ops.Adjacency.from_edges(edges, nodes)
    inputs = [
        torch.randn(nodes, dim),
        torch.randn(heads, dim),
        torch.randn(heads, 2, dim) / dim**0.5,
    ]
    check_gradients(
        lambda *layer: ops.graph_attention(*layer, graph.to(device)),
        lambda *layer: attention.graph_attention_reference(*layer, graph),
        inputs,
        device,
        1e-5,
    )


def check_transe(device, batch, dim, count):
    triples = torch.randint(20, (batch, count + 1, 3))
    given = triples[:, 0], triples[:, 1:]
    check_gradients(
        lambda *tables: ops.transe_margin_loss(
            *tables, given[0].to(device), 0.5, given[1].to(device)
        ),
        lambda *tables: transe.transe_margin_loss_reference(*tables, *given).mean(),
        [torch.randn(20, dim), torch.randn(20, dim) / dim**0.5],
        device,
        1e-5,
    )


def check_contrastive(device, name, batch=130, dim=20, precision="float32", noise=2.0, **options):
    a = torch.randn(batch, dim)
    check_gradients(
        lambda *sides: getattr(ops, name)(*sides, precision=precision, **options),
        lambda *sides: getattr(contrastive, f"{name}_reference")(*sides, **options),
        [a, a + noise * torch.randn_like(a)],
        device,
        3e-5 if precision == "float32" else 5e-3,
    )


def check_search(device, queries, keys, k, metric="dot", tolerance=1e-5):
    """With a tolerance of 0 the scores must be exact in float32, and ties are checked too."""
    if metric == "l2":
        mode = "donot_use_mm_for_euclid_dist"
        exact = -torch.cdist(queries.double(), keys.double(), compute_mode=mode)
        slack = exact.abs() * tolerance
    else:
        exact = queries.double() @ keys.double().T
        slack = queries.double().norm(dim=1)[:, None] * keys.double().norm(dim=1) * tolerance
    best, order = exact.sort(dim=1, descending=True, stable=True)
    inputs = queries.to(device), keys.to(device)

    scores, index = (t.cpu() for t in ops.topk_similarity(*inputs, k, metric))
    assert ((index >= 0) & (index < len(keys))).all()
    assert (index.sort().values.diff() > 0).all()
    assert ((exact.gather(1, index) - best[:, :k]).abs() <= slack.gather(1, index)).all()
    assert ((scores - best[:, :k].float()).abs() <= slack.gather(1, index)).all()
    assert tolerance or torch.equal(index, order[:, :k])

    targets = order[:, k - 1]
    ranks = ops.rank_of(*inputs, targets.to(device), metric).cpu()
    assert ((exact - slack >= best[:, k - 1, None]).sum(1) <= ranks).all()
    assert (ranks <= (exact + slack >= best[:, k - 1, None]).sum(1)).all()
