"""What stands before each table's keys, so that no two entities of a source share an identifier."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from kgalign.io.cells import Part
from kgalign.io.inference import neo4j, statements
from kgalign.io.schema import ENDS, UNSURE
from kgalign.io.sources import Contents
from kgalign.io.terms import matches

_PIECE = re.compile(r"part-\d.*")
"""How Spark and Arrow name the pieces of one table."""


def propose_prefixes(contents: Contents, parts: list[Part], free: list[Part]) -> None:
    """Set the prefixes of the `free` tables of entities, among the `parts` that are used."""
    if not contents.is_folder and len(parts) == 1:
        return
    is_pieces = all(_PIECE.fullmatch(part.table.stem) for part in parts)
    is_global = contents.rdf or is_pieces or any(map(_has_global_identifiers, parts))
    for part in free:
        if not is_global or part.schema.key == ():
            part.schema.prefix = f"{part.table.stem}/"
    if is_global:
        _keep_apart([part for part in free if part.schema.key], parts)


def is_kgx(part: Part) -> bool:
    layout = part.schema.layout
    if not {"id", "category"} <= set(layout.names):
        return False
    cells = part.table.preview(layout.dialect).column(layout.names.index("category"), layout.header)
    return bool(cells) and all("biolink:" in cell for cell in cells)


def _has_global_identifiers(part: Part) -> bool:
    """Whether a table is in a format for graphs, in which no two nodes have one identifier."""
    schema, names = part.schema, part.schema.layout.names
    if schema.literals == "kgtk" or neo4j.propose(schema.layout) or is_kgx(part):
        return True
    if schema.rows != "triples":
        return False
    is_plain = statements.ends_go_together(names, schema.places(*ENDS), statements.SURE_ENDS)
    return is_plain or statements.TRIPLES.named(names) is None


def _keep_apart(keyed: list[Part], parts: list[Part]) -> None:
    """Where identifiers should be global, see that no two tables use one for different things."""
    spaces = {part: neo4j.id_space(part.schema.key[0]) for part in keyed if part.schema.key}
    groups: dict[str, list[Part]] = {}
    for part, space in spaces.items():
        # neo4j-admin and KGTK let several files describe one node, and a CURIE means one thing.
        may_repeat = neo4j.propose(part.schema.layout) or part.schema.literals == "kgtk"
        if space or not matches(part.keys, ":").all():
            groups.setdefault(space if may_repeat else part.table.stem, []).append(part)
    if len(groups) < 2:
        return
    distinct = (pc.unique(pa.chunked_array(p.keys for p in own)) for own in groups.values())
    counts = pc.value_counts(pa.chunked_array(distinct))
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if len(shared) and any(spaces.values()):
        _name_spaces(spaces, parts)
    elif len(shared):
        first, second, *_ = (p for p in keyed if pc.any(pc.equal(p.keys, shared[0])).as_py())
        second.schema.prefix = UNSURE
        second.schema.doubts.append(
            f"{second.table.name}: its key {shared[0].as_py()!r} is in {first.table.name} too, "
            'perhaps for something else. Set `prefix`: to "" if they are the same, or else to the '
            "table's name"
        )


def _name_spaces(spaces: dict[Part, str], parts: list[Part]) -> None:
    """Put the name of each of Neo4j's ID spaces before its identifiers."""
    homes = {space: part.table.stem for part, space in spaces.items()}
    for part, space in spaces.items():
        part.schema.prefix = f"{space}/" if space else ""
    for part in parts:
        for name in part.schema.named(*ENDS):
            column = part.schema.columns[name]
            home = column.table or homes.get(neo4j.id_space(name))
            part.schema.columns[name] = replace(column, table=home)
