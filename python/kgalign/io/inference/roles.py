"""Which columns of a table of entities hold its names and its classes."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from kgalign.io.cells import Part
from kgalign.io.inference import words

_SAMPLE = 1000
_DISTINCT_NAMES = 0.3
"""Titles of books mostly differ, even with duplicates among them. Titles of people don't."""


def propose_names_and_classes(part: Part, free: list[str]) -> None:
    """Change the roles of some of the `free` columns, which are values so far."""
    columns = part.schema.columns
    called = {name: columns[name].attribute or name for name in free}
    for name, word in called.items():
        if words.squeezed(word) in words.CLASSES and not part.schema.named("class"):
            columns[name] = replace(columns[name], role="class")
    if not part.schema.named("name"):
        chosen = choose_names(called, lambda name: part.sample(name, _SAMPLE)[1])
        names = {name: replace(columns[name], role="name") for name in chosen}
        part.schema.columns = names | {name: columns[name] for name in columns if name not in names}


def choose_names(called: dict[str, str], sample: Callable[[str], pa.Array]) -> list[str]:
    """One column with the whole name, or those with its parts, by what each column is `called`."""
    place = {words.squeezed(word): name for name, word in reversed(called.items())}

    def variety(name: str) -> float:
        values = sample(name)
        return len(pc.unique(values)) / max(len(values), 1)

    given, middle, family = (
        [name for word, name in place.items() if word in kind][-1:] for kind in words.NAME_PARTS
    )
    whole = [place[word] for word in words.WHOLE_NAMES if word in place and variety(place[word])]
    if whole == [place.get("name")] and "surname" in place and not given:
        given, whole = whole, []
    if whole:
        return whole[:1]
    if given and family:
        return [*given, *middle, *family]
    loose = [place[word] for word in words.LOOSE_NAMES if word in place]
    endings = {"name", *words.LOOSE_NAMES}
    longer = [name for name, word in called.items() if not endings.isdisjoint(words.words(word))]
    longer.sort(key=lambda name: (-variety(name), name))
    return [name for name in (*loose, *longer) if variety(name) >= _DISTINCT_NAMES][:1]
