"""Gazetteers: towns that share their names, or shops that share their street."""

from math import cos, radians
from random import Random

from noise import joined, letter_case, maybe, rate, spread, typo
from words import lexicon, word
from world import NAME, Plan, Source

Degrees = tuple[float, float]
_KM_A_DEGREE = 111


def somewhere(rng: Random, centre: Degrees, kilometres: float) -> Degrees:
    """A latitude and a longitude about this far from the centre."""
    north, east = (rng.gauss(0, kilometres / _KM_A_DEGREE) for _ in range(2))
    latitude = max(min(centre[0] + north, 75), -60)
    return latitude, (centre[1] + east / cos(radians(latitude)) + 180) % 360 - 180


def point(place: Degrees, decimals: int = 5) -> str:
    """As WKT."""
    return f"POINT({place[1]:.{decimals}f} {place[0]:.{decimals}f})"


def places(rng: Random, plan: Plan) -> list[Source]:
    extent = spread(rng, 3, 3000)
    centres = [somewhere(rng, (40, 10), extent) for _ in range(1 + plan.total // 40)]
    common, kinds = lexicon(rng, 5 + int(plan.total * spread(rng, 0.05, 2))), lexicon(rng, 12)
    repeated, tightness = rng.uniform(0.1, 1), spread(rng, 0.02, 0.5)
    world = [
        (
            common.one() if rng.random() < repeated else word(rng),
            kinds.one(),
            somewhere(rng, rng.choice(centres), extent * tightness),
        )
        for _ in range(plan.total)
    ]
    care, sources = rng.choice((0, 0.2, 1)), []
    for own in plan.deal(rng):
        source, case = Source(), letter_case(rng)
        typos, qualified, renamed, lost, misplaced = (
            care * rate(rng, most) for most in (0.2, 0.6, 0.1, 0.3, 0.03)
        )
        error, decimals = extent * spread(rng, 1e-5, 3e-3), rng.choice((3, 4, 6))
        with_kind = rng.random() < 0.4
        for key in own:
            name, kind, place = world[key]
            name = word(rng) if rng.random() < renamed else typo(rng, name, typos)
            off = extent if rng.random() < misplaced else error * spread(rng, 0.3, 3)
            row = {
                NAME: case(joined(name, maybe(rng, kind, qualified))),
                "kind": kind * with_kind,
                "position": maybe(rng, point(somewhere(rng, place, off), decimals), 1 - lost),
            }
            source.add(key, row)
        sources.append(source)
    return sources
