import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from op_checks import HALVES, LAYOUTS, assert_close, assert_same_gradients, exact, examples

from kgalign import ops
from kgalign.ops.transe import transe_margin_loss_reference


def random_triples(*shape, entities, relations):
    return torch.stack([torch.randint(n, shape) for n in (entities, relations, entities)], -1)


def check(backend, tables, triples, negatives, layout=torch.clone, tolerance=2e-5, **options):
    inputs = [layout(backend.put(table, True)) for table in tables]
    given_negatives = isinstance(negatives, torch.Tensor)
    torch.manual_seed(1)
    batch = layout(backend.put(triples))
    loss = ops.transe_margin_loss(
        *inputs, batch, 0.5, backend.put(negatives) if given_negatives else negatives, **options
    )
    if not given_negatives:
        torch.manual_seed(1)
        negatives = ops.sample_negatives(batch, len(tables[0]), negatives, options.get("sampler"))
    truth = exact(*inputs)
    hinges = transe_margin_loss_reference(
        *truth, triples, negatives.cpu(), 0.5, options.get("p", 2), options.get("normalize", True)
    )
    count = 1 if options.get("reduction") == "sum" else max(1, hinges.numel())
    assert_same_gradients(loss, inputs, hinges.sum() / count, truth, tolerance, floor=0.1)


@examples(15)
@given(
    entities=st.integers(2, 60),
    dim=st.integers(2, 150),
    batch=st.integers(0, 40),
    count=st.integers(1, 5),
    sampled=st.booleans(),
    layout=st.sampled_from(LAYOUTS),
    options=st.fixed_dictionaries(
        {
            "p": st.sampled_from([1, 2]),
            "normalize": st.booleans(),
            "reduction": st.sampled_from(["mean", "sum"]),
        }
    ),
)
def test_matches_float64(backend, entities, dim, batch, count, sampled, layout, options):
    torch.manual_seed(batch)
    sizes = {"entities": entities, "relations": 3}
    tables = [torch.randn(rows, dim) / dim**0.5 for rows in sizes.values()]
    negatives = count if sampled else random_triples(batch, count, **sizes)
    check(backend, tables, random_triples(batch, **sizes), negatives, layout, **options)


@pytest.mark.parametrize(("dim", "count"), [(100, 1), (24, 64), (1100, 2)])
def test_large_batch_with_a_hub(backend, dim, count):
    triples = random_triples(
        backend.size(100_000, 8000) // dim // count, entities=3000, relations=7
    )
    triples[::2, 2] = 5
    sampler = ops.NegativeSampler(triples, 3000, 7, skip_known=True).to(backend.device)
    tables = [torch.randn(3000, dim), torch.randn(7, dim) / dim]
    check(backend, tables, triples, count, sampler=sampler, reduction="sum")


@pytest.mark.parametrize("p", [1, 2])
def test_zero_distances_and_zero_vectors(backend, p):
    entities = torch.randn(4, 21) / 100
    entities[1] = entities[0]
    triples = torch.tensor([[0, 0, 0], [0, 0, 1], [2, 0, 3]])
    negatives = torch.tensor([[[1, 0, 1]], [[3, 0, 3]], [[2, 0, 2]]])
    check(backend, [entities, torch.zeros(1, 21)], triples, negatives, p=p)
    entities[3] = 0
    check(backend, [entities, torch.zeros(1, 21)], triples, negatives, p=p)


@pytest.mark.parametrize("dtype", HALVES)
def test_half_precision(backend, dtype):
    tables = [torch.randn(30, 36).to(dtype), (torch.randn(2, 36) / 6).to(dtype)]
    check(backend, tables, random_triples(25, entities=30, relations=2), 2, tolerance=1e-2)


@pytest.mark.parametrize("bad", [[4, 0, 0], [0, 2, 0], [0, 0, -1], [2**40, 0, 0]])
@pytest.mark.parametrize("where", ["triples", "negatives"])
def test_a_bad_index_is_never_followed(backend, bad, where):
    tables = [backend.put(torch.randn(rows, 8), True) for rows in (4, 2)]
    batch = {"triples": torch.tensor([[0, 1, 2]]), "negatives": torch.tensor([[[0, 1, 3]]])}
    batch[where][:] = torch.tensor(bad)
    batch = {name: backend.put(value) for name, value in batch.items()}
    if backend.is_cuda:
        loss = ops.transe_margin_loss(*tables, **batch)
        loss.backward()
        assert loss.isnan()
    else:
        with pytest.raises(IndexError, match=r"index -?\d+ is out of range for size"):
            ops.transe_margin_loss(*tables, **batch)


def test_nan_reaches_the_loss(backend):
    tables = backend.put(torch.full((3, 4), torch.nan)), backend.put(torch.ones(1, 4))
    assert ops.transe_margin_loss(*tables, backend.put(torch.tensor([[0, 0, 1]]))).isnan()


def test_adam_matches_sparse_adam(backend):
    sizes = {"entities": 200, "relations": 9}
    tables = [torch.randn(rows, 19) / 4 for rows in sizes.values()]
    truth, ours = exact(*tables), [backend.put(table.clone()) for table in tables]
    step = ops.TransEAdam(*ours, lr=0.01, eps=1e-4)
    optimiser = torch.optim.SparseAdam(truth, lr=0.01, eps=1e-4)
    for _ in range(4):
        triples, negatives = random_triples(30, **sizes), random_triples(30, 2, **sizes)
        version = ours[0]._version
        loss = step(backend.put(triples), 0.1, backend.put(negatives))
        assert ours[0]._version > version
        expected = transe_margin_loss_reference(*truth, triples, negatives, 0.1).mean()
        for table, gradient in zip(truth, torch.autograd.grad(expected, truth), strict=True):
            table.grad = gradient.to_sparse(1)
        optimiser.step()
        assert_close(loss, expected)
        for actual, wanted in zip(ours, truth, strict=True):
            assert_close(actual, wanted)


def test_adam_learns_a_chain(backend):
    chain = backend.put(torch.tensor([[i, 0, i + 1] for i in range(20)]))
    tables = backend.put(torch.randn(21, 8)), backend.put(torch.zeros(1, 8))
    step = ops.TransEAdam(*tables, lr=0.05)
    losses = torch.stack([step(chain, negatives=2) for _ in range(60)])
    assert losses[-10:].mean() < losses[0] / 3


def test_bad_arguments():
    tables, triples = (torch.ones(3, 4), torch.ones(1, 4)), torch.tensor([[0, 0, 1]])
    with pytest.raises(TypeError, match="triples must have dtype"):
        ops.transe_margin_loss(*tables, triples.float())
    with pytest.raises(ValueError, match=r"relations must have shape \[n, 4\]"):
        ops.transe_margin_loss(tables[0], torch.ones(1, 5), triples)
    with pytest.raises(ValueError, match=r"negatives must have shape \[1, n, 3\]"):
        ops.transe_margin_loss(*tables, triples, negatives=triples)
    with pytest.raises(ValueError, match="p must be one of 1, 2, not 3"):
        ops.transe_margin_loss(*tables, triples, p=3)
    with pytest.raises(TypeError, match="in place"):
        ops.TransEAdam(tables[0].half(), tables[1].half())
