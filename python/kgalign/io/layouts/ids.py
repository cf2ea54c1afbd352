"""The id layout of DBP15K, SRPRS and DWY100K: files of numeric ids, and the names for them."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import SIDES, GraphBuilder, KnowledgeGraph, Side, positions
from kgalign.graph.vocabulary import Text
from kgalign.io import limits
from kgalign.io.files import find_file, find_files
from kgalign.io.inference.layout import Columns
from kgalign.io.layouts.base import EDGES, Benchmark, build
from kgalign.io.lines import line_blocks
from kgalign.io.log import Log, row_at
from kgalign.io.rows import TABS, rows_of, with_cells
from kgalign.io.terms import contiguous, identifiers, is_empty

_BATCH_ROWS = 1 << 16
_NAMES = Columns("names", {"number": "id", "name": "name"}, may_be_empty=("name",))


def read(folder: Path, fold: int, log: Log) -> Benchmark:
    (left, left_numbers), (right, right_numbers) = (_read_graph(folder, s, log) for s in SIDES)
    return Benchmark(
        left,
        right,
        links=find_files(folder, "ill_ent_ids", "ref_ent_ids", "ref_pairs"),
        seed_links=find_files(folder, "sup_ent_ids", "sup_pairs"),
        images=next(iter(find_files(folder, "*_id_img_feature_dict.pkl")), None),
        numbers=(left_numbers, right_numbers),
    )


def name_links(links: pa.Table, folder: Path) -> pa.Table:
    """If these are the numeric links of the id layout in `folder`, give their entities' names."""
    numeric = all(pc.all(pc.ascii_is_decimal(links[side])).as_py() for side in SIDES)
    if numeric and find_files(folder, "ent_ids_1"):
        for number, side in enumerate(SIDES, start=1):
            names = _read_names(find_file(folder, f"ent_ids_{number}"), Log())
            links = with_cells(links, side, _named(links[side], *names))
    return links


def _read_graph(folder: Path, side: Side, log: Log) -> tuple[KnowledgeGraph, pa.Array]:
    number = SIDES.index(side) + 1
    entity_file = find_file(folder, f"ent_ids_{number}")
    numbers, names = _read_names(entity_file, log)
    relations = [_read_names(path, log) for path in find_files(folder, f"rel_ids_{number}")]
    builder = GraphBuilder(side)
    builder.add_entities(names)

    path = find_file(folder, f"triples_{number}")
    rows = rows_of(path, EDGES, log, dialect=TABS).read_all()
    heads, tails = ends = [positions(rows[role], numbers) for role in ("head", "tail")]
    for role, found in zip(("head", "tail"), ends, strict=True):
        if (found < 0).any():
            row = row_at(rows, found.argmin())
            raise InputError(f"{path}:{row['line']}: {row[role]!r} is no id in {entity_file.name}.")
    for start in range(0, len(rows), _BATCH_ROWS):
        part = slice(start, start + _BATCH_ROWS)
        relation = rows["relation"][part]
        relation = _named(relation, *relations[0]) if relations else relation
        builder.add_edges(names.take(heads[part]), relation, names.take(tails[part]))

    for path in find_files(folder, f"training_attrs_{number}"):
        _add_attribute_names(path, names, builder, log)
    graph = build(builder, log)
    return graph, numbers.take(positions(graph.entities, names))


def _read_names(path: Path, log: Log) -> tuple[pa.Array, pa.Array]:
    """The distinct ids and their names. Where ids share a name, each gets its id after it."""
    rows = rows_of(path, _NAMES, log, dialect=TABS).read_all()
    _check_names(path, rows["name"])
    first = positions(rows["number"], contiguous(rows["number"]))
    if (clash := np.flatnonzero(pc.not_equal(rows["name"].take(first), rows["name"]))).size:
        row = row_at(rows, clash[0])
        raise InputError(f"{path}:{row['line']}: the id {row['number']} already has another name.")
    rows = log.drop(path, rows, first != np.arange(len(rows)), "repeated rows")
    numbers, names = contiguous(rows["number"]), contiguous(identifiers(rows["name"]))
    codes = names.dictionary_encode().indices.to_numpy()
    ambiguous = (np.bincount(codes)[codes] > 1) | is_empty(names)
    if ambiguous.any():
        log.note(f"{ambiguous.sum():,} names are empty or shared, and get '#' and the id added")
        names = pc.if_else(ambiguous, pc.binary_join_element_wise(names, numbers, "#"), names)
    return numbers, names


def _check_names(path: Path, names: Text) -> None:
    """A name is written once, and spelt out for each row that refers to it."""
    longest = pc.max(pc.binary_length(names)).as_py() or 0
    limits.check_count(path, longest, limits.NAME_BYTES, "bytes a name")


def _named(cells: Text, numbers: pa.Array, names: pa.Array) -> Text:
    """An id with no name stands for itself."""
    return pc.coalesce(names.take(pc.index_in(cells, numbers)), cells)


def _add_attribute_names(path: Path, entities: pa.Array, builder: GraphBuilder, log: Log) -> None:
    """Each line is an entity's name, then the names of the attributes that it has."""
    lines = pa.chunked_array(line_blocks(path), pa.string()).combine_chunks()
    cells = pc.split_pattern(pc.utf8_trim_whitespace(lines), "\t")
    text = identifiers(pc.utf8_trim_whitespace(cells.values))
    starts = cells.offsets.to_numpy()[:-1]
    _check_names(path, text)
    owners = text.take(starts[pc.list_parent_indices(cells).to_numpy()])
    is_attribute = ~is_empty(text)
    is_attribute[starts] = False
    rows = pa.table({"entity": owners, "attribute": text}).filter(is_attribute)
    log.read(path, "separated by tabs", {"attributes without values": len(rows)})
    unknown = positions(rows["entity"], entities) < 0
    rows = log.drop(path, rows, unknown, "attributes of entities that have no id")
    builder.add_literals(rows["entity"], rows["attribute"])
