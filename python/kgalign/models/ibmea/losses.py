"""The two losses of IBMEA that are no kernels: the Bernoulli decoder, and the fit of the fusion."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import optimize, special
from torch import Tensor
from torch.nn import functional

_NEGATIVES = 256
_PRIOR_SLOPE = 5.0


def bernoulli_loss(left: Tensor, right: Tensor, temperature: float) -> Tensor:
    """Binary cross-entropy of "these two are linked", at odds exp((cosine - 1/2) / temperature).

    Row i of `left` is linked to row i of `right`. A batch is in random order, so the first rows of
    `right` are a sample of negatives for all the others. The result is the mean over `left`.
    """
    left, right = functional.normalize(left, dim=1), functional.normalize(right, dim=1)
    linked = ((left * right).sum(1) - 0.5) / temperature
    sampled = functional.softplus((left @ right[:_NEGATIVES].T - 0.5) / temperature)
    return (functional.softplus(-linked).sum() + sampled.sum() - sampled.trace()) / len(left)


def fit_fusion(parts: Sequence[Tensor], links: Tensor, right_rows: range) -> Tensor:
    """The logits of the fusion weights that best tell these links from random pairs.

    `parts` holds each modality's vectors for all entities, and `links` indexes them. The fused
    cosine is the sum of the modalities' cosines times their squared weights, so this is a softmax
    regression on those cosines. A weak prior keeps the weights alike when the links are few.
    """
    others = torch.randint(right_rows.start, right_rows.stop, (_NEGATIVES,), device=links.device)
    columns = []
    for part in parts:
        left, right, other = (
            functional.normalize(part[rows], dim=1) for rows in (*links.T, others)
        )
        columns.append(torch.cat([(left * right).sum(1, keepdim=True), left @ other.T], 1))
    cosines = torch.stack(columns, 2).double().cpu().numpy()  # [link, partner first, modality]

    def loss_and_gradient(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(cosines @ slopes, axis=1)
        expected = np.exp(logs).ravel() @ cosines.reshape(-1, len(parts))
        offset = (slopes - _PRIOR_SLOPE) / _PRIOR_SLOPE
        gradient = expected - cosines[:, 0].sum(0) + offset / _PRIOR_SLOPE
        return offset @ offset / 2 - logs[:, 0].sum(), gradient

    start = np.full(len(parts), _PRIOR_SLOPE)
    bounds = [(1e-3, None)] * len(parts)
    slopes = optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-4).x
    return torch.from_numpy(np.log(slopes) / 2)
