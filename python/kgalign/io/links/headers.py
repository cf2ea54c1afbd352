"""Which columns of a table of links are the two entities."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kgalign.io.inference import words
from kgalign.io.inference.layout import Columns
from kgalign.io.links import verdicts
from kgalign.io.links.base import DIFFERENT, SAME

ENDS = {
    "left": "left leftentity subject source sourceentity srcentity entity1 from",
    "right": "right rightentity object target targetentity tgtentity entity2 to",
}
_SIDE_MARKS = (
    ("l", "r"),  # Splink
    ("ltable", "rtable"),  # Magellan
    ("left", "right"),
    ("1", "2"),
    ("a", "b"),
    ("x", "y"),  # pandas' merge
    ("source", "target"),
    ("src", "tgt"),
    ("subject", "object"),
)
_ENTITIES = ("entity", "record", "node", "item", "url")
_RELATION_SIGN = r"[<>=%!≠≡?]{1,2}"


def twins(header: Sequence[str]) -> dict[str, tuple[int, int]]:
    """The columns that come once for each side, as `name_l` and `name_r` do, by what they share."""
    marked: dict[tuple[str, str], int] = {}
    for place, name in enumerate(header):
        own = words.words(re.sub(r"(?<=[A-Za-z])(?=[12]$)", " ", name))
        if len(own) > 1:
            marked.setdefault((own[0], " ".join(own[1:])), place)
            marked.setdefault((own[-1], " ".join(own[:-1])), place)
    return {
        shared: (place, marked[right, shared])
        for left, right in _SIDE_MARKS
        for (mark, shared), place in marked.items()
        if mark == left and (right, shared) in marked
    }


@dataclass(frozen=True)
class _Links(Columns):
    def named(self, header: Sequence[str]) -> dict[str, int] | None:
        found = self.found(header)
        if found.keys() >= ENDS.keys():
            return found
        pairs = twins(header)
        keys = [name for name in pairs if words.is_key_word(name) or name in _ENTITIES]
        keys.sort(key=lambda name: words.squeezed(name) not in words.KEYS)
        ends: Sequence[int] = pairs[keys[0]] if keys else ()
        if not ends:  # They may be named after the two sources: `crm_id` and `shop_id`.
            called = [n for n, name in enumerate(header) if words.is_key_word(name)]
            ends = [n for n in called if words.squeezed(header[n]) not in words.KEYS]
        if len(ends) != 2 and any(map(verdicts.is_header_only, header[2:])):
            others = (n for n, name in enumerate(header) if name and not verdicts.is_header(name))
            ends = [n for n in others if not words.is_unnamed(header[n])]
        return found | dict(zip(ENDS, ends, strict=True)) if len(ends) == 2 else None


def _arrange(row: Sequence[str]) -> Sequence[str] | None:
    if re.search(SAME, row[1]) or re.search(DIFFERENT, row[1]):
        return ("left", "predicate", "right")
    if re.fullmatch(_RELATION_SIGN, row[2]) and row[2] != "?":  # As LogMap writes them.
        return ("left", "right", "predicate")
    return ("left", "right") if verdicts.is_verdict_or_score(row[2]) else None


LINKS = _Links(
    "links",
    required=ENDS,
    optional={"predicate": "predicate relation relationship", "modifier": "predicatemodifier"},
    arrange=_arrange,
)
