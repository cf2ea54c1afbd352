"""The files of a run: JSON, TSV, Parquet and safetensors, and nothing that can run code."""

import csv
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from kgalign.errors import InputError
from kgalign.graph import KnowledgeGraph, Sources

_ROWS_A_BATCH = 65_536
_TRIPLE = ("head", "relation", "tail")
_SCHEMA, _SCHEMA_PARTS = "schema.json", ("naming", "tables", "schemas")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing from the run.") from error
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"{path} is damaged or unreadable: {error}") from error


def write_json(content: Any, path: Path) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")


def read_json(path: Path) -> Any:
    with _reading(path):
        return json.loads(path.read_bytes())


def write_tsv(table: pa.Table, path: Path) -> None:
    """Write a header and the rows, quoted as `csv` does. A null is an empty cell."""
    with path.open("w", encoding="utf-8", newline="") as file:
        # The writer quotes the characters of its line ending, so it keeps its CRLF, cut to LF here.
        lines = SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n"))
        writer = csv.writer(lines, delimiter="\t")
        writer.writerow(table.column_names)
        for batch in table.to_batches(_ROWS_A_BATCH):
            columns = (cells.cast(pa.string()).to_pylist() for cells in batch.columns)
            writer.writerows(zip(*columns, strict=True))


def write_table(table: pa.Table, path: Path) -> None:
    with path.open("wb") as file:
        pq.write_table(table, file, compression="zstd")


def read_table(path: Path) -> pa.Table:
    # Arrow's threads let go of a Python file late, and abort the process if it is exiting by then.
    with _reading(path), pa.OSFile(os.fsencode(path)) as file:
        return pq.ParquetFile(file).read().combine_chunks()


class StoredArrays(Mapping[str, NDArray[Any]]):
    """A safetensors file, checked now and read an array at a time."""

    def __init__(self, path: Path) -> None:
        with _reading(path):
            self._file = safe_open(path, framework="numpy")
        self._names = self._file.keys()

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._names:
            raise KeyError(name)
        return self._file.get_tensor(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def write_graph(graph: KnowledgeGraph, folder: Path) -> None:
    """Write all of a graph but its images, which nothing needs after training."""
    tables = {
        "entities": pa.table({"identifier": graph.entities, "name": graph.names}),
        "relations": pa.table({"identifier": graph.relations}),
        "attributes": pa.table({"identifier": graph.attributes}),
        "triples": pa.table(dict(zip(_TRIPLE, graph.triples.T, strict=True))),
        "literals": graph.literals,
    }
    folder.mkdir()
    for name, table in tables.items():
        write_table(table, folder / f"{name}.parquet")
    schema = {part: dict(getattr(graph, part)) for part in _SCHEMA_PARTS}
    sources = graph.sources and dict(zip(graph.sources.names, graph.sources.sizes, strict=True))
    write_json(schema | {"sources": sources}, folder / _SCHEMA)


def read_graph(folder: Path) -> KnowledgeGraph:
    entities, relations, attributes, triples, literals = (
        read_table(folder / f"{name}.parquet")
        for name in ("entities", "relations", "attributes", "triples", "literals")
    )
    return KnowledgeGraph(
        **_read_schema(folder / _SCHEMA),
        entities=entities["identifier"].combine_chunks(),
        relations=relations["identifier"].combine_chunks(),
        attributes=attributes["identifier"].combine_chunks(),
        triples=np.column_stack([triples[column].to_numpy() for column in _TRIPLE]),
        literals=literals,
        names=entities["name"].combine_chunks(),
    )


def _read_schema(path: Path) -> dict[str, Any]:
    """A graph's schema and `sources`, which the first release did not store."""
    if not path.exists():
        return {}
    schema = read_json(path)
    parts = {key: schema.get(key, {}) for key in _SCHEMA_PARTS} if isinstance(schema, dict) else {}
    if not parts or not all(isinstance(part, dict) for part in parts.values()):
        raise InputError(f"{path} is damaged: it does not describe a graph's names and tables.")
    sources = schema.get("sources")
    return parts | {"sources": sources and Sources(tuple(sources), tuple(sources.values()))}
