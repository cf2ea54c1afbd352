import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from kgalign import ops
from kgalign.search import csls, dense


def example():
    """Two sets of unit vectors, and their whole matrix of CSLS over 3 neighbours."""
    torch.manual_seed(0)
    left = torch.randn(60, 12)
    right = torch.cat([left[:40], torch.randn(10, 12)]) + 0.7 * torch.randn(50, 12)
    left, right = normalize(left), normalize(right)
    cosines = left @ right.T
    full = 2 * cosines - cosines.topk(3, 1)[0].mean(1, True) - cosines.topk(3, 0)[0].mean(0, True)
    return left, right, full


def test_scores_and_order_are_those_of_the_full_matrix_and_of_the_op():
    left, right, full = example()
    of_left, of_right = (
        csls.hubness(*pair, 3, dense.nearest) for pair in ((left, right), (right, left))
    )
    assert_close(csls.score(left @ right.T, of_left[:, None], of_right), full)
    _, index = dense.nearest(left, right, 5, key_bias=csls.key_bias(of_right))
    assert_close(
        (full.gather(1, index), index), ops.topk_similarity(left, right, 5, "csls", csls_k=3)
    )
    assert not csls.hubness(left, right[:0], 3, dense.nearest).any()


def test_mutual_neighbours_are_those_of_the_full_matrix():
    left, right, full = example()
    expected = ((full == full.amax(1, True)) & (full == full.amax(0, True))).nonzero()
    assert torch.equal(csls.mutual_neighbours(left, right, k=3, candidates=8), expected)
