import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from op_checks import HALVES, LAYOUTS, assert_close, assert_same_gradients, exact, examples

from kgalign import ops


def random_edges(count, sizes):
    return torch.stack([torch.randint(size, (count,)) for size in sizes], 1), torch.randn(count)


def dense_sum(features, gates, triples, weights, sizes):
    cube = torch.zeros(sizes, dtype=torch.float64)
    cube.index_put_(triples.unbind(1), weights.double(), accumulate=True)
    return torch.einsum("trs,rd,sd->td", cube, gates, features)


def both(backend, triples, weights, sizes, dim, layout=torch.clone, dtype=torch.float32):
    tables = [torch.randn(size, dim).to(dtype) for size in (sizes[2], sizes[1])]
    inputs = [layout(backend.put(table, True)) for table in tables]
    edges = ops.TypedEdges(triples.to(backend.device), weights.to(backend.device), sizes)
    truth = exact(*inputs)
    expected = dense_sum(*truth, triples, weights, sizes)
    return ops.relational_sum(*inputs, edges), inputs, expected, truth


@examples(12)
@given(
    sizes=st.tuples(st.integers(1, 60), st.integers(1, 6), st.integers(1, 30)),
    count=st.integers(0, 200),
    dim=st.integers(1, 300),
    layout=st.sampled_from(LAYOUTS),
)
def test_matches_float64(backend, sizes, count, dim, layout):
    torch.manual_seed(count)
    assert_same_gradients(*both(backend, *random_edges(count, sizes), sizes, dim, layout))


def test_hubs_among_rows_with_no_edge(backend):
    sizes = 500, 3, 40
    triples, weights = random_edges(backend.size(9000, 700), sizes)
    triples[:, 0] = triples[:, 0] // 50 * 50 + 7
    triples[::2, 0] = 499
    assert_same_gradients(*both(backend, triples, weights, sizes, 20))


@pytest.mark.parametrize("dtype", HALVES)
def test_half_precision(backend, dtype):
    sizes = 9, 3, 11
    found = both(backend, *random_edges(50, sizes), sizes, 44, dtype=dtype)
    assert found[0].dtype == dtype
    assert_same_gradients(*found, tolerance=2e-2)


def test_a_gradient_penalty_has_its_gradient(backend):
    def penalised(out, inputs):
        grads = torch.autograd.grad(out.square().sum(), inputs, create_graph=True)
        return torch.autograd.grad(sum(grad.square().sum() for grad in grads), inputs)

    sizes = 7, 3, 5
    out, inputs, expected, truth = both(backend, *random_edges(30, sizes), sizes, 9)
    for got, want in zip(penalised(out, inputs), penalised(expected, truth), strict=True):
        assert_close(got, want)


def test_bad_arguments_are_named():
    triples, weights = torch.tensor([[0, 1, 2]]), torch.ones(1)
    with pytest.raises(IndexError, match="source index 2"):
        ops.TypedEdges(triples, weights, (1, 2, 2))
    with pytest.raises(TypeError, match="can't be learnt"):
        ops.TypedEdges(triples, weights.clone().requires_grad_(), (1, 2, 3))
    edges = ops.TypedEdges(triples, weights, (1, 2, 3))
    with pytest.raises(ValueError, match=r"gates must have shape \[2, 4\]"):
        ops.relational_sum(torch.ones(3, 4), torch.ones(1, 4), edges)
    with pytest.raises(ValueError, match=r"features must have shape \[3, 4\]"):
        ops.relational_sum(torch.ones(2, 4), torch.ones(2, 4), edges)
