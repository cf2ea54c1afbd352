import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from kgalign.ops import native
from kgalign.ops.sparse import pair_dots, spread, top_entries, top_product

quick = settings(max_examples=25, deadline=None, derandomize=True)
sizes = st.integers(1, 150)
seeds = st.integers(0, 2**32)


@pytest.fixture(params=native.cpu.instruction_sets, scope="module", autouse=True)
def instruction_set(request):
    with native.use_kernels(native.cpu.instruction_sets[request.param]):
        yield


def matrix(rng, rows, columns):
    """Small integers, which tie and cancel exactly, in rows from empty to full."""
    values = rng.integers(-3, 4, (rows, columns))
    return (values * (rng.random((rows, columns)) < rng.random((rows, 1)) ** 3)).astype(np.float32)


def assert_keeps_the_best(found, full, k):
    for row, values in enumerate(full):
        best = sorted(np.flatnonzero(values), key=lambda column: -values[column])[:k]
        kept = slice(*found.indptr[row : row + 2])
        assert found.indices[kept].tolist() == best
        assert found.data[kept].tolist() == values[best].tolist()


@quick
@example(60, 40, 260, 250, 0)
@example(60, 40, 70, 64, 0)
@given(sizes, sizes, sizes, st.sampled_from([1, 10, 64, 250]), seeds)
def test_the_best_entries_match_the_dense_product(rows, inner, columns, k, seed):
    rng = np.random.default_rng(seed)
    left, right = matrix(rng, rows, inner), matrix(rng, inner, columns)
    assert_keeps_the_best(top_product(csr_array(left), csr_array(right), k), left @ right, k)
    assert_keeps_the_best(top_entries(csr_array(left), k), left, k)


@quick
@given(sizes, sizes, sizes, st.sampled_from([0, 7, 9000]), seeds)
def test_pair_dots_match_the_dense_product(rows, other_rows, width, count, seed):
    rng = np.random.default_rng(seed)
    left, right = matrix(rng, rows, width), matrix(rng, other_rows, width)
    pairs = rng.integers((rows, other_rows), size=(count, 2))
    for convert in (csr_array, torch.from_numpy):
        dots = pair_dots(convert(left), convert(right), pairs)
        np.testing.assert_array_equal(dots, (left @ right.T)[tuple(pairs.T)])
    product = spread(csr_array(left), torch.from_numpy(right.T.copy()))
    np.testing.assert_array_equal(product, left @ right.T)


@pytest.mark.parametrize("pair", [(2, 0), (0, 2), (-1, 0)])
def test_a_row_out_of_range_is_an_error(pair):
    with pytest.raises(IndexError, match="out of range"):
        pair_dots(torch.ones(2, 3), torch.ones(2, 3), np.array([pair]))


def test_operands_that_do_not_fit_are_an_error():
    square = csr_array(np.eye(2, dtype=np.float32))
    with pytest.raises(ValueError, match="shapes"):
        top_product(square, square[:1], 1)
    with pytest.raises(ValueError, match="sparse or both dense"):
        pair_dots(square, torch.ones(2, 2), np.zeros((1, 2), int))
    broken = square.copy()
    broken.indices[0] = 2
    with pytest.raises(IndexError, match="out of range"):
        top_product(square, broken, 1)
