"""Links in a table: two columns, with or without verdicts, or statements such as `a = b`."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import SIDES
from kgalign.io.files import File, first_bytes
from kgalign.io.inference import words
from kgalign.io.inference.layout import fit
from kgalign.io.links import sssom
from kgalign.io.links.base import LinkRows, about_sameness
from kgalign.io.links.headers import LINKS, twins
from kgalign.io.links.spreadsheets import unguarded
from kgalign.io.links.verdicts import Further, judge
from kgalign.io.log import Log
from kgalign.io.rows import Rows, with_cells
from kgalign.io.tables import Table
from kgalign.io.terms import identifiers, mask

_PREFIX = re.compile(r"@prefix\s+([^\s:]*):\s*<([^>]*)>")
_DATASET = "source dataset"


def read(table: Table, log: Log, stems: Sequence[str | None] = ()) -> LinkRows:
    layout, places = fit(table, LINKS, None)
    names, preview = layout.names, table.preview(layout.dialect)
    # A column that describes one of the two entities is no verdict on the pair.
    sided = twins(names) if layout.header is not None else {}
    if _DATASET in sided:
        places |= dict(zip(("left dataset", "right dataset"), sided[_DATASET], strict=True))
    known = {
        *places.values(),
        *preview.opaque,
        *(place for pair in sided.values() for place in pair),
    }
    further = {str(place): place for place in range(len(names)) if place not in known}
    source = Rows(table, layout, places, log, LINKS.rows_are, SIDES, further=further)
    cells = source.read_all()

    columns = [
        Further(table.name, names[place], cells[key], cells["line"])
        for key, place in further.items()
    ]
    plain = [column for column in columns if column.cells.type == pa.string()]
    same, decisive = judge(plain, asserted="predicate" in places)
    rows = cells.select([*places, "line"]).append_column(
        "same", pa.repeat(True, len(cells)) if same is None else same
    )
    if decisive:
        log.note(f"verdicts: from {decisive!r}")
    for side in SIDES:
        ends = identifiers(rows[side])
        rows = with_cells(rows, side, unguarded(ends) if decisive == "decision" else ends)

    prefixes = dict(_PREFIX.findall("".join(preview.preamble)))
    if words.squeezed(names[places["left"]]) == "subjectid":
        rows, prefixes = sssom.interpret(source, rows, log), sssom.read_prefixes(source, log)
    if "predicate" in places:
        statements, rows = rows, about_sameness(table.name, rows, log)
        if len(statements) and not len(rows):
            raise InputError(
                f"{table.name}: no row says that two entities are the same: the predicate is "
                f"{statements['predicate'][0].as_py()!r}, not owl:sameAs or skos:exactMatch."
            )
    if _DATASET in sided:
        return _by_dataset(table.name, rows, stems, log)
    return LinkRows(table.name, rows, prefixes=prefixes)


def _by_dataset(source: str, rows: pa.Table, stems: Sequence[str | None], log: Log) -> LinkRows:
    """Splink names each entity's table, and a row may have them either way round."""
    within = mask(pc.equal(rows["left dataset"], rows["right dataset"]))
    if within.all():  # One name for both says nothing of which is which.
        return LinkRows(source, rows)
    rows = log.drop(source, rows, within, "pairs within one dataset")
    counts = pc.value_counts(rows["left dataset"]).to_pylist()
    datasets = [count["values"] for count in sorted(counts, key=lambda count: -count["counts"])]
    datasets = list(dict.fromkeys([*datasets, *pc.unique(rows["right dataset"]).to_pylist()]))
    if len(datasets) > 2:
        raise InputError(
            f"{source}: its pairs join {len(datasets)} datasets, such as "
            f"{', '.join(map(repr, datasets[:3]))}. Keep the rows for the two that you align."
        )
    is_named = {*datasets} == {*stems}
    left = stems[0] if is_named else datasets[0]
    straight = pc.equal(rows["left dataset"], left)
    ends = [pc.if_else(straight, rows[one], rows[other]) for one, other in (SIDES, SIDES[::-1])]
    rows = with_cells(with_cells(rows, "left", ends[0]), "right", ends[1])
    return LinkRows(source, rows, symmetric=not is_named)


def is_prefixed_pairs(file: File) -> bool:
    """Whether a file that is named as Turtle is just its prefixes and then two names a line."""
    lines = [line.split() for line in first_bytes(file).splitlines()[:100]]
    rows = [line for line in lines if line and not line[0].startswith((b"@", b"#"))]
    return bool(rows) and all(len(row) == 2 and row[1][-1:] not in b".;,}]" for row in rows)
