"""Benchmark folders that hold both graphs and their links."""

import os
from pathlib import Path

from kgalign.errors import InputError
from kgalign.io.files import find_files
from kgalign.io.layouts import ids, mmkg, openea, wk3l
from kgalign.io.layouts.base import Benchmark
from kgalign.io.log import Log

LAYOUTS = {
    "ent_ids_1": ids.read,
    "rel_triples_1": openea.read,
    "*.csv": wk3l.read,
}
"""Each layout's reader, by a file that marks it."""


def read_benchmark(folder: Path, fold: int, log: Log) -> Benchmark:
    if not os.path.exists(folder):
        raise InputError(f"{folder}: no such file or directory.")
    if not folder.is_dir() or mmkg.graph_folder(folder):
        raise InputError(f"{folder} is one graph. Give the other too, or a benchmark folder.")
    for marker, read in LAYOUTS.items():
        if find_files(folder, marker):
            return read(folder, fold, log)
    raise InputError(
        f"{folder}: not a benchmark folder. It should hold ent_ids_1 (the id layout), "
        "rel_triples_1 (OpenEA) or .csv files separated by @@@ (WK3l). If it is one graph, give "
        "the other too."
    )
