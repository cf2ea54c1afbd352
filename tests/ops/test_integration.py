"""Every op among torch's own features: threads, autocast, compile, streams and CUDA graphs."""

import doctest
import importlib
import subprocess
import sys

import pytest
import torch
from op_checks import assert_close
from torch.fx.experimental.proxy_tensor import make_fx

from kgalign import ops
from kgalign.ops import native


def make_step(device, nodes=60, dim=24):
    """A function through every op, and its parameters."""
    shapes = [(nodes, dim), (dim, dim), (5, dim), (2, dim), (2, 2, dim)]
    parameters = [(torch.randn(shape) / 4).to(device).requires_grad_() for shape in shapes]
    triples = torch.stack([torch.randint(n, (4 * nodes,)) for n in (nodes, 5, nodes)], 1)
    adjacency = ops.Adjacency.from_edges(triples[:, ::2], nodes).to(device)
    sampler = ops.NegativeSampler(triples, nodes, 5, skip_known=True).to(device)
    weights = torch.rand(len(triples)).to(device)
    edges = ops.TypedEdges(triples.to(device), weights, (nodes, 5, nodes))
    triples, targets = triples.to(device), torch.arange(nodes // 2, device=device)

    def step(table, linear, relations, weight, attention):
        hidden = ops.graph_attention(table @ linear, weight, attention, adjacency)
        hidden = hidden + ops.relational_sum(table, relations, edges)
        z, kl = ops.gaussian_sample_kl(hidden, table - 4)
        a, b = z.chunk(2)
        loss = ops.info_nce(a, b) + ops.multi_similarity(a, b) + kl.mean() / 100
        loss = loss + ops.transe_margin_loss(z, relations, triples, negatives=2, sampler=sampler)
        return loss, ops.topk_similarity(a, b, 3, "csls")[0], ops.rank_of(a, b, targets, "l2")

    return step, parameters


def results(step, parameters, seed=1):
    if seed is not None:
        torch.manual_seed(seed)
    loss, scores, ranks = step(*parameters)
    return [loss.detach(), scores, ranks.float().mean(), *torch.autograd.grad(loss, parameters)]


def assert_all_close(actual, expected, tolerance=1e-4):
    for got, want in zip(actual, expected, strict=True):
        assert_close(got, want, tolerance)


def test_the_same_bytes_on_any_number_of_threads(monkeypatch):
    step, parameters = make_step("cpu", nodes=2400, dim=40)
    runs = []
    for threads in (1, 2, 7):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        runs.append(results(step, parameters))
        table = parameters[0].detach().clone()
        ops.TransEAdam(table, table[:9].clone())(
            torch.randint(9, (3000, 3)) * torch.tensor([99, 1, 7])
        )
        runs[-1].append(table)
    assert all(torch.equal(a, b) for run in runs[1:] for a, b in zip(run, runs[0], strict=True))


def test_autocast(device):
    step, parameters = make_step(device)
    expected = results(step, parameters)
    with torch.autocast(device, torch.bfloat16):
        actual = results(step, parameters)
    assert_all_close(actual[:3], expected[:3], 0.03)
    for got, want in zip(actual[3:], expected[3:], strict=True):
        assert got.dtype == torch.float32
        assert torch.cosine_similarity(got.flatten(), want.flatten(), 0) > 0.98


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiles_to_one_graph(device, dynamic):
    step, parameters = make_step(device)
    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager", dynamic=dynamic)
    assert_all_close(results(compiled, parameters), results(step, parameters))


def test_a_tracer_other_than_compile_sees_the_op():
    """This rests on a private function of torch's, which a new version may change."""
    traced = make_fx(lambda rows: ops.topk_similarity(rows, rows, 1))(torch.eye(3))
    assert "kgalign.topk" in traced.code


def test_one_tensor_given_twice_compiles(device):
    def step(a):
        return ops.info_nce(a, a) + ops.gaussian_sample_kl(a, a)[1].sum()

    a = torch.randn(8, 4, device=device, requires_grad=True)
    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    assert_close(*(torch.autograd.grad(each(a), a)[0] for each in (compiled, step)))


@pytest.mark.gpu
def test_inductor():
    step, parameters = make_step("cuda")
    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, options={"fallback_random": True})
    assert_all_close(results(compiled, parameters), results(step, parameters))


def test_adam_compiles(device):
    tables = torch.randn(2, 9, 8, device=device)
    triples = torch.randint(9, (20, 3), device=device)
    steps = [ops.TransEAdam(*(table.clone() for table in tables), eps=1e-3) for _ in range(2)]
    torch.compiler.reset()
    for step in (steps[0], torch.compile(steps[1].__call__, fullgraph=True, backend="aot_eager")):
        torch.manual_seed(0)
        step(triples), step(triples)
    assert not torch.equal(steps[1].entities, tables[0])
    assert_close(steps[1].entities, steps[0].entities)


@pytest.mark.gpu
def test_side_stream_without_a_host_sync_and_graph_replay():
    step, parameters = make_step("cuda")
    expected = results(step, parameters)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)  # a kernel on the default stream would now run too early
        copies = [parameter.detach().clone().requires_grad_() for parameter in parameters]
        torch.cuda.set_sync_debug_mode("error")
        try:
            actual = results(step, copies)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    assert_all_close(actual, expected)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = results(step, copies, seed=None)
    torch.manual_seed(1)
    graph.replay()
    assert_all_close(replayed, expected)
    graph.replay()
    assert abs(replayed[0] - expected[0]) > 1e-4  # fresh noise


def test_a_device_without_kernels_says_so_once():
    mu = torch.ones(2, 3, device="meta")
    with pytest.warns(UserWarning, match="plain-PyTorch ops on meta") as caught:
        shapes = [ops.gaussian_sample_kl(mu, mu)[1].shape for _ in range(2)]
    assert len(caught) == 1 and shapes == [(2,), (2,)]


def test_choosing_the_instruction_set(monkeypatch):
    monkeypatch.setenv("KGALIGN_ISA", "baseline")
    assert ops.backend_info()["cpu kernels"].startswith("baseline (set by KGALIGN_ISA")
    monkeypatch.setenv("KGALIGN_ISA", "mmx")
    with pytest.raises(ValueError, match="this processor has only"):
        native.backend_info()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_needs_only_torch_and_shares_its_openmp():
    program = """
import sys, kgalign.ops
assert not {"scipy", "pyarrow", "rich", "typer"} & set(sys.modules)
assert len({line.split()[-1] for line in open("/proc/self/maps") if "libgomp" in line}) == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "name", ["attention", "contrastive", "gaussian", "relational", "search", "transe"]
)
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"kgalign.ops.{name}"))
    assert attempted and not failed
