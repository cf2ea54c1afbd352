import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from op_checks import HALVES, LAYOUTS, assert_same_gradients, exact, examples

from kgalign import ops


def dense_attention(features, weight, attention, linked, slope):
    """The layer as the paper writes it, on the whole matrix."""
    heads = features * weight[:, None]
    own, other = (heads @ attention.mT).unbind(-1)
    logits = -F.leaky_relu(own[:, :, None] + other[:, None], slope)
    shares = logits.masked_fill(~linked, -1e30).softmax(-1) * linked
    return (shares @ heads).mean(0)


def check(backend, edges, features, heads=2, layout=torch.clone, sharp=1.0, slope=0.2, **graph):
    nodes, dim = features.shape
    tolerance = 2e-5 * sharp if features.dtype == torch.float32 else 2e-2
    parameters = torch.randn(heads, dim), sharp * torch.randn(heads, 2, dim) / dim**0.5
    inputs = [layout(backend.put(tensor, True)) for tensor in (features, *parameters)]
    adjacency = ops.Adjacency.from_edges(edges, nodes, **graph).to(backend.device)
    linked = torch.eye(nodes, dtype=torch.bool) & graph.get("self_loops", True)
    linked[edges.unbind(1)] = True
    linked = linked | linked.T if graph.get("undirected", True) else linked
    out, truth = ops.graph_attention(*inputs, adjacency, slope), exact(*inputs)
    assert out.dtype == features.dtype
    expected = dense_attention(*truth, linked, slope)
    assert_same_gradients(out, inputs, expected, truth, tolerance, floor=5)


@examples(12)
@given(
    nodes=st.integers(1, 40),
    edges=st.integers(0, 150),
    dim=st.integers(1, 140),
    heads=st.integers(1, 5),
    layout=st.sampled_from(LAYOUTS),
    slope=st.sampled_from([0.2, 0.0, -0.5]),
    graph=st.fixed_dictionaries({"undirected": st.booleans(), "self_loops": st.booleans()}),
)
def test_matches_float64(backend, nodes, edges, dim, heads, layout, slope, graph):
    torch.manual_seed(edges)
    pairs = torch.randint(nodes, (edges, 2))
    check(backend, pairs, torch.randn(nodes, dim), heads, layout, slope=slope, **graph)


@pytest.mark.parametrize("undirected", [True, False])
def test_hubs(backend, undirected):
    nodes = backend.size(900, 600)
    edges = torch.randint(nodes, (3 * nodes, 2))
    edges[:nodes, 0], edges[-nodes:, 1] = 7, 11
    check(backend, edges, torch.randn(nodes, backend.size(100, 12)), undirected=undirected)


@pytest.mark.parametrize("dim", [300, 1030])
def test_wide_features(backend, dim):
    check(backend, torch.randint(12, (30, 2)), torch.randn(12, dim))


def test_scores_that_would_overflow(backend):
    check(backend, torch.randint(30, (99, 2)), torch.randn(30, 20), sharp=300.0)


@pytest.mark.parametrize("dtype", HALVES)
def test_half_precision(backend, dtype):
    check(backend, torch.randint(30, (99, 2)), torch.randn(30, 44).to(dtype))


@pytest.mark.parametrize("count", [0, 1, 150])
def test_a_loss_on_some_nodes_only(backend, count):
    edges, rows = torch.randint(500, (1500, 2)), torch.randperm(500)[:count]
    shapes = [(500, backend.size(70, 8)), (2, backend.size(70, 8)), (2, 2, backend.size(70, 8))]
    inputs = [backend.put(torch.randn(shape) / 2, True) for shape in shapes]
    adjacency, truth = ops.Adjacency.from_edges(edges, 500), exact(*inputs)
    out = ops.graph_attention(*inputs, adjacency.to(backend.device))[rows, 1:]
    expected = ops.attention.graph_attention_reference(*truth, adjacency)[rows, 1:]
    assert_same_gradients(out, inputs, expected, truth)


def test_no_nodes(backend):
    check(backend, torch.zeros(0, 2, dtype=torch.int64), torch.zeros(0, 3))


def test_bad_arguments():
    with pytest.raises(IndexError, match="node index 2 is out of range for size 2"):
        ops.Adjacency.from_edges(torch.tensor([[0, 2]]), 2)
    adjacency = ops.Adjacency.from_edges(torch.tensor([[0, 1]]), 2)
    with pytest.raises(ValueError, match="3 rows, for 2 nodes"):
        ops.graph_attention(torch.ones(3, 4), torch.ones(1, 4), torch.ones(1, 2, 4), adjacency)
    with pytest.raises(ValueError, match=r"attention must have shape \[1, 2, 4\]"):
        ops.graph_attention(torch.ones(2, 4), torch.ones(1, 4), torch.ones(1, 8), adjacency)
