import pytest
import torch
from launch import torchrun

from kgalign import ops
from kgalign.search import dense


def partners(count=3000, dim=17):
    torch.manual_seed(0)
    shared = torch.randn(count, dim)
    return [torch.nn.functional.normalize(shared + 0.2 * torch.randn(count, dim)) for _ in "qk"]


def test_an_affordable_search_is_exact_and_reports_nothing():
    queries, keys = partners()
    with dense.recalls() as found:
        index = dense.nearest(queries, keys, 5)[1]
    assert torch.equal(index, ops.topk_similarity(queries, keys, 5)[1]) and not found


@pytest.mark.parametrize(("k", "biased"), [(5, False), (5, True), (2500, False)])
def test_past_the_limit_the_recall_is_measured(monkeypatch, k, biased):
    pytest.importorskip("faiss")
    monkeypatch.setattr(dense, "EXACT_LIMIT", 0)
    monkeypatch.setattr(dense, "_PROBES", 4)
    queries, keys = partners()
    queries, bias = queries[: 3 + 2000 // k], torch.rand(len(keys)) / 10 if biased else None
    with dense.recalls() as found:
        scores, index = dense.nearest(queries, keys, k, bias)
    truth = queries @ keys.T + (bias if biased else 0)
    assert torch.allclose(scores, truth.gather(1, index), atol=1e-5)
    if k < 100:  # otherwise the probed cells hold too few keys, and the search is exact
        recall = (truth.argmax(1) == index[:, 0]).float().mean().item()
        assert 0.8 < recall < 1 and found[0]["recall_of_nearest"] == pytest.approx(recall, abs=0.02)


def test_two_processes_find_what_one_does(tmp_path):
    program = tmp_path / "program.py"
    program.write_text("""
import torch
from kgalign.runtime import distributed
from kgalign import ops
from kgalign.search import dense

torch.manual_seed(0)
keys = torch.randn(900, 24)
distributed.join(gpus=False)
assert distributed.world_size() == 2
for queries in (torch.randn(301, 24), torch.randn(1, 24)):
    found, alone = dense.nearest(queries, keys, 7), ops.topk_similarity(queries, keys, 7)
    assert all(map(torch.equal, found, alone))
total = torch.tensor([1.0 + distributed.rank()])
distributed.sum_across([total])
assert total == 3 and distributed.broadcast(torch.tensor(distributed.rank())) == 0
""")
    torchrun(program)


@pytest.mark.parametrize("blank", [[0, 3, 4, 9], [5], range(10)], ids=str)
def test_zero_queries_get_what_the_op_gives(blank):
    torch.manual_seed(0)
    queries, keys, bias = torch.randn(10, 6), torch.randn(30, 6), torch.randn(30)
    queries[list(blank)] = 0
    expected = ops.topk_similarity(queries, keys, 3, key_bias=bias)
    torch.testing.assert_close(dense.nearest(queries, keys, 3, bias), expected)
