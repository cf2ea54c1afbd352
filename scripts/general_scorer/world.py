"""Dealing a hidden world's entities to two sources, and what each source then says of them."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from math import log1p
from random import Random

NAME, SYNONYM, TYPE = "name", "synonym", "type"


class Duplicate(int):
    """A hidden entity's number, which as a key is unlike any other."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


@dataclass(frozen=True)
class Plan:
    """How many entities the two sources have, and how many of those are in both."""

    small: int
    large: int
    shared: int
    repeats: tuple[float, ...] = (0, 0)
    """For each source, the mean number of an entity's duplicates. There may be more than two."""

    @property
    def total(self) -> int:
        return self.small + self.large - self.shared

    def deal(self, rng: Random, hubs: int = 0) -> list[list[int]]:
        """Each source's hidden entities, the shared ones first.

        The first `hubs` entities are shared, up to a third of all that are. The rest fall at
        random, so that siblings land in different sources.
        """
        hubs = min(hubs, -(-self.shared // 3))
        order = [*range(hubs), *rng.sample(range(hubs, self.total), self.total - hubs)]
        dealt = [order[: self.small], order[: self.shared] + order[self.small :]]
        for _ in self.repeats[2:]:
            kept = rng.uniform(0.4, 1)
            dealt.append([key for key in rng.choice(dealt[:2]) if rng.random() < kept])
        for own, repeats in zip(dealt, self.repeats, strict=True):
            if repeats:
                counts = [int(rng.expovariate(log1p(1 / repeats))) for _ in own]
                own += [
                    Duplicate(key) for key, n in zip(own, counts, strict=True) for _ in range(n)
                ]
        return dealt


@dataclass
class Source:
    """One side of a job. An entity's key is hidden, and is the same in both sources."""

    facts: dict[Hashable, list[tuple[str, str]]] = field(default_factory=dict)
    edges: list[tuple[Hashable, str, Hashable]] = field(default_factory=list)
    name_parts: tuple[str, ...] = ()
    """Attributes that are known to make up a name."""

    def add(self, key: Hashable, values: dict[str, str]) -> None:
        """Declare an entity, or say more of it. An empty text is no value."""
        self.facts.setdefault(key, []).extend(pair for pair in values.items() if pair[1])

    def link(self, head: Hashable, relation: str, tail: Hashable) -> None:
        """Add an edge, if this source has both of its ends."""
        if head != tail and head in self.facts and tail in self.facts:
            self.edges.append((head, relation, tail))


def populate[T](
    rng: Random, total: int, siblings: float, family: Callable[[], Iterator[T]], most: int = 8
) -> list[T]:
    """Hidden entities, from families of near-identical ones.

    `family` yields one family's members. Each is followed by another with chance `siblings`.
    """
    world: list[T] = []
    while len(world) < total:
        for _, member in zip(range(most), family(), strict=False):
            world.append(member)
            if rng.random() >= siblings:
                break
    return world[:total]
