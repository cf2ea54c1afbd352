"""How much to trust the images, judged on links that the encoders have not trained on.

Image vectors are wide and differ for every entity, so their encoder can learn the training links by
heart from pure noise. On those links, noise looks like the best modality of all.
"""

import math

import torch
from torch import Tensor

from kgalign import ops
from kgalign.models.base import Embeddings

_WEIGHTS = (0.01, 0.2, 0.3, 0.4, 0.55, 0.75, 1.0, 1.5, 3.0)


def choose_image_weight(images: Embeddings, rest: Embeddings, links: Tensor) -> float:
    """The weight of the images, beside 1 for the rest, that ranks `links` best.

    Both parts are unit vectors. A weight is judged by its gain in reciprocal rank over the smallest
    weight, less that gain's standard error, so that noise seldom earns a weight by luck.
    """
    keys = torch.cat([rest.right, images.right], 1)
    of_rest, of_images = rest.left[links[:, 0]], images.left[links[:, 0]]
    queries = torch.cat([torch.cat([of_rest, weight**2 * of_images], 1) for weight in _WEIGHTS])
    ranks = ops.rank_of(queries, keys, links[:, 1].repeat(len(_WEIGHTS))).view(len(_WEIGHTS), -1)
    gains = 1 / ranks - 1 / ranks[0]
    errors = gains.std(1, correction=0) / math.sqrt(len(links))
    return _WEIGHTS[int((gains.mean(1) - errors).argmax())]
