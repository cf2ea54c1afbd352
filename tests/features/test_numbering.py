import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.features.numbering import Numbering, hashes

texts = st.lists(st.text("ab\0é斯", max_size=3), max_size=12)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(texts, texts)
def test_known_texts_keep_their_places_and_others_get_spare_ones(known, further):
    known = list(dict.fromkeys(known))
    numbering = Numbering(hashes(pa.array(known, pa.string())))
    numbers = numbering(hashes(pa.array(["cut off", *further], pa.string())[1:]))
    expected = [known.index(text) if text in known else len(known) for text in further]
    assert np.minimum(numbers, len(known)).tolist() == expected
    assert (numbers < numbering.width).all()
