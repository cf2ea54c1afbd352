import pytest
import torch

from kgalign.models.optimisers import Adam


@pytest.mark.parametrize("max_norm", [None, 0.1, 1e3])
def test_steps_match_torch(max_norm):
    torch.manual_seed(0)
    ours = [torch.randn(7, 5), torch.randn(3)]
    theirs = [weight.clone().requires_grad_() for weight in ours]
    optimiser = Adam(ours, 0.1, weight_decay=0.05)
    expected = torch.optim.AdamW(theirs, 0.1, weight_decay=0.05)
    for step in range(1, 5):
        gradients = [step * torch.randn(5, 7).T, torch.randn(3)]
        for weight, gradient in zip(theirs, gradients, strict=True):
            weight.grad = gradient.clone()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(theirs, max_norm)
        expected.step()
        optimiser.step(gradients, max_norm)
        expected.param_groups[0]["lr"] /= 2
        optimiser.lr /= 2
    torch.testing.assert_close(ours, theirs)


def test_row_steps_match_sparse_adam():
    torch.manual_seed(0)
    table = torch.randn(9, 4)
    expected = table.clone().requires_grad_()
    optimiser, sparse = Adam([table], 0.1), torch.optim.SparseAdam([expected], 0.1)
    for rows in torch.tensor([[0, 3, 5], [5, 1, 0], [3, 7, 5]]):
        gradient = torch.randn(3, 4)
        expected.grad = torch.zeros(9, 4).index_copy(0, rows, gradient).to_sparse(1)
        sparse.step()
        optimiser.step([gradient], rows=rows)
    torch.testing.assert_close(table, expected, atol=1e-4, rtol=0)
