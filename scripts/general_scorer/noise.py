"""Levels of noise, and the ways in which a source departs from the hidden facts."""

from collections.abc import Callable, Iterable
from datetime import date, timedelta
from random import Random
from string import ascii_lowercase, digits


def rate(rng: Random, most: float, absent: float = 0.3) -> float:
    """A level of noise for one job or source: none with chance `absent`, else up to `most`."""
    return 0.0 if rng.random() < absent else rng.uniform(0, most)


def spread(rng: Random, least: float, most: float) -> float:
    """A log-uniform draw."""
    return least * (most / least) ** rng.random()


def maybe(rng: Random, text: str, chance: float) -> str:
    return text if rng.random() < chance else ""


def kept(rng: Random, words: Iterable[str], chance: float) -> list[str]:
    return [word for word in words if rng.random() < chance]


def joined(*words: str) -> str:
    return " ".join(filter(None, words))


def typo(rng: Random, text: str, chance: float) -> str:
    """The text, perhaps with a character dropped, added, replaced, or swapped with the next."""
    if rng.random() >= chance or len(text) < 3:
        return text
    at = rng.randrange(len(text) - 1)
    first, second = text[at : at + 2]
    new = rng.choice(digits if first.isdigit() else ascii_lowercase)
    edit = rng.choice((second, first + new + second, new + second, second + first))
    return text[:at] + edit + text[at + 2 :]


def letter_case(rng: Random) -> Callable[[str], str]:
    """A source's habit with capitals."""
    return rng.choice((str.lower, str.lower, str.title, str.title, str.capitalize, str.upper))


def day(rng: Random, years: int = 90) -> date:
    return date(2005, 1, 1) - timedelta(rng.randrange(365 * years))
