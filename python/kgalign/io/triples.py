"""Graphs in tables that have a row for each edge, or for each triple of any kind."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder, SetAside
from kgalign.graph.builder import Draft, Mask
from kgalign.graph.knowledge_graph import NAMINGS, Naming
from kgalign.io import kgtk
from kgalign.io.cells import Part
from kgalign.io.foreign_keys import ForeignKeys
from kgalign.io.inference.relations import could_be_values, propose_names, propose_relations
from kgalign.io.inference.statements import holds_values
from kgalign.io.log import Log
from kgalign.io.rows import Rows, listed, with_cells
from kgalign.io.schema import EDGE_ROLES, ENDS, ROLES
from kgalign.io.terms import (
    LABEL,
    RDF_TYPE,
    among,
    contiguous,
    identifiers,
    is_annotated,
    is_empty,
    literals,
    unquote,
)
from kgalign.runtime.progress import track

_ANNOTATIONS = ("datatype", "language")


def add_values(rows: pa.Table, builder: GraphBuilder) -> None:
    """Add rows whose tails are values, which may be spelt as in RDF."""
    extras = {role: rows[role] for role in _ANNOTATIONS if role in rows.column_names}
    owners, attributes = identifiers(rows["head"]), identifiers(rows["relation"])
    builder.add_literals(owners, attributes, *literals(rows["tail"], **extras))


def add_edges(rows: pa.Table, builder: GraphBuilder) -> None:
    builder.add_edges(*(identifiers(rows[role]) for role in EDGE_ROLES))


@dataclass
class TripleReader:
    """Reads one source's tables of edges and of triples.

    What a relation's tails are takes all of them to tell, so `sort_out` does that at the end.
    """

    builder: GraphBuilder
    foreign: ForeignKeys
    log: Log
    stated: dict[str, str]
    """The roles that the user gave to relations."""
    guess: bool
    """Whether to infer the other relations' roles. If not, they join entities."""
    roles: dict[str, str] = field(default_factory=dict)
    """Every relation's role, once it is sorted out."""
    naming: dict[str, Naming] = field(default_factory=dict)
    """The relations that are names though not called so, and the other way round."""
    _of_values: set[str] = field(default_factory=set)
    _names: dict[str, str] = field(default_factory=dict)
    _last: str = ""
    """The table that messages about all the triples name."""

    def read(self, part: Part, relation: str, only_values: bool, edge_ids: pa.Array) -> None:
        """`relation` is for edges that have none, and `edge_ids` are KGTK's names for edges."""
        schema, name = part.schema, part.table.name
        places = schema.places(*ROLES["triples"][:-1])
        is_triples = schema.rows == "triples"
        rows_are = "attribute triples" if only_values and is_triples else schema.rows
        required = EDGE_ROLES if is_triples or "relation" in places else ENDS
        lenient = ["tail"] if is_triples and (self.guess or only_values or self.stated) else []
        if schema.literals == "kgtk":
            lenient = ["relation"]
        table = Rows(part.table, schema.layout, places, self.log, rows_are, required, lenient)
        batches: Iterable[pa.Table] = track(table, f"Reading {name}")
        if len(edge_ids) or any(column.table for column in schema.columns.values()):
            batches = list(filter(len, batches))  # Looking up keys is best done once.
            batches = [pa.concat_tables(batches)] if batches else []

        for rows in batches:
            if "relation" not in places or "relation" in lenient:
                given = rows["relation"] if "relation" in places else pa.repeat("", len(rows))
                rows = with_cells(rows, "relation", pc.if_else(is_empty(given), relation, given))
            if len(edge_ids):
                about = among(rows["head"], edge_ids)
                rows = self.log.drop(name, rows, about, "triples about triples")
            for end in ENDS:
                if schema.columns[column := schema.named(end)[0]].table:
                    found = self.foreign.follow(part, column, rows[end], rows["line"].to_numpy())
                    rows = with_cells(rows, end, found).filter(found.is_valid())
            rows = self._under_stated_roles(name, rows)
            if not is_triples:
                add_edges(rows, self.builder)
            else:
                self._add_triples(part, rows, only_values)

    def _under_stated_roles(self, name: str, rows: pa.Table) -> pa.Table:
        if ignored := [relation for relation, role in self.stated.items() if role == "ignored"]:
            unwanted = among(identifiers(rows["relation"]), ignored)
            self.roles |= dict.fromkeys(ignored, "ignored")
            rows = self.log.drop(name, rows, unwanted, "rows that the schema ignores")
        return rows

    def _add_triples(self, part: Part, rows: pa.Table, only_values: bool) -> None:
        schema, builder = part.schema, self.builder
        relations, tails = identifiers(rows["relation"]), identifiers(rows["tail"])
        if classes := [relation for relation, role in self.stated.items() if role == "class"]:
            self.roles |= dict.fromkeys(classes, "class")
            is_class = among(relations, classes)
            own = rows.filter(is_class)
            add_values(with_cells(own, "relation", pa.repeat(RDF_TYPE, len(own))), builder)
            rows, relations, tails = (each.filter(~is_class) for each in (rows, relations, tails))

        is_value = np.full(len(rows), only_values)
        if schema.literals == "kgtk":
            rows = with_cells(rows, "head", unquote(contiguous(rows["head"])))
            is_value |= kgtk.is_literal(tails)
        elif schema.literals == "rdf":
            is_value |= is_annotated(tails)
        for role in set(_ANNOTATIONS) & set(rows.column_names):
            is_value |= ~is_empty(rows[role])
        if is_value.any():
            own = rows.filter(is_value)
            for relation in pc.unique(relations.filter(is_value)).to_pylist():
                self.roles[relation] = "value"
            if schema.literals == "rdf":
                add_values(own, builder)
            else:
                spelt = kgtk.literals(own["tail"]) if schema.literals == "kgtk" else [own["tail"]]
                builder.add_literals(identifiers(own["head"]), identifiers(own["relation"]), *spelt)
            rows, relations, tails = (each.filter(~is_value) for each in (rows, relations, tails))

        if holds_values(schema.named("tail")[0]):
            self._of_values.update(pc.unique(relations).to_pylist())
        if len(rows):
            self._last = part.table.name
            builder.add_statements(identifiers(rows["head"]), relations, tails)

    def sort_out(self, draft: Draft) -> tuple[Mask, Mask]:
        """Which rows join two entities, and which have a value in their last cell."""
        names, could_be = draft.relations.to_pylist(), could_be_values(draft)
        proposed = ["reference"] * len(names)
        if self.guess:
            proposed = propose_relations(draft, could_be, self._of_values)
        roles = np.array([self.stated.get(*pair) for pair in zip(names, proposed, strict=True)])
        for code in np.flatnonzero(np.bincount(draft.relation)):
            self.roles[names[code]] = str(roles[code])
        is_value = np.isin(roles, NAMINGS)[draft.relation]
        is_value |= (roles == "mixed")[draft.relation] & could_be[draft.tails]

        if not {"name", "part of a name"} & {*self.stated.values()}:
            values = [n for n in sorted(self._of_values) if self.roles[n] == "value"]
            self._names |= propose_names(draft, [n for n in values if n not in self.stated])

        no_tail = is_empty(draft.words)[draft.tails] & ~is_value
        if no_tail.any():
            row = no_tail.argmax()
            example = f"{draft.words[draft.heads[row]]} {names[draft.relation[row]]}"
            if no_tail.mean() > 0.5:
                raise InputError(
                    f"{self._last}: most rows have an empty cell, such as {example!r}."
                )
            aside = SetAside(self._last, "rows with an empty cell", int(no_tail.sum()), example)
            self.log.set_aside(aside)
        attributes = sorted(names[code] for code in pc.unique(draft.relation[is_value]).to_pylist())
        for note in listed(f"{is_value.sum():,} rows hold values, not entities", attributes):
            self.log.note(note, self._last)
        return ~(is_value | no_tail), is_value

    def settle(self) -> dict[str, str]:
        """Every relation's role, once all is sorted out."""
        chosen = self._names | self.stated
        roles = {}
        for name in dict.fromkeys([*chosen, *sorted(self.roles)]):
            is_label = re.search(LABEL, name) is not None
            if name in self.roles:
                usual = "name" if is_label and self.roles[name] == "value" else self.roles[name]
                roles[name] = role = chosen.get(name, usual)
                if role in NAMINGS and role != ("name" if is_label else "value"):
                    self.naming[name] = cast(Naming, role)
        return roles


def kgtk_edge_ids(parts: Sequence[Part]) -> pa.Array:
    """The names that KGTK's tables give to their edges, which qualifiers are about."""
    found: list[pa.Array] = []
    for part in parts:
        layout = part.schema.layout
        if (
            part.schema.rows == "triples"
            and part.schema.literals == "kgtk"
            and "id" in layout.names
        ):
            for rows in part.table.batches(layout, {"id": layout.names.index("id")}, 0):
                found += rows["id"].chunks
    return pa.concat_arrays([pa.array([], pa.string()), *found])
