"""Bare lists of names, in which a numeral, a letter or a sign may be all that tells two apart."""

from collections.abc import Iterator
from random import Random
from string import ascii_uppercase

from noise import joined, letter_case, maybe, rate, spread, typo
from words import lexicon, word
from world import NAME, Plan, Source, populate

NUMERALS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")


def lists(rng: Random, plan: Plan) -> list[Source]:
    common, suffixes = lexicon(rng, int(spread(rng, 30, 3000))), lexicon(rng, 6, syllables=1)
    in_series, shared_words = spread(rng, 0.01, 0.4), rng.uniform(0, 2)

    def family() -> Iterator[str]:
        words = [word(rng), *common.some(0, round(shared_words + rng.random()))]
        stem = (
            joined(*rng.sample(words, len(words))) if len(words) > 1 else joined(*words, word(rng))
        )
        if rng.random() >= in_series:
            yield stem
            return
        year = rng.randint(1950, 2010)
        endings = rng.choice(
            (
                [f" {numeral}" for numeral in NUMERALS[rng.randrange(6) :]],
                [f" {number}" for number in range(rng.choice((1, year)), year + 12)][:12],
                [f" {letter}" for letter in ascii_uppercase[:8]],
                ["", "++", "#", "+", "-"],
                ["", *(f" {other}" for other in common.some(6, 6))],
            )
        )
        yield from (stem + ending for ending in endings)

    world = populate(rng, plan.total, 0.75, family)
    care, sources = rng.choice((0, 0, 0.1, 0.4, 1)), []
    for own in plan.deal(rng):
        source, case = Source(), letter_case(rng)
        typos, suffixed, turned, cut = (care * rate(rng, most) for most in (0.4, 0.6, 0.3, 0.15))
        for key in own:
            words = world[key].split()
            words = words[1:] + words[:1] if rng.random() < turned else words
            words = words[1:] if len(words) > 2 and rng.random() < cut else words
            name = joined(typo(rng, joined(*words), typos), maybe(rng, suffixes.one(), suffixed))
            source.add(key, {NAME: case(name)})
        sources.append(source)
    return sources
