"""Time `load` on a large generated graph in each format, and on the real benchmarks.

    python benchmarks/pipeline/loading.py [--triples 10000000] [--formats tsv,nt] [--folder DIR]

The left graph has all the triples, over a fifth as many entities that are drawn uniformly, which is
the worst case for the caches. In mixed.tsv half of the rows hold distinct values, which `load` has
to tell from entities. Each load runs in a fresh process, from the page cache. The time leaves out
imports, and the memory is the whole process's peak. With KGALIGN_TEST_DATA set, the benchmarks in
that folder are timed too.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import MMKG, MMKG_LINKS, data, fresh, header, peak_gigabytes, row

from kgalign.io import load

LINES = {
    "tsv": ("", "\t", "\n"),
    "mixed.tsv": ("", "\t", "\n"),
    "csv": ('"', '","', '"\n'),
    "nt": ("<", "> <", "> .\n"),
}
BENCHMARKS = {
    "FB15K-DB15K": (*MMKG, MMKG_LINKS),
    "DBP15K zh_en": ("dbp15k/zh_en",),
    "WK3l-15k en_fr": ("wk3l-15k/en_fr",),
    "OpenEA D_Y_15K_V1": ("openea/D_Y_15K_V1",),
}
SCHEMA = pa.schema(dict.fromkeys(["head", "relation", "tail"], pa.string()))


def batches(triples: int, mixed: bool = False) -> Iterator[pa.Table]:
    rng = np.random.default_rng(0)
    kinds = [("resource/Entity_", triples // 5), ("ontology/relation_", 500)]
    for start in range(0, triples, 250_000):
        columns = []
        for kind, count in (*kinds, kinds[0]):
            numbers = pa.array(rng.integers(count, size=min(250_000, triples - start)))
            prefix = f"http://example.org/{kind}"
            columns.append(pc.binary_join_element_wise(prefix, numbers.cast(pa.string()), ""))
        if mixed:
            rows = np.arange(start, start + len(numbers))
            text = pc.binary_join_element_wise("Value", pa.array(rows).cast(pa.string()), " ")
            columns[2] = pc.if_else(rows % 2 == 0, text, columns[2])
        yield pa.table(columns, schema=SCHEMA)


def generate(path: Path, triples: int) -> None:
    partial = path.with_suffix(".partial")
    kind = path.name.partition(".")[2]
    if kind == "parquet":
        with pq.ParquetWriter(partial, SCHEMA) as writer:
            for batch in batches(triples):
                writer.write_table(batch)
    else:
        start, between, end = LINES[kind]
        with partial.open("w") as stream:
            for batch in batches(triples, mixed=kind == "mixed.tsv"):
                rows = pc.binary_join_element_wise(*batch.columns, between).to_pylist()
                stream.write(start + (end + start).join(rows) + end)
    partial.rename(path)


def measure(left: Path, right: object = None, links: Path | None = None) -> list[str]:
    """The number of triples, the seconds, and the peak memory."""
    load([("a", "r", "b")], [("a", "r", "b")])  # pyarrow imports some modules on first use.
    start = time.perf_counter()
    task = load(left, right, links=links)
    seconds = time.perf_counter() - start
    triples = sum(len(graph.triples) + len(graph.literals) for graph in (task.left, task.right))
    return [f"{triples:,}", f"{seconds:.2f}", f"{peak_gigabytes():.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--triples", type=int, default=10_000_000)
    parser.add_argument("--formats", default="tsv,csv,parquet,nt,mixed.tsv")
    parser.add_argument("--folder", type=Path, help="keep the generated files here, and reuse them")
    options = parser.parse_args()

    header("Input", "Triples", "Seconds", "Peak GB")
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in filter(None, options.formats.split(",")):
            path = Path(options.folder or scratch, f"{options.triples}.{suffix}")
            if not path.exists():
                generate(path, options.triples)
            label = f"{suffix}, {path.stat().st_size / 1e6:,.0f} MB"
            row(label, *fresh(measure, path, [("a", "r", "b")]))
    if "KGALIGN_TEST_DATA" in os.environ:
        for name, paths in BENCHMARKS.items():
            row(name, *fresh(measure, *map(data, paths)))


if __name__ == "__main__":
    main()
