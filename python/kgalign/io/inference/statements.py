"""Headers that name the columns of triples or edges."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from kgalign.io.inference import words
from kgalign.io.inference.layout import Columns
from kgalign.io.schema import ENDS, UNSURE, Column, Layout, TableSchema
from kgalign.io.tables import Table
from kgalign.io.terms import NUMBER, matches

MANY_RELATIONS = 20
"""From this many, a different one on nearly each row is no longer a small graph's chance."""
NEARLY_ALL = 0.9
"""The share of rows that have a key of their own, in a table of entities with a few slips."""

_Ends = Sequence[tuple[str, str]]
SURE_ENDS: _Ends = (
    ("head headentity", "tail tailentity"),
    ("subject subj sub", "object obj"),
    ("entity1", "entity2"),
    ("node1", "node2"),
)
_LOOSE_ENDS: _Ends = (
    ("source src", "target dst dest destination"),
    ("from", "to"),
    ("s", "o"),
    ("h", "t"),
)
"""Words that go together. `source` is a head beside `target`, and a value's origin elsewhere."""
_ATTRIBUTES = words.ranked(
    "attribute variable property attr prop attributename propertyname metakey field fieldname"
)
_NAMES = (*words.WHOLE_NAMES, "title")
_ORIGINS = ("source", "from")
_VALUES = words.ranked("value literal attributevalue propertyvalue metavalue fieldvalue")
_LOOSE_RELATIONS = ("type", "label", "key", "p", "r")
"""A table of entities may have these too."""
_PROPERTIES = words.REMARKS | words.vocabulary(
    "weight value score count confidence probability distance length cost strength sign "
    "rating year start end since until from to unit rank graph context directed id key index"
)
"""What a further column may say of an edge or of a value."""


@dataclass(frozen=True)
class _Statements(Columns):
    def named(self, header: Sequence[str]) -> dict[str, int] | None:
        """The head's and the tail's places, and the relation's if there is one."""
        if len(header) < len(ENDS):
            return None
        found, stems = self.found(header), list(map(words.stem, header))
        if {"subject", "predicate"} <= {*stems}:  # KGX has a `relation` too, for the source's own.
            found["relation"] = stems.index("predicate")
        relation = stems[found["relation"]] if "relation" in found else None
        free = {stem: place for place, stem in reversed(list(enumerate(stems)))}
        free.pop(relation or "", None)

        def first(names: Sequence[str]) -> int | None:
            return next((free[name] for name in names if name in free), None)

        of_values = [("entity", " ".join(_VALUES))] if relation in _ATTRIBUTES else []
        ends = (*SURE_ENDS, *of_values, *_LOOSE_ENDS)
        pairs = [(first(heads.split()), first(tails.split())) for heads, tails in ends]
        if of_values:
            pairs.append((_melted_key(header, found), first(_VALUES)))
        if relation:
            pairs.append((found.get("head"), found.get("tail")))
        for head, tail in pairs:
            if head is not None and tail is not None:
                return found | {"head": head, "tail": tail}
        return None


def _melted_key(header: Sequence[str], found: dict[str, int]) -> int | None:
    """The column that pandas' melt keeps under its own name."""
    if "head" in found and words.stem(header[found["head"]]) not in _ORIGINS:
        return found["head"]
    others = [n for n, name in enumerate(header) if n not in found.values() and name]
    others = [n for n in others if not words.is_unnamed(header[n]) and not is_property(header[n])]
    keys = [n for n in others if words.is_key_word(header[n])]
    return next(iter(keys or others), None)


TRIPLES = _Statements(
    "triples",
    required={
        "head": "head subject subj sub headentity entity1 entity node1 s h id src source from",
        "relation": "relation predicate property attribute relationship rel pred prop attr "
        "relationtype edge edgetype variable type label key p r "
        "attributename propertyname metakey field fieldname",
        "tail": "tail object target dst obj tailentity entity2 node2 value literal to o t",
    },
    optional={"datatype": "datatype", "language": "language lang"},
)


def is_property(name: str) -> bool:
    return words.is_unnamed(name) or words.squeezed(name) in _PROPERTIES


def holds_values(tail: str) -> bool:
    """Whether the column of tails is called as values are."""
    return words.squeezed(tail) in _VALUES


def ends_go_together(header: Sequence[str], places: dict[str, int], ends: _Ends) -> bool:
    head, tail = (words.stem(header[places[end]]) for end in ENDS)
    return any(head in heads.split() and tail in tails.split() for heads, tails in ends)


def unsure_rows(table: Table, layout: Layout, why: str) -> TableSchema:
    doubt = (
        f"{table.name}: can't tell what its rows are: {why}. Give it a header that says so (such "
        "as id, name, ...; or head, relation, tail; or source, target), or set `rows`"
    )
    return TableSchema(layout, UNSURE, doubts=[doubt])


def propose(
    table: Table, layout: Layout, places: dict[str, int], may_be_entities: bool
) -> TableSchema:
    """The schema of a table whose header has words for a head and a tail, at these `places`."""
    names, preview = layout.names, table.preview(layout.dialect)
    cells = [preview.column(place, layout.header) for place in range(len(names))]
    others = [place for place, own in enumerate(cells) if own and place not in places.values()]
    further = [place for place in others if not is_property(names[place])]
    texts = [place for place in further if not matches(pa.array(cells[place]), NUMBER).all()]
    if "relation" not in places and len(others) == len(further) == 1:
        is_between = places["head"] < further[0] < places["tail"]
        if is_between or texts:  # Such as Cytoscape's `interaction`.
            places, further, texts = places | {"relation": further[0]}, [], []

    def is_varied(place: int) -> bool:
        return len(set(cells[place])) >= NEARLY_ALL * len(preview.below(layout.header))

    keys = [n for n in (*others, places["head"]) if words.is_key_word(names[n]) and is_varied(n)]
    is_described = any(words.is_header_word(names[n]) for n in further if n not in keys)
    is_named = any(words.squeezed(names[n]) in _NAMES for n in further)
    is_loose = "relation" not in places or words.stem(names[places["relation"]]) in _LOOSE_RELATIONS
    if not may_be_entities:
        is_entities = is_open = False
    elif ends_go_together(names, places, SURE_ENDS):
        is_entities, is_open = bool(keys) and is_named and is_loose, False
    elif ends_go_together(names, places, _LOOSE_ENDS):
        # Where a row came from takes a few values, and where it holds `from` is no entity.
        heads, word = {*cells[places["head"]]}, words.stem(names[places["head"]])
        is_origin = len(heads) <= max(1, (1 - NEARLY_ALL) * len(cells[places["head"]]))
        may_be_values = "relation" not in places or (is_loose and (is_origin or word == "from"))
        is_entities = may_be_values and bool(keys) and is_described
        is_open = may_be_values and (is_named if "relation" in places else bool(texts))
    else:
        relation = places["relation"]
        is_origin = words.stem(names[places["head"]]) in _ORIGINS
        has_more = bool(further) or (
            len(cells[relation]) >= MANY_RELATIONS
            and (is_varied(relation) or any(not words.is_unnamed(names[n]) for n in others))
        )
        is_open = is_origin and bool(further)
        is_entities = (places["head"] in keys and is_loose and has_more) or (
            is_described and bool(keys or is_origin)
        )

    if is_entities:
        return TableSchema(layout, "entities")
    if is_open:
        ends = " and ".join(repr(names[places[end]]) for end in ENDS)
        other = names[(texts or further)[0]]
        return unsure_rows(table, layout, f"{ends} may be an edge's ends, or values like {other!r}")
    roles = places if "relation" in places else ENDS
    columns = {names[places[role]]: Column(role) for role in roles}
    return TableSchema(layout, "triples" if "relation" in places else "edges", columns)
