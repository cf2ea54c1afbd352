"""Time `load` on generated tables of entities, beside pyarrow reading and encoding the same file.

    python benchmarks/pipeline/tables.py [--rows 1000000] [--formats csv,parquet] [--folder DIR]

The peer reads the file with all its threads, as text where the format has no types, and
dictionary-encodes each column. `load` also finds the schema, checks the key, hashes the file, and
builds and sorts the graph. Both run five times in turn, in one fresh process, after the imports.
The first run pays the system for all of its memory, and a later one only for what was given back.
"""

import argparse
import csv
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
from harness import fresh, header, row

from kgalign.io import load

NAMES = ["id", "given", "family", "born", "street", "town", "postcode"]
KINDS = [5000, 100_000, 30_000, 500_000, 2000, 100_000]
"""How many different values each column after the key draws on."""
FORMATS = "csv,quoted.csv,lines.csv,parquet,jsonl,arrow"


def generate(rows: int, columns: int, joint: str = " ") -> pa.Table:
    """A key in random order, and words of skewed frequency. A street has two, with this `joint`."""
    rng = np.random.default_rng(0)
    table = {"id": pa.array(rng.choice(10 * rows, rows, replace=False)).cast(pa.string())}
    for place in range(1, columns):
        name, kinds = NAMES[1 + (place - 1) % 6], KINDS[(place - 1) % 6]
        letters = rng.integers(ord("a"), ord("z") + 1, (kinds, 8), np.uint8)
        words = pa.array(letters.view("S8").ravel()).cast(pa.string())
        cells = words.take((kinds * rng.random(rows) ** 2).astype(int))
        if name == "street":
            cells = pc.binary_join_element_wise(cells, "Road", joint)
        table[name if place < 7 else f"{name} {place}"] = pc.if_else(
            rng.random(rows) < 0.05, None, cells
        )
    return pa.table(table)


def write(path: Path, rows: int, columns: int) -> None:
    kind = path.name.partition(".")[2]
    table = generate(rows, columns, {"quoted.csv": ", ", "lines.csv": "\n"}.get(kind, " "))
    if kind in ("parquet", "arrow"):
        pq.write_table(table, path)
        return
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        if kind != "jsonl":
            writer.writerow(table.column_names)
        for batch in table.to_batches(50_000):
            if kind == "jsonl":
                stream.writelines(json.dumps(record) + "\n" for record in batch.to_pylist())
            else:
                writer.writerows(zip(*batch.to_pydict().values(), strict=True))


def measure(path: Path) -> tuple[float, float, float]:
    """The seconds of the first `load`, of the best, and of the peer's best."""
    source: Path | pa.Table = path
    read: Callable[[], pa.Table]
    if path.suffix == ".csv":
        parse = pyarrow.csv.ParseOptions(newlines_in_values=path.name.endswith("lines.csv"))
        convert = pyarrow.csv.ConvertOptions(column_types={"id": pa.string()})
        read = lambda: pyarrow.csv.read_csv(path, None, parse, convert)  # noqa: E731
    elif path.suffix == ".arrow":
        source = pq.read_table(path)
        read = lambda: source  # noqa: E731
    else:
        reader = pyarrow.json.read_json if path.suffix == ".jsonl" else pq.read_table
        read = lambda: reader(path)  # noqa: E731

    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    def ours() -> object:
        return load(source, [("a", "r", "b")])

    def peer() -> object:
        return [column.dictionary_encode() for column in read().columns]

    load(generate(10, 7), [("a", "r", "b")])  # pyarrow imports some modules on first use.
    times = np.array([(seconds(ours), seconds(peer)) for _ in range(5)])
    return times[0, 0], *times.min(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--formats", default=FORMATS)
    parser.add_argument("--folder", type=Path, help="keep the generated files here, and reuse them")
    options = parser.parse_args()
    rows = options.rows
    cases = [(kind, rows, 7) for kind in options.formats.split(",")]
    cases += [("csv", rows // 10, 7), ("csv", 10 * rows, 7), ("csv", rows, 70)]

    header("Table", "Rows", "Columns", "First", "Best", "pyarrow's best", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        for kind, count, columns in cases:
            path = Path(options.folder or scratch, f"{count}x{columns}.{kind}")
            if not path.exists():
                fresh(write, path, count, columns)
            first, ours, peer = fresh(measure, path)
            figures = f"{first:.2f}", f"{ours:.2f}", f"{peer:.2f}", f"{ours / peer:.1f}×"
            row(kind, f"{count:,}", str(columns), *figures)


if __name__ == "__main__":
    main()
