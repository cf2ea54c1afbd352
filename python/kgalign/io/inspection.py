"""Showing how a source will be read."""

from collections import defaultdict

import numpy as np

from kgalign.graph import KnowledgeGraph
from kgalign.io.graphs import read_source
from kgalign.io.log import Log
from kgalign.io.schema import RELATION_ROLES
from kgalign.io.schema_file import comment, read_choices, sampled, setting_line, table_lines
from kgalign.io.tables import SourceLike
from kgalign.runtime import progress


def inspect(source: SourceLike, schema: SourceLike | None = None) -> str:
    """How `load` would read a graph, as TOML to edit and give back in `schemas`.

    Args:
        source: A graph, as `load` takes it.
        schema: What is settled already, such as `{"encoding": "windows-1252"}`: a dict or a file.

    Returns:
        The schema, with samples in its comments. What inference can't settle stands there as "?",
        and a warning names it.

    Example:
        >>> 'key = ["id"]' in inspect({"id": [1, 2], "name": ["Ann", "Bob"]})
        True
    """
    log = Log()
    reading = read_source(source, None, read_choices(schema), "left", log)
    lines = list(map(comment, log.summary().lines()))
    if graph := reading.graph:
        lines.append(comment(f"The graph has {graph.describe()}"))
    for doubt in reading.doubts:
        lines.append(comment(f"To settle: {doubt}."))
        progress.warn(f"{doubt} in the schema.")
    if not reading.parts:
        lines.append(comment("It has no tables, and so there is nothing to choose."))
    for part in reading.parts:
        lines += ["", *table_lines(part, is_alone=len(reading.parts) == 1)]
    if reading.relations:
        tails = _tails(graph) if graph else {}
        lines.append(f"\n[relations]  # what the tails are: {', '.join(RELATION_ROLES)}")
        for name, role in reading.relations.items():
            lines.append(setting_line(name, role, sampled(tails.get(name, []))))
    return "\n".join(lines).lstrip("\n") + "\n"


def _tails(graph: KnowledgeGraph) -> dict[str, list[str]]:
    """A tail of each relation, and a value of each attribute."""
    found = defaultdict(list)
    for names, codes, cells in (
        (
            graph.relations,
            graph.triples[:, 1],
            lambda rows: graph.entities.take(graph.triples[rows, 2]),
        ),
        (graph.attributes, graph.literals["attribute"].to_numpy(), graph.literals["value"].take),
    ):
        used, first = np.unique(codes, return_index=True)
        for name, cell in zip(names.take(used).to_pylist(), cells(first).to_pylist(), strict=True):
            found[name].append(cell or "")
    return found
