"""How much to trust the images, judged on links that the encoders have not trained on.

Image vectors are wide and differ for every entity, so their encoder can learn the training links by
heart from pure noise. On those links, noise looks like the best modality of all.
"""

import numpy as np
import torch
from scipy import special
from torch import Tensor
from torch.nn import functional

_NEGATIVES = 256
_PRIOR_SLOPE = 5.0


def fit_image_weight(images: Tensor, rest: Tensor, links: Tensor, right_rows: range) -> float:
    """The images' weight, beside 1 for the rest, that best tells `links` from random pairs.

    `images` and `rest` have a row for each entity. The fused cosine is the sum of their cosines
    times their squared weights, so this is a softmax regression on two cosines. A weak prior keeps
    the weights alike when the links are few.
    """
    from scipy.optimize import minimize  # slow to import, and only runs with images need it

    others = torch.randint(right_rows.start, right_rows.stop, (_NEGATIVES,), device=links.device)
    columns = []
    for part in (images, rest):
        left, right, other = (functional.normalize(part[rows]) for rows in (*links.T, others))
        columns.append(torch.cat([(left * right).sum(1, keepdim=True), left @ other.T], 1))
    cosines = torch.stack(columns, 2).cpu().double().numpy()  # [link, its partner first, part]

    def loss_and_gradient(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(cosines @ slopes, axis=1)
        expected = np.exp(logs).ravel() @ cosines.reshape(-1, 2)
        offset = slopes / _PRIOR_SLOPE - 1
        gradient = expected - cosines[:, 0].sum(0) + offset / _PRIOR_SLOPE
        return offset @ offset / 2 - logs[:, 0].sum(), gradient

    start, bounds = np.full(2, _PRIOR_SLOPE), [(1e-3, None)] * 2
    slopes = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-4).x
    return float(np.sqrt(slopes[0] / slopes[1]))
