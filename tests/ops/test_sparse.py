import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from kgalign.features.sparse import count_matrix
from kgalign.ops import native
from kgalign.ops.sparse import (
    FEW,
    pair_dots,
    pair_dots_reference,
    spread,
    take_rows,
    top_entries,
    top_entries_reference,
    top_product,
    top_product_reference,
)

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


def entries(found):
    return found.shape, found.indptr.tolist(), found.indices.tolist(), found.data.tolist()


def test_the_references_on_a_small_example():
    rows = csr_array(np.array([[1, 3, 1], [0, 0, 0], [0, -2, 0]], np.float32))
    assert entries(top_entries_reference(rows, 2)) == ((3, 3), [0, 2, 2, 3], [1, 0, 1], [3, 1, -2])
    best = top_product_reference(rows, rows.T.tocsr(), 1)
    assert entries(best) == ((3, 3), [0, 1, 1, 2], [0, 2], [11, 4])
    assert pair_dots_reference(rows, rows, np.array([[0, 2], [1, 1]])).tolist() == [-6, 0]


@quick
@example(60, 40, 260, 250, 0)
@example(60, 40, 70, 64, 0)
@given(sizes, sizes, sizes, st.sampled_from([1, 10, 64, 250]), seeds)
def test_the_best_entries_match_the_reference(rows, inner, columns, k, seed):
    rng = np.random.default_rng(seed)
    left, right = csr_array(matrix(rng, rows, inner)), csr_array(matrix(rng, inner, columns))
    assert entries(top_product(left, right, k)) == entries(top_product_reference(left, right, k))
    assert entries(top_entries(left, k)) == entries(top_entries_reference(left, k))


@quick
@given(sizes, sizes, sizes, st.sampled_from([0, 7, 9000]), seeds)
def test_pair_dots_match_the_reference(rows, other_rows, width, count, seed):
    rng = np.random.default_rng(seed)
    left, right = matrix(rng, rows, width), matrix(rng, other_rows, width)
    pairs = rng.integers((rows, other_rows), size=(count, 2))
    for convert in (csr_array, torch.from_numpy):
        arguments = convert(left), convert(right), pairs
        np.testing.assert_array_equal(pair_dots(*arguments), pair_dots_reference(*arguments))
    product = spread(csr_array(left), torch.from_numpy(right.T.copy()))
    np.testing.assert_array_equal(product, left @ right.T)


@quick
@given(st.integers(1, 6), st.sampled_from([np.int32, np.int64]), seeds)
def test_a_few_rows_of_wide_matrices_match_the_reference(count, index, seed):
    rng = np.random.default_rng(seed)

    def widened(rows):
        narrow = csr_array(matrix(rng, rows, 40))
        cells = narrow.data, (narrow.indices * 4096).astype(index), narrow.indptr.astype(index)
        return csr_array(cells, shape=(rows, 40 * 4096))

    left, right = widened(count), widened(150)
    pairs = rng.integers((count, 150), size=(count, 2))
    np.testing.assert_array_equal(
        pair_dots(left, right, pairs), pair_dots_reference(left, right, pairs)
    )
    queries = csr_array(matrix(rng, count, 150))
    expected = top_product_reference(queries, right, 10)
    assert entries(top_product(queries, right, 10)) == entries(expected)
    right.indices[:] = right.shape[1]
    with pytest.raises(IndexError, match="out of range"):
        pair_dots(left, right, np.array([[0, np.diff(right.indptr).argmax()]]))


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


@pytest.mark.parametrize("count", [0, 1, 40, FEW + 1])
def test_the_short_cuts_for_few_rows_give_scipys_own_matrices(count):
    rng = np.random.default_rng(count)
    rows, columns = rng.integers(30, size=count), rng.integers(9, size=count)
    expected = csr_array((np.ones(count, np.float32), (rows, columns)), shape=(31, 10))
    counted = count_matrix(rows, columns, (31, 10))
    for own, theirs in ((counted, expected), (take_rows(counted, rows), expected[rows])):
        own.check_format()
        assert own.shape == theirs.shape and own.dtype == np.float32
        assert own.indices.dtype == own.indptr.dtype == np.int32
        assert ((own @ own.T).toarray() == (theirs @ theirs.T).toarray()).all()
        assert (own.toarray() == theirs.toarray()).all()
