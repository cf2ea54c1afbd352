"""Pseudo-words with the lengths and frequencies of real ones."""

from collections.abc import Sequence
from itertools import accumulate
from random import Random

_ONSETS = [*"bcdfghjklmnprstvwzcdlmnprst", "br", "ch", "cl", "gr", "pr", "sh", "st", "th", "tr", ""]
_VOWELS = [*"aaaeeeeiiioouy", "ea", "ou", "ia"]
_CODAS = [*"nnrrlstmdx", "ng", "nt", "ck", *[""] * 14]


def word(rng: Random, syllables: int = 0) -> str:
    """A word of 2 to 12 letters."""
    count = syllables or rng.choice((1, 1, 2, 2, 2, 2, 3))
    text = "".join(rng.choice(part) for _ in range(count) for part in (_ONSETS, _VOWELS, _CODAS))
    return text[:12].ljust(2, "n")


class Zipf:
    """Draws texts, each with a chance that falls as a power of its rank."""

    def __init__(self, rng: Random, texts: Sequence[str]) -> None:
        self.rng, self.texts = rng, texts
        power = rng.uniform(0.7, 1.15)
        self._cumulative = list(accumulate((rank + 3) ** -power for rank in range(len(texts))))

    def some(self, fewest: int, most: int) -> list[str]:
        """Distinct texts. Repeats are dropped, so there may be fewer than asked for."""
        count = self.rng.randint(fewest, most)
        drawn = self.rng.choices(self.texts, cum_weights=self._cumulative, k=count)
        return list(dict.fromkeys(drawn))

    def one(self) -> str:
        return self.rng.choices(self.texts, cum_weights=self._cumulative)[0]


def lexicon(rng: Random, size: int, syllables: int = 0) -> Zipf:
    """About this many words, a quarter of which are another's stem with a common suffix."""
    suffixes = [rng.choice(_VOWELS) + rng.choice(_CODAS) for _ in range(8)]
    words = [word(rng, syllables)]
    for _ in range(size - 1):
        derived = not syllables and rng.random() < 0.25
        stem = rng.choice(words)[:8]
        words.append(stem + rng.choice(suffixes) if derived else word(rng, syllables))
    return Zipf(rng, list(dict.fromkeys(words)))


def prose(content: Zipf, function_words: Zipf, fewest: int, most: int) -> list[str]:
    """Content words, with a short common word between some of them."""
    first, *others = content.some(fewest, most)
    words = [first]
    for other in others:
        words += [function_words.one(), other] if content.rng.random() < 0.3 else [other]
    return words
