"""Two ontologies of one field, whose terms are named after their parents."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from noise import joined, letter_case, rate, typo
from words import lexicon, word
from world import NAME, SYNONYM, Plan, Source


@dataclass(frozen=True)
class Term:
    words: tuple[str, ...]
    """Modifiers, and then the head word."""
    alias: tuple[str, ...]
    """A name of another origin."""
    parent: int
    whole: int
    """The term that this one is a part of, or -1."""


def ontology(rng: Random, plan: Plan) -> list[Source]:
    world, ending = _terms(rng, plan.total), word(rng, 1)[-2:]

    def reworded(term: Term) -> str:
        *modifiers, head = term.words
        if not modifiers:
            return rng.choice((joined(head, world[0].words[0]), head + ending, joined(*term.alias)))
        forms = (
            modifiers if len(modifiers) > 1 else [*term.words, world[0].words[0]],
            [head, "of", *modifiers],
            [*modifiers[:-1], modifiers[-1][:7] + ending, head],
            [*modifiers, term.alias[-1]],
            term.alias,
        )
        return joined(*rng.choice(forms))

    sources = []
    with_synonyms = rng.choice(((0, 1), (1, 0), (1, 1)))
    for own, has_synonyms in zip(plan.deal(rng, hubs=3), with_synonyms, strict=True):
        source, case, typos = Source(), letter_case(rng), rate(rng, 0.04)
        departs, synonyms = rng.uniform(0.12, 0.3), rng.uniform(0.1, 0.6) * has_synonyms
        placed, parts = rng.uniform(0.7, 1), rate(rng, 0.9, 0.15)
        for key in own:
            usual = joined(*world[key].words)
            name = reworded(world[key]) if rng.random() < departs else usual
            source.add(key, {NAME: case(typo(rng, name, typos))})
            while rng.random() < synonyms:
                other = usual if rng.random() < 0.4 else reworded(world[key])
                source.add(key, {SYNONYM: case(other) if other != name else ""})
        for key in own:
            term = world[key]
            for relation, above in (("subclass", term.parent), ("part", term.whole)):
                # A source that lacks a term, or skips its level, goes on to that term's parent.
                while above >= 0 and (above not in source.facts or rng.random() > placed):
                    above = world[above].parent
                if relation == "subclass" or rng.random() < parts:
                    source.link(key, relation, above)
        sources.append(source)
    return sources


def _terms(rng: Random, total: int) -> list[Term]:
    heads, modifiers = lexicon(rng, 20 + total // 15), lexicon(rng, 40 + total // 4)
    opposites = [(word(rng), word(rng)) for _ in range(5)]
    compositional = rng.uniform(0.4, 0.8)
    world, taken = [Term((word(rng),), (word(rng),), -1, -1)], set()

    def children(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        style = rng.random()
        if len(words) > 4 or rng.random() > compositional:
            for _ in range(rng.randint(1, 4)):
                yield (word(rng, 3), *rng.choice(((), words[-1:], (heads.one(),))))
        elif style < 0.25:
            yield from ((side, *words) for side in rng.choice(opposites))
        elif style < 0.32:
            yield from ((*words[:-1], str(n), words[-1]) for n in range(1, rng.randint(3, 10)))
        elif style < 0.7:
            yield from ((modifier, *words) for modifier in modifiers.some(1, 4))
        else:
            yield from ((*words, head) for head in heads.some(1, 3))

    while len(world) < total:
        parent, whole = (int(len(world) * rng.random() ** 2) for _ in range(2))
        for words in children(world[parent].words):
            if words not in taken:
                taken.add(words)
                world.append(Term(words, (word(rng, 2), heads.one()), parent, whole))
    return world[:total]
