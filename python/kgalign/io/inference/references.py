"""Whether a column's cells are the keys of a table, or just spelt like them.

A count of 2 children is also the key of row 2, so whole numbers need more to show than a match.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.graph import Indices
from kgalign.io.inference import words
from kgalign.io.terms import matches

_MOST = 0.5
"""The share of a column's values that must be keys, if its name says that it refers to them."""
_NEARLY_ALL = 0.9
"""The same, if only its values say so. The rest allows for `NULL` and for rows that are gone."""
_CHANCE = 1e-4
"""Numbers refer to keys if they would so seldom all hit one by chance."""
_SPREAD_VALUES = 20
"""Fewer numbers than this can span a table's keys by chance, as the grades of a small class do."""
_REACH = 0.8
"""Ten references that are drawn evenly get this far up a table's keys nine times in ten."""
_NAMES_KEPT = 1 << 12
_WHOLE = re.compile(r"\d{1,18}")
_SHORTEST_CODE = 2
"""Keys of one letter are as easily met by a grade or a sex."""


@dataclass(eq=False)
class Target:
    """A table that columns may refer to."""

    name: str
    key: str
    keys: pa.Array
    found: set[str]
    """Those of its keys that occur in any column's sample."""

    def share(self, values: set[str]) -> float:
        return len(values & self.found) / len(values)

    @cached_property
    def numbers(self) -> Indices:
        whole = self.keys.filter(matches(self.keys, f"^{_WHOLE.pattern}$"))
        return np.sort(pc.cast(whole, pa.int64()).to_numpy())

    def could_be_chance(self, values: set[str]) -> bool:
        if all(len(value) < _SHORTEST_CODE for value in values):
            return True
        if not (numbers := _numbers(values)):
            return False
        low, high = np.searchsorted(self.numbers, [numbers[0], numbers[-1] + 1])
        density = float((high - low) / (numbers[-1] + 1 - numbers[0]))
        return density > _MOST or density ** len(numbers) > _CHANCE

    def reach(self, values: set[str]) -> tuple[float, float]:
        """What share of the keys lie below the least of these numbers, and up to the greatest."""
        if not (numbers := _numbers(values)):
            return 0, 0
        low, high = np.searchsorted(self.numbers, [numbers[0], numbers[-1] + 1]) / len(self.keys)
        return low, high


def _numbers(values: set[str]) -> list[int]:
    """The values, sorted, if most are whole numbers."""
    numbers = sorted(int(value) for value in values if _WHOLE.fullmatch(value))
    return numbers if len(numbers) >= _MOST * len(values) else []


def _stem(column: str) -> list[str]:
    own = words.words(column)
    return own[:-1] if own[-1:] and own[-1] in words.KEY_ENDINGS | {"code", "ref", "no"} else own


def naming(column: str, table: str) -> int:
    """How well a column's name says that it refers to a table, as `home_club_id` does to `clubs`.

    It is 0 if it does not, and highest for the longest whole name: `order_items` before `items`.
    """
    endings, is_bare = _endings(column)
    for rank, plural, singulars in _forms(table):
        shared = endings & singulars
        is_count = is_bare and shared == {plural} and len(singulars) > 1  # As `orders` is.
        if shared and not is_count:
            return rank
    return 0


@lru_cache(_NAMES_KEPT)
def _endings(column: str) -> tuple[set[str], bool]:
    """The ways to end a column's name before any `id`, and whether it has none."""
    own = _stem(column)
    endings = {"".join(own[start:]) for start in range(len(own))}
    return endings | {ending.removesuffix("id") for ending in endings}, own == words.words(column)


@lru_cache(_NAMES_KEPT)
def _forms(table: str) -> list[tuple[int, str, set[str]]]:
    own = words.words(table)
    plurals = (
        (2 * (len(own) - start) + (start == 0), "".join(own[start:])) for start in range(len(own))
    )
    return [(rank, plural, words.singular(plural)) for rank, plural in plurals]


def is_kin(column: str) -> bool:
    own = _stem(column)
    return "".join(own) in words.KIN or not words.KIN.isdisjoint(own[-1:])


def _kin(column: str, values: set[str], own: Target, others: Sequence[Target]) -> list[Target]:
    """The table that a column such as `manager` refers to, if its name says so."""
    if not is_kin(column):
        return []
    shares = {target: target.share(values) for target in (own, *others)}
    most = max(shares.values())
    best = [target for target, share in shares.items() if share == most]
    people = [
        target for target in best if any(naming(f"{w} id", target.name) for w in words.PEOPLE)
    ]
    if own not in people and len(people) == 1 and words.KIN_OF_THINGS.isdisjoint(_stem(column)):
        return people
    return [own] if own in best else []


def targets_of(
    column: str, values: set[str], own: Target, others: Sequence[Target], mixed: bool = False
) -> tuple[list[Target], bool]:
    """The tables that a column may refer to, and whether that is sure: then there is one at most.

    A `mixed` column may hold values among its references.
    """
    if not values:
        return [], True
    is_called_key = words.is_key_word(column)

    def is_named(target: Target) -> int:
        is_its_key = target.key == column and words.squeezed(column) not in words.KEYS
        return naming(column, target.name) + is_its_key

    named = sorted(filter(is_named, [*others, own] if others else []), key=is_named, reverse=True)
    for target in (*named, *_kin(column, values, own, others)):
        if target.share(values) >= _MOST:
            return [target], True
    if named and is_called_key and named[0].share(values):
        return named[:1], False

    is_numbers = bool(_numbers(values))
    tables = [own, *others] if is_called_key or is_kin(column) or not is_numbers else [own]
    fitting = [
        target for target in tables if target.share(values) >= (_MOST if mixed else _NEARLY_ALL)
    ]
    if clear := [target for target in fitting if not target.could_be_chance(values)]:
        return clear, len(clear) == 1
    if (is_called_key or is_kin(column)) and (foreign := [t for t in fitting if t is not own]):
        # References run up to a table's last rows. Those to a smaller table stop far short.
        reached = [target for target in foreign if target.reach(values)[1] >= _REACH]
        return (reached, True) if len(reached) == 1 else (foreign, False)
    is_quantity = not words.QUANTITIES.isdisjoint(words.words(column))
    if own in fitting and len(values) >= _SPREAD_VALUES and not is_quantity:
        low, high = own.reach(values)
        if high - low >= _NEARLY_ALL:
            return [own], False
    return [], True
