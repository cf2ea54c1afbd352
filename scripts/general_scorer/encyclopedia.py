"""An encyclopedia's graph in two languages, with long series of similar names."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from random import Random
from string import ascii_lowercase

from noise import day, joined, maybe, rate, spread, typo
from words import lexicon, word
from world import NAME, Plan, Source, populate

_NUMERALS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")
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
    valued = rng.uniform(0.1, 0.6) * (rng.random() < (0.25 if script == "same" else 0.6))
    facts = [(day(rng, 200).isoformat(), str(int(spread(rng, 10, 1e6)))) for _ in world]
    sources = []
    for foreign, own in enumerate(dealt):
        source, known, errors = Source(), rng.uniform(0.3, 0.8), rng.uniform(0.01, 0.15)
        names = _names(rng, [world[key] for key in own], bool(foreign))
        for key, name in zip(own, names, strict=True):
            name = name.translate(_OTHER_SCRIPT) if foreign and script == "other" else name
            source.add(key, {NAME: "" if script == "none" else name[0].upper() + name[1:]})
            for attribute, value in zip(("date", "number"), facts[key], strict=True):
                source.add(key, {attribute: maybe(rng, typo(rng, value, errors), valued)})
        relations, variants = rng.randint(8, 64), rng.randint(1, 3)
        private = [edge for edge in edges(own, degree * known) if not shared.issuperset(edge)]
        for head, tail in [edge for edge in common if rng.random() < known] + private:
            relation = (8 * world[head].kind + world[tail].kind) % relations
            source.link(head, f"relation {relation}.{(head + tail) % variants}", tail)
        sources.append(source)
    return sources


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
            yield from (replace(first, proper=f"{name} {n}", generic=title) for n in _NUMERALS)
        else:  # a concept
            yield replace(first, proper="", generic=(name, *words[1:]))

    return populate(rng, total, rng.uniform(0.6, 0.9), family, most=20)


def _names(rng: Random, articles: list[Article], foreign: bool) -> Iterator[str]:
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
        if name in taken or rng.random() < qualified:
            name += f" ({qualifiers.one()})"
        taken.add(name)
        yield name
