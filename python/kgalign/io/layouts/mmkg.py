"""MMKG's layout: a folder a graph, with entity triples, numerical triples and image vectors."""

import os
from pathlib import Path

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder
from kgalign.io.files import as_path, find_files, first_bytes
from kgalign.io.layouts.base import add_attribute_triples, add_triples
from kgalign.io.log import Log
from kgalign.io.schema import Dialect

_EDGES = "*_EntityTriples.txt"


def graph_folder(source: object) -> Path | None:
    """The folder, if that is what the source is and it has MMKG's layout."""
    path = as_path(source)
    return path if path and os.path.isdir(path) and find_files(path, _EDGES) else None


def add_graph(folder: Path, builder: GraphBuilder, log: Log) -> None:
    found = find_files(folder, _EDGES)
    if len(found) != 1:
        raise InputError(f"{folder}: an MMKG folder holds one {_EDGES}, not {len(found)}.")
    add_triples(found[0], builder, log, _dialect(found[0]))
    for path in find_files(folder, "*_NumericalTriples.txt"):
        add_attribute_triples(path, builder, log, _dialect(path))


def _dialect(path: Path) -> Dialect:
    """Some lines have tabs. The others are `s p o .`, but not N-Triples: many terms aren't IRIs."""
    if b"\t" in first_bytes(path):
        return Dialect("\t", quote="", otherwise=" ")
    return Dialect(" ", quote="", otherwise="\t")


def find_images(source: object) -> Path | None:
    """The image vectors of a graph, if it is an MMKG folder that has them."""
    folder = as_path(source)
    return next(iter(find_files(folder, "*_ImageData.h5")), None) if folder else None
