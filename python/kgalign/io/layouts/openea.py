"""OpenEA's layout: `rel_triples_N`, `attr_triples_N`, `ent_links`, and folds of the links."""

from pathlib import Path

from kgalign.errors import InputError
from kgalign.graph import SIDES, GraphBuilder
from kgalign.io.files import find_file, find_files
from kgalign.io.layouts.base import Benchmark, add_attribute_triples, add_triples, build
from kgalign.io.log import Log
from kgalign.io.rows import TABS


def read(folder: Path, fold: int, log: Log) -> Benchmark:
    graphs = []
    for number, side in enumerate(SIDES, start=1):
        builder = GraphBuilder(side)
        add_triples(find_file(folder, f"rel_triples_{number}"), builder, log, TABS)
        for path in find_files(folder, f"attr_triples_{number}"):
            add_attribute_triples(path, builder, log, TABS)
        graphs.append(build(builder, log))

    split = folder / "721_5fold" / str(fold)
    if not split.is_dir() and (fold != 1 or find_files(split.parent, "*/train_links")):
        raise InputError(f"{folder}: there is no fold {fold}: {split} is missing.")
    left, right = graphs
    return Benchmark(
        left,
        right,
        links=find_files(folder, "ent_links") + find_files(split, "test_links"),
        seed_links=find_files(split, "train_links"),
        validation_links=find_files(split, "valid_links"),
    )
