import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.models.steps import shuffled_batches


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 700), st.integers(1, 300), st.none() | st.integers(1, 9))
def test_batches_are_nearly_full_and_hold_no_row_twice(rows, limit, count):
    pairs = torch.arange(rows)[:, None] * torch.tensor([1, -1])
    batches = shuffled_batches(pairs, limit, count)
    size = batches.shape[1]
    assert 0.875 * min(rows, limit) <= size <= min(rows, limit)
    assert len(batches) == (count or rows // size)
    assert (batches.sum(2) == 0).all()
    assert all(len(batch[:, 0].unique()) == size for batch in batches)
    if count is None:
        assert len(batches[..., 0].unique()) == len(batches) * size


def test_a_growing_set_of_rows_seldom_changes_the_shape():
    sizes = {shuffled_batches(torch.arange(rows), 5000).shape[1] for rows in range(1024, 2048, 7)}
    assert len(sizes) == 8
