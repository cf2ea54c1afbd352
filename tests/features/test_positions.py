import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.features.positions import spelt_positions

SPELLINGS = (
    "POINT({1} {0})",
    "Point ({1} {0})",
    "SRID=4326;POINT({1} {0})",
    "<http://www.opengis.net/def/crs/EPSG/0/4326> POINT({0} {1})",
    "geo:{0},{1}",
    "{0}, {1}",
    "{0} {1}",
    "@{0}/{1}",
)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.floats(-90, 90), st.floats(-180, 180))
def test_every_spelling_gives_the_same_position(latitude, longitude):
    texts = [spelling.format(f"{latitude:.5f}", f"{longitude:.5f}") for spelling in SPELLINGS]
    expected = np.tile([latitude, longitude], (len(texts), 1))
    np.testing.assert_allclose(spelt_positions(pa.array(texts)), expected, atol=1e-5)


@pytest.mark.parametrize("text", ["", "1.5 2.5", "12,345", "West Point (1802)", "1.2345"])
def test_other_texts_are_no_position(text):
    assert np.isnan(spelt_positions(pa.array([text]))).all()
