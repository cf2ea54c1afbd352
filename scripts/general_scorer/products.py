"""Two shops' catalogues: goods with model codes, or software with versions and editions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from string import ascii_uppercase

from noise import joined, kept, letter_case, maybe, rate, spread, typo
from words import Zipf, lexicon, prose
from world import NAME, Plan, Source, populate


@dataclass(frozen=True)
class Product:
    brand: str
    line: list[str]
    category: list[str]
    features: list[str]
    colour: str
    """Or the edition of a piece of software."""
    size: str
    """Or its version."""
    code: tuple[str, ...]
    price: float


def products(rng: Random, plan: Plan, software: bool = False) -> list[Source]:
    words = lexicon(rng, int(spread(rng, 400, 3000)))
    brands = lexicon(rng, 3 + int(plan.total / spread(rng, 6, 60)))
    kinds, colours = lexicon(rng, rng.randint(15, 200)), lexicon(rng, rng.randint(5, 14))
    categories = Zipf(rng, [joined(*kinds.some(1, 3)) for _ in range(5 + plan.total // 25)])
    units, wordiness = lexicon(rng, 6, syllables=1), rng.choice((1, 2, 3, 5, 8))
    coloured, sized, named = rng.uniform(0.2, 0.8), rng.uniform(0.2, 0.8), rng.uniform(0.3, 1)

    def letters(fewest: int, most: int) -> str:
        return "".join(rng.choices(ascii_uppercase, k=rng.randint(fewest, most)))

    def family() -> Iterator[Product]:
        unit, number = units.one()[:2], int(spread(rng, 10, 20000))
        sizes = [f"{n}{unit}" for n in rng.choice(((2, 4, 8, 16, 32, 64), range(10, 60, 3)))]
        if software:
            sizes = rng.choice(([*map(str, range(2002, 2009))], [f"{n}.0" for n in range(1, 12)]))
        product = Product(
            brands.one(),
            words.some(1, 3) if software or rng.random() < named else [],
            categories.one().split()[: 1 if software else 3],
            words.some(1, wordiness),
            maybe(rng, colours.one(), coloured),
            maybe(rng, rng.choice(sizes), sized),
            () if software else (letters(1, 4), str(number), letters(0, 2)),
            spread(rng, 8, 1500),
        )
        while True:
            yield product
            change, end = rng.random(), product.code[2:]
            if change < 0.35:
                colour = rng.choice([c for c in colours.texts if c != product.colour])
                product, end = replace(product, colour=colour), (colour[:2].upper(),)
            else:
                number += rng.choice((1, 2, 5, 10, 100))
                product = replace(product, price=product.price * spread(rng, 0.6, 1.8))
                if change < 0.7:
                    size = rng.choice([s for s in sizes if s != product.size])
                    product = replace(product, size=size)
                elif software or change < 0.85:
                    product = replace(product, line=[*product.line[:2], words.one()])
                else:
                    product = replace(product, features=product.features[1:] + words.some(1, 2))
            if not software:
                product = replace(product, code=(product.code[0], str(number), *end))

    world = populate(rng, plan.total, rng.uniform(0.15, 0.75), family)
    return [_shop(rng, {n: world[n] for n in own}, words, units) for own in plan.deal(rng)]


def _shop(rng: Random, stock: dict[int, Product], words: Zipf, function_words: Zipf) -> Source:
    jargon, case = Zipf(rng, rng.sample(words.texts, rng.randint(10, 150))), letter_case(rng)
    keep, detail, variant = rng.uniform(0.7, 1), rng.uniform(0.1, 0.9), rng.uniform(0.65, 1)
    branded, extra, shortened = 1 - rate(rng, 0.6), rng.choice((0, 0, 1, 1, 2, 5)), rate(rng, 0.15)
    shuffled, typos, spaced = rate(rng, 0.5), rate(rng, 0.1), rate(rng, 1)
    order = [0, *rng.choice((range(1, 7), rng.sample(range(1, 7), 6)))]
    separators = rng.choice((("",), ("",), ("-",), ("", "-"), ("", "-", " ", "/")))
    suffixed, coded = rate(rng, 0.4, 0.5), rng.choice((1, 0.97, rng.uniform(0.3, 0.9)))
    places = rng.choice(("title",) * 4 + ("title column", "title text", "column", "text"))
    described = rng.uniform(0.4, 1) if "text" in places or rng.random() < 0.5 else 0
    boilerplate = Zipf(rng, [joined(*prose(words, function_words, 3, 9)) for _ in range(60)])
    length, price_noise = rng.choice((0, 1, 3, 8)), spread(rng, 0.02, 0.4)
    priced, brand_column, category_column = (
        rng.uniform(0.2, 1) * (rng.random() < chance) for chance in (0.8, 0.5, 0.25)
    )
    shop = Source()
    for key, product in stock.items():
        code = maybe(rng, rng.choice(separators).join(filter(None, product.code)), coded)
        code += maybe(rng, rng.choice(("A", "LL", "-US", "/B", "XP")), suffixed if code else 0)
        size = product.size
        if rng.random() < spaced:
            size = size.removesuffix(".0") if size[-1:].isdigit() else f"{size[:-2]} {size[-2:]}"
        parts = [
            kept(rng, [product.brand], branded),
            product.line[:1] + kept(rng, product.line[1:], keep),
            kept(rng, product.category[:-1], keep) + product.category[-1:],
            kept(rng, product.features, detail),
            kept(rng, [product.colour], variant),
            jargon.some(0, extra),
            [maybe(rng, size.strip(), variant), code if "title" in places else ""],
        ]
        places_in_title = rng.sample(order, 7) if rng.random() < shuffled else order
        title = [
            word[:4] if word.isalpha() and rng.random() < shortened else word
            for place in places_in_title
            for word in parts[place]
        ]
        values = {
            NAME: case(typo(rng, joined(*title), typos)),
            "code": code if "column" in places else "",
            "brand": maybe(rng, case(product.brand), brand_column),
            "category": maybe(rng, joined(*product.category[-2:]), category_column),
            "price": maybe(
                rng, f"{product.price * rng.lognormvariate(0, price_noise):.2f}", priced
            ),
        }
        if rng.random() < described:
            facts = kept(
                rng, [product.brand, *product.line, *product.features, product.colour], keep
            )
            filler = [*words.some(0, 2 * length), *boilerplate.some(0, length)]
            values["description"] = joined(*facts, code if "text" in places else "", *filler)
        shop.add(key, values)
    return shop
