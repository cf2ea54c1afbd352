import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.evidence.name_table import NameTable
from kgalign.features.names import Names

NAMES = ["cologne", "koln", "colonia", "paris", "parigi", "rome", "roma"]
entities = st.lists(
    st.lists(st.sampled_from(NAMES), unique=True, max_size=4), min_size=1, max_size=4
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(entities, entities)
def test_each_entity_is_compared_by_one_of_its_own_names_and_by_a_shared_one_if_any(left, right):
    def flat(side):
        texts = pa.array([name for own in side for name in own], pa.string())
        return Names(np.repeat(np.arange(len(side)), [*map(len, side)]), texts, texts)

    _, (one, other) = NameTable.fit([flat(left), flat(right)], (len(left), len(right)))
    pairs = np.argwhere(np.ones((len(left), len(right))))
    for (x, y), rows in zip(pairs, one.closest(other, pairs), strict=True):
        ours, theirs = one.typed[rows[0]].as_py(), other.typed[rows[1]].as_py()
        assert ours in (left[x] or [None]) and theirs in (right[y] or [None])
        assert ours == theirs or not set(left[x]) & set(right[y])
