"""Attribute values in one spelling, so that `9 Sep 1990` is `19900909` and `1,5` is `1.50`.

Datatypes are ignored, since most files have none. Where a spelling is ambiguous (`01/02/2003`,
`1,234`, `19900909`), the attribute's other values decide how it is read.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.graph import Indices
from kgalign.io.terms import mask, matches

Numbers = NDArray[np.float64]
type _Vote = Callable[[str, NDArray, NDArray], NDArray[np.bool_]]

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_TIME = r"(?:[t ] ?(?P<time>\d\d?:\d\d[\d:.]*(?: ?[ap]m)?))? ?(?:z|utc|[+-]\d\d:?\d\d)?"
_YEAR_FIRST = r"\+?(?P<year>-?\d{3,4}|-\d\d?)[-/.](?P<month>[\d#]{1,2})[-/.](?P<day>[\d#]{1,2})"
_YEAR_LAST = r"(?P<day>\d\d?)[-/.] ?(?P<month>\d\d?)[-/.] ?(?P<year>\d{4})"
_COMPACT = r"(?P<year>[12]\d{3})(?P<month>\d\d)(?P<day>\d\d)"
_DATES = (
    _YEAR_FIRST,
    _YEAR_LAST,
    _COMPACT,
    r"(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2]|##)(?P<day>)",
    rf"(?:{_DAY}[ /-]?(?:of )?)?{_MONTH_NAME}[ ,/-]*(?P<year>\d{{4}})",
    rf"{_MONTH_NAME} ?{_DAY}[ ,]+(?P<year>\d{{3,4}})",
)
_EXPONENT = r"(e[+-]?\d{1,2})?"
_DECIMAL_POINT = rf"^[+-]?((\d+|[1-9]\d{{0,2}}([,' ]\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}$"
_DECIMAL_COMMA = rf"^[+-]?((\d+|[1-9]\d{{0,2}}([.' ]\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}$"
_PLACEHOLDER = (
    r"^\s*(?:nan|NaN|NAN|NaT|null|NULL|na|NA|nil|\\N|0000-00-00|[-–—?._*/]*"
    r"|(?i:[(<\[]?(?:none|n/a|n\.a\.|#n/a|unknown|undefined|unnamed|untitled|missing|blank|tbd"
    r"|not (?:available|applicable|known|specified))[)>\]]?)"
    r"|(?i:[(<\[](?:null|na|empty)[)>\]]))\s*$"
)
"""What exports and people write for no value. `Nan`, `Null` and `Na` are names, and stay."""
# The signs that are part of a word: those of `C++`, `F#` and `A*`, and the minus of `AB-` and `-5`.
_SIGNED = r"[\pL\pN][+#♯♭*]+|(?:^| )[\pL]{1,2}-(?: |$)"
_MINUS = r"(?:^| )-\d"
_ANY_SIGN = r"[-+#♯♭*]"
_MAX_LENGTH = 40
_EXACT_INTEGERS = 2.0**53


type Habits = dict[str, Indices]
"""For each way to read an ambiguous spelling, each attribute's votes for it less those against."""


@dataclass(frozen=True)
class Values:
    """The literals that have a value."""

    rows: Indices
    """Their rows in the table of literals."""
    entity: Indices
    attribute: Indices
    number: Numbers
    """The value as a number, a date as its year and a fraction, or NaN for text."""
    text: pa.StringArray
    """One spelling for each value, never empty."""
    habits: Habits


def is_placeholder(texts: pa.StringArray) -> NDArray[np.bool_]:
    """Which texts are null, blank, or stand for a missing value."""
    return matches(texts.fill_null(""), _PLACEHOLDER)


def normalise(texts: pa.StringArray) -> pa.StringArray:
    """Lower-case words with one space between them, less accents and punctuation.

    A word keeps its signs, and a text that is all symbols keeps those. A placeholder is ''.
    """
    typed = pc.if_else(is_placeholder(texts), "", texts)
    # NFKD would spell a trade mark as two letters of the word before it.
    texts = pc.utf8_lower(pc.utf8_normalize(pc.replace_substring(typed, "™", ""), "NFKD"))
    texts = pc.replace_substring_regex(texts, r"[\x{300}-\x{36f}]+", "")
    texts = pc.replace_substring(texts, "\u2212", "-")
    narrowed = _narrowing(texts)
    plain = pc.replace_substring_regex(texts, narrowed(r"[^\pL\pN\pM]+"), " ")
    signed = pc.match_substring_regex(texts, _ANY_SIGN)
    if signed.true_count:
        signed = pc.match_substring_regex(texts, narrowed(f"{_SIGNED}|{_MINUS}"))
    if signed.true_count:
        pattern = narrowed(rf"({_MINUS}\w*)|({_SIGNED})|[^\pL\pN\pM]")
        kept = pc.replace_substring_regex(texts.filter(signed), pattern, r"\1\2 ")
        plain = pc.replace_with_mask(plain, signed, pc.replace_substring_regex(kept, " +", " "))
    plain = pc.utf8_trim(plain, " ")
    return pc.if_else(pc.equal(plain, ""), pc.utf8_trim_whitespace(texts), plain)


def _narrowing(texts: pa.StringArray) -> Callable[[str], str]:
    """What cuts a pattern's Unicode classes, which stand in brackets, to those that the texts need.

    Compiling a whole class takes a millisecond, and so far longer than searching a few texts.
    """
    if pc.string_is_ascii(texts).false_count:
        return lambda pattern: pattern
    return lambda pattern: (
        pattern.replace(r"\pL", "a-zA-Z").replace(r"\pN", "0-9").replace(r"\pM", "")
    )


def parse_values(literals: pa.Table, habits: Habits | None = None) -> Values:
    """Read the numbers, dates and texts in a graph's literals. Placeholders are left out.

    With the `habits` of earlier values, those decide how an ambiguous spelling is read.
    """
    attribute, habits = literals["attribute"].to_numpy(), dict(habits or {})
    typed = literals["value"].combine_chunks().fill_null("")
    short = pc.less_equal(pc.binary_length(typed), _MAX_LENGTH)
    numeric = pc.and_(short, pc.match_substring_regex(typed, _narrowing(typed)(r"[\pN]")))
    numeric = pc.and_(numeric, pc.not_equal(typed, "0000-00-00"))
    rows = np.flatnonzero(numeric)
    plain = pc.utf8_trim_whitespace(pc.utf8_lower(pc.utf8_normalize(typed.take(rows), "NFKC")))
    plain = pc.replace_substring(pc.replace_substring(plain, "\u2212", "-"), "\u2019", "'")

    is_habit = partial(_is_habit, habits, attribute[rows])
    (years, dates), amounts = _dates(plain, is_habit), _numbers(plain, is_habit)
    number = np.full(len(typed), np.nan)
    number[rows] = np.where(np.isnan(years), amounts, years)
    spelt = pc.coalesce(dates, pa.array(amounts, from_pandas=True).cast(pa.string()))

    text = pc.replace_with_mask(pa.nulls(len(typed), pa.string()), numeric, spelt)
    others = typed.filter(text.is_null()).dictionary_encode()
    text = pc.replace_with_mask(
        text, text.is_null(), normalise(others.dictionary).take(others.indices)
    )
    kept = np.flatnonzero(pc.not_equal(text, ""))
    entity = literals["entity"].to_numpy()
    return Values(kept, entity[kept], attribute[kept], number[kept], text.take(kept), habits)


def _numbers(texts: pa.StringArray, is_habit: _Vote) -> Numbers:
    point, comma = matches(texts, _DECIMAL_POINT), matches(texts, _DECIMAL_COMMA)
    as_comma = comma & (~point | is_habit("decimal comma", comma & ~point, point & ~comma))
    swapped = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ".")
    digits = pc.replace_substring_regex(pc.if_else(as_comma, swapped, texts), r"[,' ]|^\+", "")
    numbers = pc.if_else(point | comma, digits, "nan").cast(pa.float64()).to_numpy()
    # A run of digits that float64 can't hold is an identifier, and every digit of it counts.
    too_long = (np.abs(numbers) >= _EXACT_INTEGERS) & mask(pc.utf8_is_digit(texts))
    return np.where(too_long, np.nan, numbers + 0.0)


def _dates(texts: pa.StringArray, is_habit: _Vote) -> tuple[Numbers, pa.StringArray]:
    """Each date as a fractional year and as `yyyymmdd`; NaN and null for any other text."""
    year, month, day = np.full((3, len(texts)), np.nan)
    time = pa.nulls(len(texts), pa.string())
    for pattern in _DATES:
        found = pc.match_substring_regex(texts, f"^{pattern}{_TIME}$")
        if not len(rows := np.flatnonzero(found)):
            continue
        parts = pc.extract_regex(texts.take(rows), f"^{pattern}{_TIME}$")
        years, months, days = (_date_part(parts.field(name)) for name in ("year", "month", "day"))
        if pattern == _YEAR_LAST:
            month_first = is_habit("month first", rows[months > 12], rows[days > 12])[rows]
            months, days = np.where(month_first, (days, months), (months, days))
        if pattern == _COMPACT:
            possible = np.zeros(len(texts), bool)
            possible[rows] = (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)
            digits = mask(pc.utf8_is_digit(texts))
            years[~is_habit("compact dates", possible, digits & ~possible)[rows]] = np.nan
        year[rows], month[rows], day[rows] = years, months, days
        # Spreadsheets and databases add midnight to a plain date.
        clock = pc.replace_substring_regex(parts.field("time"), r"^12:00(:00)? ?am$|[0:.]+$", "")
        time = pc.replace_with_mask(time, found, clock)

    # Linear in days, so that a line maps them to a spreadsheet's serial numbers or to Unix time.
    elapsed = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).view("datetime64[M]")
    days = elapsed.astype("datetime64[D]").astype(np.int64) + np.maximum(day, 1) - 1
    number = np.where((month > 0) & ~np.isnan(year), 1970 + days / 365.2425, year)
    digits = np.where(month > 0, np.copysign(np.abs(year) * 10_000 + month * 100 + day, year), year)
    spelt = pa.array(digits, from_pandas=True).cast(pa.int64()).cast(pa.string())
    return number, pc.utf8_rtrim(pc.binary_join_element_wise(spelt, time, " "), " ")


def _date_part(texts: pa.StringArray) -> Numbers:
    """A year, month or day as a number, which is 0 where it is unknown."""
    named = pc.add(pc.index_in(texts, value_set=pa.array(_MONTHS)), 1).cast(pa.string())
    digits = pc.replace_substring_regex(pc.coalesce(named, texts), r"^$|.*#.*", "0")
    return np.array(digits.cast(pa.float64()))


def _is_habit(
    habits: Habits, attribute: Indices, habit: str, ayes: NDArray, noes: NDArray
) -> NDArray[np.bool_]:
    """For each value, whether more of its attribute's show the habit than speak against it.

    The `habits` gain these votes, unless they have earlier ones, which then count as well.
    """
    size = max(int(attribute.max(initial=0)) + 1, len(earlier := habits.get(habit, ())))
    votes = np.subtract(*(np.bincount(attribute[own], minlength=size) for own in (ayes, noes)))
    votes[: len(earlier)] += np.asarray(earlier, int)
    habits.setdefault(habit, votes)
    return votes[attribute] > 0
