"""Two bibliographies, with republished papers, recurring columns and papers in parts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from noise import joined, letter_case, maybe, rate, spread, typo
from words import Zipf, lexicon, prose
from world import NAME, Plan, Source, populate


@dataclass(frozen=True)
class Paper:
    title: str
    subtitle: str
    authors: list[str]
    venue: int
    year: int


def papers(rng: Random, plan: Plan) -> list[Source]:
    words, little = lexicon(rng, int(spread(rng, 800, 4000))), lexicon(rng, 8, syllables=1)
    given, surnames = lexicon(rng, 400), lexicon(rng, 30 + plan.total // 2)
    authors = Zipf(rng, [joined(given.one(), surnames.one()) for _ in range(30 + plan.total)])
    venues = [words.some(3, 6) for _ in range(int(spread(rng, 3, 40)))]
    years = range(2005 - rng.randint(5, 30), 2005)
    columns = Zipf(rng, [joined(*words.some(1, 3)) for _ in range(2 + plan.total // 300)])
    republished, recurring, related = rng.uniform(0.01, 0.05), rate(rng, 0.015), rate(rng, 0.3, 0)

    def text(fewest: int, most: int) -> str:
        return joined(*prose(words, little, fewest, most))

    def family() -> Iterator[Paper]:
        subtitle, venue = maybe(rng, text(2, 5), 0.25), rng.randrange(len(venues))
        paper = Paper(text(3, 9), subtitle, authors.some(1, 5), venue, rng.choice(years))
        if rng.random() < recurring:
            column = Paper(columns.one(), "", paper.authors[:1], venue, paper.year)
            yield from (replace(column, year=paper.year + n) for n in range(rng.randint(2, 7)))
        elif rng.random() < 0.01:
            yield from (replace(paper, title=f"{paper.title}, part {n}") for n in ("I", "II"))
        else:
            yield paper
            later = replace(paper, venue=(venue + 1) % len(venues), year=paper.year + 1)
            if rng.random() < republished:
                yield replace(later, title=joined(paper.title, maybe(rng, words.one(), 0.3)))
            while rng.random() < related:
                topic = paper.title.split()[rng.randrange(3) :][: rng.randint(2, 5)]
                team = list(dict.fromkeys(paper.authors[:3] + authors.some(0, 2)))
                yield replace(later, title=joined(text(1, 4), *topic), subtitle="", authors=team)

    world = populate(rng, plan.total, 1, family)
    sources = []
    for own in plan.deal(rng):
        source, case, typos = Source(), letter_case(rng), rate(rng, 0.15)
        dropped, reordered, initials = rate(rng, 0.5), rate(rng, 1), rng.choice((0, 0, 0.2, 1))
        cut, remarked, remarks = rate(rng, 0.2, 0.6), rate(rng, 0.06), lexicon(rng, 5)
        letters, prefix = rng.choice((1, 4, 12)), maybe(rng, text(1, 3), 0.5)
        spelt = [("" if letters == 1 else " ").join(w[:letters] for w in v) for v in venues]
        credited, placed, dated = (
            rng.choices((1, rng.random(), 0), (7, 2, 1))[0] for _ in range(3)
        )
        for key in own:
            paper = world[key]
            title = paper.title + maybe(rng, f": {paper.subtitle}", bool(paper.subtitle) - dropped)
            title = joined(title, maybe(rng, f"({remarks.one()})", remarked))
            team = paper.authors[:2] if rng.random() < cut else paper.authors
            team = rng.sample(team, len(team)) if rng.random() < reordered else team
            team = [f"{a[0]}. {a.split()[1]}" if rng.random() < initials else a for a in team]
            values = {
                NAME: case(typo(rng, title, typos)),
                "authors": maybe(rng, typo(rng, ", ".join(team), typos).title(), credited),
                "venue": maybe(rng, case(joined(prefix, spelt[paper.venue])), placed),
                "year": maybe(rng, str(paper.year), dated),
            }
            source.add(key, values)
        sources.append(source)
    return sources
