"""Image vectors as a model's input: one for every entity, also for those that have no image."""

import numpy as np
from numpy.typing import NDArray

from kgalign.features.sparse import count_matrix
from kgalign.graph import Indices, KnowledgeGraph

_ROWS_A_BLOCK = 2048


def image_matrix(
    left: KnowledgeGraph, right: KnowledgeGraph, edges: Indices
) -> NDArray[np.float32]:
    """Centred unit image vectors of the left graph's entities, and then of the right's.

    An entity with no image gets the mean of its neighbours' images, or zeros if they have none
    either. `edges` is [E, 2], numbered like the rows of the result.
    """
    assert left.images and right.images
    width = left.images.vectors.shape[1]
    count = left.num_entities + right.num_entities
    matrix = np.zeros((count, width), np.float32)
    matrix[left.images.rows] = left.images.vectors
    matrix[right.images.rows + left.num_entities] = right.images.vectors
    present = _normalise(matrix)
    centre = matrix.sum(0, dtype=np.float64) / max(int(present.sum()), 1)
    np.subtract(matrix, centre.astype(np.float32), out=matrix, where=present[:, None])
    _normalise(matrix)

    both_ways = np.vstack([edges, edges[:, ::-1]])
    has_own, has_other = present[both_ways].T
    entities, neighbours = both_ways[~has_own & has_other].T
    sources = count_matrix(entities, neighbours, (count, count)).sign()
    missing = np.unique(entities)
    for start in range(0, len(missing), _ROWS_A_BLOCK):
        rows = missing[start : start + _ROWS_A_BLOCK]
        sums = sources[rows] @ matrix
        _normalise(sums)
        matrix[rows] = sums
    return matrix


def _normalise(vectors: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Scale rows to unit length in place, and say which are not all zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors /= np.where(lengths > 0, lengths, 1)[:, None]
    return lengths > 0
