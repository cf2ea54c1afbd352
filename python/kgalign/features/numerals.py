"""The parts of a name that set it apart from the rest of its series: `11`, `VIII`, `C++`."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from kgalign.io.terms import matches

_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
# Up to 39, as `xl`, `li` and `mix` are more often words.
_ROMAN = {"x" * (number // 10) + _UNITS[number % 10]: str(number) for number in range(1, 40)}
_MARKED = r"[\d+#♯♭*-]|(^| )[ivx]{1,7}( |$)| [a-z]$"
_NUMERAL = re.compile(r"(-?)0*(\d+)|\w*[+#♯♭*]+|\w+-|(?<= )(?:[ivx]{2,7}\b|[a-z]$)")


def numerals(texts: pa.StringArray) -> pa.StringArray:
    """The numbers, the signed words and any last single letter of each normalised text.

    A Roman numeral is spelt in digits, so that `Henry VIII` agrees with `Henry 8`.
    """
    marked = matches(texts, _MARKED)
    found = [
        " ".join(
            part[1] + part[2] if part[2] else _ROMAN.get(part[0], part[0])
            for part in _NUMERAL.finditer(text)
        )
        for text in texts.filter(marked).to_pylist()
    ]
    blank = pa.repeat("", len(texts))
    return pc.replace_with_mask(blank, pa.array(marked), pa.array(found, pa.string()))


def series(texts: pa.StringArray) -> pa.StringArray:
    """Each normalised text without its numerals and spaces: what a whole series has in common."""
    return pc.replace_substring_regex(texts, r" ([ivx]{2,7}\b|[a-z]$)|[\d+#♯♭* -]", "")
