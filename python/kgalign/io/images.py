"""Image vectors, from npy, npz, MMKG's h5, or the papers' pickled dicts."""

import hashlib
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.graph import Images
from kgalign.io.columns import Columns
from kgalign.io.delimited import line_blocks
from kgalign.io.files import as_path, find_file, format_suffix, open_bytes, require_file, sha256
from kgalign.io.keyed import Keys, share_out
from kgalign.io.log import Log
from kgalign.io.tables import TABS, Source, Table
from kgalign.io.terms import identifiers
from kgalign.io.unpickle import load_arrays

_Vectors = tuple[list[Any] | None, Any]
"""Keys (None if each row's number is its key), and a vector for each."""

_IMAGE_INDEX = Columns("image keys", {"entity": "entity", "image": "image"})


def _read_npy(path: Path, log: Log) -> _Vectors:
    """A matrix, with its rows' identifiers in a .txt file of the same name."""
    with open_bytes(path) as stream:
        vectors = np.load(stream, allow_pickle=False)
    beside = path.with_suffix(".txt")
    if not beside.exists():
        return None, vectors
    keys = [line.strip() for lines in line_blocks(beside) for line in lines.to_pylist()]
    keys = list(filter(None, keys))
    log.read(beside, "a line each", {"identifiers": len(keys)}, sha256(beside))
    return keys, vectors


def _read_npz(path: Path, log: Log) -> _Vectors:
    """A list of identifiers and a matrix, or an array for each entity under its identifier."""
    with open_bytes(path) as stream, np.load(stream, allow_pickle=False) as archive:
        arrays = dict(archive)
    by_rank = {array.ndim: array for array in arrays.values()}
    if len(arrays) == 2 and by_rank.keys() == {1, 2} and by_rank[1].dtype.kind != "f":
        return by_rank[1].tolist(), by_rank[2]
    return list(arrays), list(arrays.values())


def _read_h5(path: Path, log: Log) -> _Vectors:
    """An array for each picture, under the key that `*_ImageIndex.txt` gives its entity."""
    try:
        import h5py
    except ImportError:
        raise InputError(f"{path}: reading it needs h5py. Run: pip install h5py") from None
    index_file = find_file(path.parent, path.name.rpartition("_")[0] + "_ImageIndex.txt")
    index = Table(index_file, _IMAGE_INDEX, log, dialect=TABS).read_all()
    with h5py.File(path, "r") as store:
        absent = np.array([key not in store for key in index["image"].to_pylist()], bool)
        index = log.drop(index_file, index, absent, f"keys that are not in {path.name}")
        return index["entity"].to_pylist(), [store[key][()] for key in index["image"].to_pylist()]


def _read_pickle(path: Path, log: Log) -> _Vectors:
    with open_bytes(path) as stream:
        content = load_arrays(stream)
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a dict from entity to vector.")
    return list(content), list(content.values())


_READERS: dict[str, Callable[[Path, Log], _Vectors]] = {
    ".npy": _read_npy,
    ".npz": _read_npz,
    ".h5": _read_h5,
    ".hdf5": _read_h5,
    ".pkl": _read_pickle,
    ".pickle": _read_pickle,
}
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError, MemoryError),
    *(pickle.UnpicklingError, zipfile.BadZipFile),
)


def read_images(
    source: Source, graphs: list[Keys], log: Log, name: str = "the image vectors"
) -> list[Images | None]:
    """Each graph's image vectors, from a file or from a dict of identifier to vector."""
    path = as_path(source)
    name = str(path or name)
    try:
        if path:
            require_file(path)
            if format_suffix(path) not in _READERS:
                raise InputError(f"{path}: image vectors are read from {', '.join(_READERS)}.")
            keys, vectors = _READERS[format_suffix(path)](path, log)
        else:
            keys, vectors = list(source), list(source.values())
        matrix = _stack(vectors, name)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name}: cannot be read as image vectors: {error}.") from None

    if keys is None and any(graph.numbers is None for graph in graphs):
        raise InputError(
            f"{name}: nothing says which entity each row is for. "
            "List their identifiers, one a line, in a .txt file of the same name."
        )
    keys = list(range(len(matrix))) if keys is None else keys
    if len(keys) != len(matrix):
        raise InputError(f"{name}: there are {len(keys):,} identifiers for {len(matrix):,} rows.")
    digest = sha256(path) if path else hashlib.sha256(matrix.data).hexdigest()
    log.read(name, f"{matrix.shape[1]} wide", {"image vectors": len(matrix)}, digest)

    text = pa.array(
        [key.decode() if isinstance(key, bytes) else str(key) for key in keys], "string"
    )
    rows = pa.table({"key": identifiers(text), "row": np.arange(len(matrix))})
    usable = np.isfinite(matrix).all(axis=1) & matrix.any(axis=1)
    rows = log.drop(name, rows, ~usable, "image vectors that are all zero or not finite")
    return [
        Images(entities, matrix[rows["row"].to_numpy()[chosen]]) if len(entities) else None
        for entities, chosen in share_out(name, rows, graphs, "image vectors", log)
    ]


def _stack(vectors: Any, name: str) -> np.ndarray:
    if isinstance(vectors, list):
        rows = [np.asarray(vector, np.float32).ravel() for vector in vectors]
        if len(widths := sorted({len(row) for row in rows})) > 1:
            raise InputError(f"{name}: the vectors differ in width: {widths[0]} and {widths[-1]}.")
        vectors = np.array(rows) if rows else np.empty((0, 0))
    if vectors.ndim != 2:
        raise InputError(f"{name}: expected a row an entity, not the shape {vectors.shape}.")
    return np.ascontiguousarray(vectors, np.float32)
