from dataclasses import replace

import numpy as np
import pytest

from kgalign.errors import InputError
from kgalign.features.images import image_matrix
from kgalign.graph import Images, Task, synthetic_pair


def graph(rows, vectors):
    return replace(synthetic_pair(4).left, images=Images(np.array(rows), np.float32(vectors)))


def test_a_missing_image_is_the_mean_of_the_neighbours():
    # As unit vectors, these share their last number, which centring takes away.
    left = graph([0, 1], [[5, 0, 5], [0, 2, 2]])
    right = graph([2, 3], [[-1, 0, 1], [0, -3, 3]])
    edges = np.array([[2, 0], [2, 0], [1, 2], [0, 1], [3, 2], [7, 4]])
    half = 0.5**0.5
    expected = [[1, 0], [0, 1], [half, half], [0, 0], [0, -1], [0, 0], [-1, 0], [0, -1]]
    found = image_matrix(left, right, edges)
    np.testing.assert_allclose(found, np.pad(expected, [(0, 0), (0, 1)]), atol=1e-6)


def test_vectors_of_two_widths_are_refused():
    with pytest.raises(InputError, match="same model"):
        Task(graph([0], [[1, 0]]), graph([0], [[1, 0, 0]]))
