import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.features.values import parse_values

quick = settings(max_examples=15, deadline=None, derandomize=True)


def parsed(*columns):
    """Each list of texts is one attribute."""
    texts = [text for column in columns for text in column]
    attribute = [number for number, column in enumerate(columns) for _ in column]
    table = {
        "entity": pa.array(range(len(texts)), pa.int64()),
        "attribute": pa.array(attribute, pa.int64()),
        "value": pa.array(texts, pa.string()),
    }
    return parse_values(pa.table(table))


def assert_all_alike(columns):
    values = parsed(*columns)
    texts = np.reshape(values.text.to_pylist(), (len(columns), -1))
    numbers = values.number.reshape(len(columns), -1)
    assert (texts == texts[0]).all()
    assert (numbers == numbers[0]).all()


DATE_SPELLINGS = [
    "%Y-%m-%d",
    "%Y%m%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%d-%b-%Y",
    "%Y-%m-%dT00:00:00Z",
    "%Y-%m-%d 00:00:00",
    " %Y-%m-%d+02:00 ",
]


@quick
@given(st.lists(st.dates(datetime.date(1000, 1, 1), datetime.date(2999, 1, 1)), max_size=4))
def test_every_spelling_of_a_date_is_one_value(dates):
    dates = [*dates, datetime.date(1990, 9, 25)]  # which tells the day from the month
    assert_all_alike([[date.strftime(form) for date in dates] for form in DATE_SPELLINGS])


@quick
@given(st.lists(st.integers(-(10**10), 10**10), max_size=4))
def test_every_spelling_of_a_number_is_one_value(hundredths):
    numbers = [n / 100 for n in [*hundredths, 150]]
    grouped = [f"{n:,.2f}" for n in numbers]
    assert_all_alike(
        [
            [repr(n) for n in numbers],
            [f"{n:+.4f}" for n in numbers],
            [f"{n:.12E}" for n in numbers],
            *(
                [text.translate(str.maketrans(old, new)) for text in grouped]
                for old, new in [
                    (",", ","),
                    (",.", ".,"),
                    (",.", "\u202f,"),
                    (",-", "'\u2212"),
                    ("0123456789", "".join(chr(0xFF10 + digit) for digit in range(10))),
                ]
            ),
        ]
    )


@quick
@given(st.lists(st.none() | st.text() | st.text("0123456789-+.,/:#eT '", max_size=12)))
def test_any_text_parses(texts):
    values = parsed(texts)
    assert all(values.text.to_pylist())
    assert all(texts[row] for row in values.rows)
    assert not np.isinf(values.number).any()


@pytest.mark.parametrize(
    ("text", "year"),
    [("-383-1-1", -383), ("1783-##-##", 1783), ("1990-07", 1990.5), ("July 1990", 1990.5)],
)
def test_partial_and_ancient_dates(text, year):
    assert parsed([text]).number[0] == pytest.approx(year, abs=0.01)


def test_the_other_values_of_an_attribute_settle_an_ambiguous_one():
    values = parsed(["1,234", "2,5"], ["1,234", "2.5"], ["19900909", "73275986", "94813466"])
    assert values.number[[0, 2, 4]].tolist() == [1.234, 1234, 19900909]


def test_long_identifiers_and_times_of_day_stay_distinct():
    texts = ["12345678901234567890", "12345678901234567891", "2020-01-01 10:00", "2020-01-01 01:00"]
    assert len(set(parsed(texts).text.to_pylist())) == 4


def test_text_loses_case_accents_and_punctuation_and_blanks_are_left_out():
    values = parsed(["", "  São-Paulo! ", None, "-"])
    assert values.rows.tolist() == [1]
    assert values.text.to_pylist() == ["sao paulo"]
