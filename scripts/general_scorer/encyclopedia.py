"""An encyclopedia's graph in two languages, with long series of similar names."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from itertools import accumulate
from random import Random
from string import ascii_lowercase
from typing import Any

from lists import NUMERALS
from noise import day, joined, rate, spread, typo
from places import point, somewhere
from words import lexicon, word
from world import NAME, Plan, Source, populate

_ATTRIBUTES = ("born", "height", "population", "area", "position", "founded", "length")
_OTHER_SCRIPT = str.maketrans(ascii_lowercase, "абвгдежзиклмнопрстуфхцчшэю")


@dataclass(frozen=True)
class Article:
    proper: str
    """The part of the name that languages share."""
    generic: tuple[str, ...]
    """The words that they translate."""
    kind: int
    community: int
    hubs: tuple[int, ...]
    """Neighbours that the whole family shares."""


def encyclopedia(rng: Random, plan: Plan) -> list[Source]:
    hubs = 2 + plan.total // rng.randint(30, 120)
    world, dealt = _articles(rng, plan.total, hubs), plan.deal(rng, hubs)
    popularity = [rng.paretovariate(1.5) * (15 if n < hubs else 1) for n in range(plan.total)]
    degree, local = spread(rng, 1, 12), rng.uniform(0.4, 0.9)

    def edges(members: list[int], each: float) -> Iterator[tuple[int, int]]:
        """Edges to popular entities, most of them within a community."""
        communities = defaultdict(list)
        for member in members:
            communities[world[member].community].append(member)
        for pool, share in [(members, 1 - local), *((c, local) for c in communities.values())]:
            count = int(len(pool) * each * share + rng.random()) if len(pool) > 1 else 0
            weights = list(accumulate(popularity[member] for member in pool))
            if count:
                tails = rng.choices(pool, cum_weights=weights, k=count)
                yield from zip(rng.choices(pool, k=count), tails, strict=True)

    # Only edges between shared entities can be in both sources, so only those are drawn once.
    shared = set(dealt[0][: plan.shared])
    common = list(edges(sorted(shared), degree * (plan.shared / plan.small) ** 0.5))
    common += [(n, hub) for n, article in enumerate(world) for hub in article.hubs]
    common += [(n, n - 1) for n in range(1, plan.total) if world[n].hubs is world[n - 1].hubs]
    script = rng.choices(("same", "other", "none"), (8, 1, 1))[0]
    valued = rng.uniform(0.15, 0.9) * (rng.random() < 0.55)
    facts = [_facts(rng, article) for article in world]
    # Most encyclopedias qualify a title that another article has, even one that is not in the job.
    titles = Counter((article.proper, article.generic) for article in world)
    ambiguous = {title for title, count in titles.items() if count > 1 and rng.random() < 0.98}
    sources = []
    for foreign, own in enumerate(dealt):
        source, known, errors = Source(), rng.uniform(0.3, 0.8), rng.uniform(0.01, 0.15)
        names = _names(rng, [world[key] for key in own], bool(foreign), ambiguous)
        spellings = {attribute: _spelling(rng, attribute) for attribute in _ATTRIBUTES}
        for key, name in zip(own, names, strict=True):
            name = name.translate(_OTHER_SCRIPT) if foreign and script == "other" else name
            source.add(key, {NAME: "" if script == "none" else name[0].upper() + name[1:]})
            for attribute, value in facts[key].items():
                if rng.random() < valued:
                    wrong = (
                        rng.choice(facts).get(attribute, value) if rng.random() < errors else None
                    )
                    source.add(key, {attribute: spellings[attribute](wrong or value)})
        relations, variants = rng.randint(8, 64), rng.randint(1, 3)
        private = [edge for edge in edges(own, degree * known) if not shared.issuperset(edge)]
        for head, tail in [edge for edge in common if rng.random() < known] + private:
            relation = (8 * world[head].kind + world[tail].kind) % relations
            source.link(head, f"relation {relation}.{(head + tail) % variants}", tail)
        sources.append(source)
    return sources


def _facts(rng: Random, article: Article) -> dict[str, Any]:
    """People have birthdays and heights, places have sizes and positions, and others a year."""
    if article.kind < 2:
        return {"born": day(rng, 100), "height": round(rng.gauss(1.75, 0.1), 2)}
    if article.kind in (2, 4):
        place = somewhere(Random(article.community), (20, 0), 6000)
        return {
            "population": round(spread(rng, 100, 1e7)),
            "area": spread(rng, 1, 1e4),
            "position": somewhere(rng, place, 100),
        }
    return {"founded": day(rng, 60), "length": rng.randint(60, 180)}


def _spelling(rng: Random, attribute: str) -> Callable[[Any], str]:
    """How one source writes an attribute: exactly, roughly, in other units, or not at all."""
    style = rng.choices(("exact", "rough", "other", "none"), (5, 2, 1, 1))[0]
    unit, drift = rng.choice((60, 2.59, 1e3)), rate(rng, 0.05, 0.5)

    def spelt(value: Any) -> str:
        if style == "none":
            return ""
        if attribute == "position":
            return point(somewhere(rng, value, spread(rng, 0.01, 10) * (rng.random() < 10 * drift)))
        if isinstance(value, date):
            fraction = f"{value.year + (value.month - 1) / 12:.4f}"
            return {"exact": value.isoformat(), "rough": str(value.year), "other": fraction}[style]
        value *= rng.gauss(1, drift) if rng.random() < 0.5 else 1
        return f"{value * (unit if style == 'other' else 1):.{3 if style == 'rough' else 8}g}"

    return spelt


def _articles(rng: Random, total: int, hubs: int) -> list[Article]:
    given, proper = lexicon(rng, 300), lexicon(rng, 200 + total // 2)
    generic, plain = lexicon(rng, rng.randint(40, 300)), rng.uniform(0.75, 0.96)
    communities = 1 + total // rng.randint(15, 150)

    def family() -> Iterator[Article]:
        community = rng.randrange(communities)
        near = (community % hubs, *rng.choices(range(hubs), k=rng.randint(0, 2)))
        name, words = word(rng, rng.randint(2, 3)), tuple(generic.some(1, 3))
        kind = rng.randrange(3) if rng.random() < plain else rng.randrange(3, 7)
        first, year = Article(name, (), kind, community, near), rng.randint(1950, 2005)
        if kind < 2:  # people of one surname
            surname = rng.choice((name, proper.one()))
            for other in given.some(1, rng.choice((1, 1, 4))):
                yield replace(first, proper=joined(other, surname))
        elif kind == 2:  # a place, then its club and its university
            yield first
            for _ in range(rng.choice((0, 0, 1, 3))):
                yield replace(first, generic=tuple(generic.some(1, 2)), kind=7)
        elif kind == 3:  # a yearly event
            yield from (replace(first, proper=str(year + n), generic=words) for n in range(20))
        elif kind == 4:  # the same thing in each of several places
            yield from (replace(first, proper=p, generic=words) for p in proper.some(2, 12))
        elif kind == 5:  # a dynasty
            title = words[: rng.randrange(2)]
            yield from (replace(first, proper=f"{name} {n}", generic=title) for n in NUMERALS)
        else:  # a concept
            yield replace(first, proper="", generic=(name, *words[1:]))

    return populate(rng, total, rng.uniform(0.6, 0.9), family, most=20)


def _names(
    rng: Random, articles: list[Article], foreign: bool, ambiguous: set[tuple[str, tuple[str, ...]]]
) -> Iterator[str]:
    """What one language calls the articles. A title that is taken gets a qualifier."""
    cognates, qualified = rng.uniform(0.2, 0.7), rng.uniform(0.01, 0.08)
    respelt, renamed = rate(rng, 0.15, 0) * foreign, rate(rng, 0.08, 0) * foreign
    of, qualifiers, taken = word(rng, 1)[:2], lexicon(rng, 25), set()
    layouts = [rng.choice(("{0} {1}", "{1} {0}", f"{{0}} {of} {{1}}")) for _ in range(8)]
    step = rng.choice((1, -1))

    @cache
    def translated(text: str) -> str:
        if rng.random() < cognates:
            return text[: max(3, len(text) - 2)] + rng.choice(("", "e", "ia", "que"))
        return word(rng)

    for article in articles:
        generic = joined(*(translated(w) if foreign else w for w in article.generic[::step]))
        proper = word(rng) if rng.random() < renamed else typo(rng, article.proper, respelt)
        both = generic and proper
        name = layouts[article.kind].format(generic, proper) if both else generic or proper
        if (
            name in taken
            or (article.proper, article.generic) in ambiguous
            or rng.random() < qualified
        ):
            name += f" ({qualifiers.one()})"
        taken.add(name)
        yield name
