"""Finding the columns by which the tables of one source refer to one another."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from kgalign.io import kgtk
from kgalign.io.cells import Part, as_keys
from kgalign.io.inference import neo4j, statements, words
from kgalign.io.inference.references import Target, targets_of
from kgalign.io.schema import ENDS, UNSURE, Column, TableChoices, TableSchema
from kgalign.io.terms import identifiers

_SAMPLE = 500
_NOWHERE = Target("", "", pa.array([], pa.string()), set())


def propose_references(
    entities: list[Part], parts: list[Part], chosen: dict[str, TableChoices]
) -> None:
    """Turn the values that are keys into references, and tables that only join two into edges."""
    samples: dict[tuple[Part, str], set[str]] = {}
    is_copy: dict[tuple[Part, str], bool] = {}
    for part in entities:
        if not neo4j.propose(part.schema.layout):  # Its references are in files of their own.
            stated = chosen[part.table.stem].get("columns", {})
            for name in part.schema.named("value"):
                if name not in stated and name not in (part.schema.key or ()):
                    samples[part, name], is_copy[part, name] = _sample(part, name)
    if any(part.schema.prefix for part in entities):
        for part in parts:
            layout = part.schema.layout
            for name in part.schema.named(*ENDS):
                if part.schema.columns[name].table is None and not neo4j.propose(layout):
                    cells = part.table.preview(layout.dialect).column(
                        layout.names.index(name), layout.header
                    )
                    samples[part, name] = set(as_keys(pa.array(cells, pa.string())).to_pylist())

    wanted = pa.array(set().union(*samples.values()), pa.string())
    targets = {
        part: Target(
            part.table.stem,
            part.schema.key[0],
            part.keys,
            set(part.keys.filter(pc.is_in(part.keys, wanted)).to_pylist()),
        )
        for part in entities
        if part.schema.key
    }
    for (part, name), values in samples.items():
        column = part.schema.columns[name]
        own = _NOWHERE if is_copy.get((part, name)) else targets.get(part, _NOWHERE)
        others = [target for other, target in targets.items() if other is not part]
        if column.role in ENDS:
            _propose_end(part, name, values, others)
            continue
        found, sure = targets_of(name, values, own, others)
        if not sure:
            _doubt(part, name, found)
        elif found:
            table = None if found[0] is own else found[0].name
            part.schema.columns[name] = replace(column, role="reference", table=table)

    for part in entities:
        if not chosen[part.table.stem].keys() & {"rows", "key"}:
            _make_edges(part, parts)


def _sample(part: Part, name: str) -> tuple[set[str], bool]:
    """Some values of a column, and whether they just repeat their rows' own keys."""
    rows, values = part.sample(name, _SAMPLE)
    is_copy = pc.all(pc.equal(identifiers(values), part.keys.take(rows))).as_py()
    if part.schema.literals == "kgtk":
        values = values.filter(~kgtk.is_literal(values))
    return set(as_keys(values).to_pylist()), bool(is_copy)


def _propose_end(part: Part, name: str, values: set[str], targets: list[Target]) -> None:
    """The ends of an edge are always entities. What is open is whose keys they are."""
    column = part.schema.columns[name]
    if column.role == "tail" and statements.holds_values(name):
        return
    found, _ = targets_of(f"{name} id", values, _NOWHERE, targets, mixed=True)
    if len(found) == 1:
        part.schema.columns[name] = replace(column, table=found[0].name)
        if column.role == "tail" and part.schema.rows == "triples":
            part.schema.rows = "edges"
    elif found := found or [target for target in targets if values & target.found]:
        _doubt(part, name, found)
    elif values:
        part.schema.columns[name] = replace(column, table=UNSURE)
        part.schema.doubts.append(
            f"{part.table.name}: the column {name!r} holds no key of the other tables, such as "
            f"{min(values)[:80]!r}, so its edges would not join their entities. Set their `key`, "
            'or if these are other entities, the column\'s `table` to ""'
        )


def _doubt(part: Part, name: str, found: list[Target]) -> None:
    column = part.schema.columns[name]
    unsure = {"table": UNSURE} if column.role in ENDS else {"role": UNSURE}
    part.schema.columns[name] = replace(column, **unsure)
    is_own = [target.name for target in found] == [part.table.stem]
    tables = (
        "the table's own keys"
        if is_own
        else "keys of " + " or ".join(repr(t.name) for t in found[:4])
    )
    setting = "its `table`" if column.role in ENDS else 'its role to "reference" or to "value"'
    part.schema.doubts.append(
        f"{part.table.name}: can't tell whether the column {name!r} holds {tables}, or is only "
        f"spelt like them. Set {setting}"
    )


def _make_edges(part: Part, parts: list[Part]) -> None:
    """A table that has two references and nothing to call its own joins those two entities."""
    schema, name = part.schema, part.table.stem
    references = sorted(schema.named("reference"), key=schema.layout.names.index)
    if len(references) != 2 or schema.doubts or schema.rows != "entities":
        return
    if any(c.table == name for other in parts for c in other.schema.columns.values()):
        return
    if any(schema.columns[n].table is None or schema.columns[n].separator for n in references):
        return
    values = schema.named("value", "name", "class")
    is_described = any(words.is_header_word(n) or "name" in words.words(n) for n in values)
    if is_described or (schema.key and values):
        return
    if all(part.cells.columns[n].type == pa.string() for n in references):
        ends = zip(references, ENDS, strict=True)
        columns = {n: Column(role, schema.columns[n].table) for n, role in ends}
        part.schema = TableSchema(schema.layout, "edges", columns)
