"""The layout of WK3l and CN3l: two files of `head@@@relation@@@tail`, and files of links.

A file of links is named for its direction, as `en2fr.csv` is, and a graph's file for its language.
"""

import re
from pathlib import Path

from kgalign.errors import InputError
from kgalign.graph import SIDES, GraphBuilder
from kgalign.io.files import find_files, first_bytes
from kgalign.io.layouts.base import Benchmark, add_triples, build
from kgalign.io.log import Log
from kgalign.io.schema import Dialect

_ATS = Dialect("@@@", quote="")
_DIRECTION = re.compile(r"([a-z]+)2([a-z]+)")


def read(folder: Path, fold: int, log: Log) -> Benchmark:
    widths = {path: _width(path) for path in find_files(folder, "*.csv", "*.txt")}
    graph_files = [path for path, width in widths.items() if width == 3]
    if len(graph_files) != 2:
        raise InputError(
            f"{folder}: not a benchmark folder: the @@@ layout has two files of "
            f"head@@@relation@@@tail, and this has {len(graph_files)}. "
            "To align two files of your own, name them both. "
            "If the folder is one graph, give the other too."
        )
    link_files = [path for path, width in widths.items() if width == 2]

    # The folder's name (en_fr), or else a link file's, says which language is on the left.
    order = [*_words(folder.resolve()), *filter(None, map(_source_language, link_files))]
    graph_files = sorted(graph_files, key=lambda path: _rank(path, graph_files, order))
    graphs = []
    for path, side in zip(graph_files, SIDES, strict=True):
        builder = GraphBuilder(side)
        add_triples(path, builder, log, _ATS)
        graphs.append(build(builder, log))

    right_words = set(_words(graph_files[1])) - set(_words(graph_files[0]))
    backwards = [path for path in link_files if _source_language(path) in right_words]
    forwards = [path for path in link_files if path not in backwards]
    left, right = graphs
    return Benchmark(left, right, links=forwards, reversed_links=backwards)


def _width(path: Path) -> int:
    first_line = first_bytes(path).lstrip().partition(b"\n")[0]
    return len(re.split(b"@@@@?", first_line))


def _words(path: Path) -> list[str]:
    return re.findall("[a-z]+", path.name.lower())


def _source_language(path: Path) -> str | None:
    found = _DIRECTION.search(path.name.lower())
    return found[1] if found else None


def _rank(path: Path, both: list[Path], order: list[str]) -> int:
    own = set(_words(path)) - set.intersection(*(set(_words(file)) for file in both))
    return next((place for place, word in enumerate(order) if word in own), len(order))
