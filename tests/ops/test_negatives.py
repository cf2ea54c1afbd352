import pytest
import torch
from scipy import stats

from kgalign import ops
from kgalign.ops import native


def draw(backend, triples, entities, count, sampler=None):
    sampler = sampler and sampler.to(backend.device)
    return ops.sample_negatives(backend.put(triples), entities, count, sampler).cpu()


def test_uniform_over_both_ends_and_all_other_entities(backend):
    triple = torch.tensor([[3, 1, 20]])
    head, relation, tail = draw(backend, triple.expand(50, 3), 23, 400).view(-1, 3).T
    assert (relation == 1).all() and ((head != 3) ^ (tail != 20)).all()
    cells = torch.where(head != 3, head, 23 + tail).bincount(minlength=46)
    assert (cells > 0).sum() == 44
    assert stats.chisquare(cells[cells > 0]).pvalue > 1e-3


def test_bernoulli_replaces_the_head_of_a_one_to_many_relation(backend):
    fan = [[0, 0, tail] for tail in range(1, 10)] + [[head, 1, 0] for head in range(1, 4)]
    triples = torch.tensor(fan)
    negatives = draw(backend, triples, 50, 1000, ops.NegativeSampler(triples, 50, 3))
    heads = negatives[..., 0] != triples[:, :1]
    for rows, share in [(heads[:9], 9 / 10), (heads[9:], 1 / 4)]:
        assert stats.binomtest(int(rows.sum()), rows.numel(), share).pvalue > 1e-3


@pytest.mark.parametrize("density", [0.5, 0.97])
def test_known_triples_are_skipped(backend, density):
    known = (torch.rand(40, 2, 40) < density) & ~torch.eye(40, dtype=torch.bool)[:, None]
    triples = known.nonzero()
    sampler = ops.NegativeSampler(triples, 40, 2, skip_known=True)
    assert not known[draw(backend, triples[::9], 40, 3, sampler).unbind(-1)].any()


@pytest.mark.parametrize("entities", [1, 3])
def test_a_triple_stands_in_when_nothing_else_is_allowed(backend, entities):
    triples = torch.ones(entities, 1, entities).nonzero()
    sampler = ops.NegativeSampler(triples, entities, 1, skip_known=True)
    assert (draw(backend, triples, entities, 2, sampler) == triples[:, None]).all()


def test_every_backend_draws_the_same(kernels):
    triples, seed = torch.randint(1000, (77, 3)), torch.tensor([2**61 + 5])
    sample, rest = torch.ops.kgalign.sample_negatives, (None, None, 3, 10**9, 1000)
    actual = sample(kernels.put(triples), kernels.put(seed), *rest).cpu()
    with native.use_kernels(native.cpu.instruction_sets["baseline"]):
        assert torch.equal(actual, sample(triples, seed, *rest))


def test_bad_arguments():
    triples = torch.tensor([[0, 0, 5]])
    with pytest.raises(IndexError, match="entity index 5 is out of range for size 5"):
        ops.NegativeSampler(triples, 5, 1)
    with pytest.raises(ValueError, match="the sampler is for"):
        ops.sample_negatives(triples, 7, 1, ops.NegativeSampler(triples, 6, 1))
    with pytest.raises(ValueError, match="an integer from 1"):
        ops.sample_negatives(triples, 6, 0)
