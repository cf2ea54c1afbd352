"""The Bernoulli decoder of IBMEA's supplement."""

from torch import Tensor
from torch.nn import functional

_SAMPLE = 256
# Together, a link's negatives weigh as much as this many. Counting each in full swamps the link.
_NEGATIVES_WEIGHT = 16


def bernoulli_loss(left: Tensor, right: Tensor, temperature: float) -> Tensor:
    """Binary cross-entropy of "these two are linked", at odds exp((cosine - 1/2) / temperature).

    Row i of `left` is linked to row i of `right`. A batch is in random order, so the first rows of
    `right` are a sample of negatives for all the others. The result is the mean over `left`.
    """
    left, right = functional.normalize(left, dim=1), functional.normalize(right, dim=1)
    linked = functional.softplus((0.5 - (left * right).sum(1)) / temperature)
    sampled = functional.softplus((left @ right[:_SAMPLE].T - 0.5) / temperature)
    unlinked = (sampled.sum() - sampled.diagonal().sum()) / sampled.numel()
    return linked.mean() + _NEGATIVES_WEIGHT * unlinked
