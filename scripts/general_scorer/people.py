"""Registers of people: as flat tables, or as records that point to nodes of their own."""

from collections.abc import Callable, Iterator
from random import Random

from noise import day, joined, letter_case, maybe, rate, spread, typo
from words import lexicon, word
from world import NAME, TYPE, Plan, Source, populate

type Record = dict[str, str]

_ADDRESS = ("number", "street", "city", "postcode", "region")
_PERSONAL = ("born", "id", "phone", "sex")
_CLEAN = 0.25  # of jobs, in which both sources are copies of one register


def people(rng: Random, plan: Plan) -> list[Source]:
    world = _population(rng, plan.total)
    columns = rng.sample(_ADDRESS + _PERSONAL, rng.choice((0, 1, 2, 3, 4, 5, 7, 9)))
    scales = [spread(rng, 2, 3000) for _ in range(rng.choice((0, 0, 0, 3, 8)))]
    statistics = [[scale * rng.random() ** 3 for scale in scales] for _ in world]
    sources, clean = [], rng.random() < _CLEAN
    for own in plan.deal(rng):
        source = Source()
        clerk = _clerk(rng, source, [c for c in columns if rng.random() < 0.9], clean)
        # A statistic is exact, noisy, or (None) of another matter altogether.
        errors = [rng.choice((0, 0, 0.03, 0.2, None)) for _ in scales]
        for key in own:
            source.add(key, clerk(world[key]))
            for column, error in enumerate(errors):
                value = statistics[rng.randrange(len(world)) if error is None else key][column]
                source.add(key, {f"statistic {column}": f"{value * rng.gauss(1, error or 0):.0f}"})
        sources.append(source)
    return sources


def records(rng: Random, plan: Plan) -> list[Source]:
    """People who each have an address node, or firms that each have a head.

    Every record is two entities. The two classes, where there are any, are true links at any
    overlap.
    """
    firms, classes = rng.random() < 0.5, [word(rng), word(rng)] if rng.random() < 0.7 else []
    small, large = ((size - len(classes)) // 2 for size in (plan.small, plan.large))
    plan = Plan(small, large, round(small * plan.shared / plan.small))
    world, successors = _population(rng, plan.total), _population(rng, plan.total)
    trades, forms = lexicon(rng, 60), lexicon(rng, 4, syllables=1)
    titles = [joined(rng.choice(world)["family"], *trades.some(1, 2)) for _ in world]
    address = ["street", *rng.sample(_ADDRESS, rng.randint(1, 5))]
    personal = rng.sample(_PERSONAL, rng.randint(0, 4))
    sources, clean = [], rng.random() < _CLEAN
    for own, turnover in zip(plan.deal(rng), (0, rng.uniform(0.05, 0.35) * firms), strict=True):
        source, with_form = Source(), rng.random()
        person = _clerk(rng, source, personal, clean)
        place = _clerk(rng, source, address, clean, named=False)
        for name in classes:
            source.add(name, {NAME: name})
        for key in own:
            replaced = rng.random() < turnover
            head, other = ("person", key, replaced), ("other", key)
            source.add(head, person((successors if replaced else world)[key]))
            source.add(other, place(world[key]))
            if firms:
                source.add(other, {NAME: joined(titles[key], maybe(rng, forms.one(), with_form))})
            source.link(*((other, "head", head) if firms else (head, "address", other)))
            for node, name in zip((head, other), classes, strict=False):
                source.link(node, TYPE, name)
        sources.append(source)
    return sources


def _population(rng: Random, total: int) -> list[Record]:
    """Households, whose members share a family name and an address, and some a birthday."""
    given = lexicon(rng, int(spread(rng, 150, 2000)))
    surnames = lexicon(rng, int(spread(rng, 600, 5000)))
    streets, roads = lexicon(rng, 20 + total // 3), lexicon(rng, 8, syllables=1)
    cities, regions = lexicon(rng, int(spread(rng, 10, 800))), lexicon(rng, 10, syllables=1)
    homes = {city: (rng.randrange(1000, 9990), regions.one()) for city in cities.texts}
    years, double = rng.choice((20, 60, 90)), rate(rng, 0.3)

    def household() -> Iterator[Record]:
        city, born = cities.one(), day(rng, years)
        shared = {
            "family": joined(surnames.one(), maybe(rng, surnames.one(), double)),
            "number": str(int(spread(rng, 1, 400))),
            "street": joined(streets.one(), roads.one()),
            "city": city,
            "postcode": str(homes[city][0] + rng.randrange(10)),
            "region": homes[city][1],
        }
        for first in given.some(8, 8):
            born = born if rng.random() < 0.05 else day(rng, years)
            yield shared | {
                "given": first,
                "middle": maybe(rng, given.one(), 0.6),
                "born": born.isoformat(),
                "id": str(rng.randrange(10**6, 10**7)),
                "phone": f"0{homes[city][0] % 90} {rng.randrange(10**6, 10**7)}",
                "sex": "fm"[len(first) % 2],
            }

    return populate(rng, total, rate(rng, 0.6, 0.15), household, most=5)


def _clerk(
    rng: Random, source: Source, columns: list[str], clean: bool, named: bool = True
) -> Callable[[Record], Record]:
    """One source's way of writing a person down."""
    care, case = rng.choice((0.05, 0.3, 1)) * (not clean), letter_case(rng)
    typos, wrong, swapped, nicknames = (care * rate(rng, r, 0.1) for r in (0.35, 0.1, 0.08, 0.2))
    missing = {column: rate(rng, 0.6 * care) for column in columns}
    middles, initials = rate(rng, 1, 0.7), rng.choice((0,) * 12 + (0.05, 0.1, 0.3, 1))
    if clean:
        middles = initials = 0
    layout = rng.choice(("{} {}", "{} {}", "{1}, {0}", "", ""))
    dashes, one_line = rng.choice(("-", "-", "-", "")), rng.random() < 0.25
    if named and not layout and rng.random() < 0.8:
        source.name_parts = ("given", "family")
    previous: Record = {}

    def write(person: Record) -> Record:
        nonlocal previous
        row = {}
        for column in columns:
            value = (previous or person)[column] if rng.random() < wrong else person[column]
            value = typo(rng, value.replace("-", dashes), typos / 2)
            row[column] = maybe(rng, case(value), 1 - missing[column])
        previous = person
        if one_line and "street" in row:
            row["street"] = joined(row.pop("number", ""), row["street"])
        if not named:
            return row
        given = person["given"][:3] + "y" if rng.random() < nicknames else person["given"]
        given = given[0] + "." if rng.random() < initials else given
        given = joined(given, maybe(rng, person["middle"], middles))
        family = (
            person["family"].split()[-1] if rng.random() < 0.2 * (not clean) else person["family"]
        )
        parts = [case(typo(rng, part, typos)) for part in (given, family)]
        given, family = parts[::-1] if rng.random() < swapped else parts
        name = (
            {NAME: layout.format(given, family)} if layout else {"given": given, "family": family}
        )
        return row | name

    return write
