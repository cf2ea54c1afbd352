"""Image vectors, from npy, npz, MMKG's h5, or the papers' pickled dicts."""

import hashlib
import math
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib.format import read_array

from kgalign.errors import InputError
from kgalign.graph import Images
from kgalign.io import limits
from kgalign.io.files import (
    as_path,
    check_growth,
    find_file,
    format_suffix,
    is_bounded,
    open_bytes,
    open_seekable,
    require_file,
)
from kgalign.io.inference.layout import Columns
from kgalign.io.keyed import Keys, share_out
from kgalign.io.lines import line_blocks
from kgalign.io.log import Log
from kgalign.io.rows import TABS, rows_of
from kgalign.io.tables import SourceLike
from kgalign.io.tables.objects import cell_as_text
from kgalign.io.terms import identifiers
from kgalign.io.unpickle import load_arrays

_Vectors = tuple[Any, Any]
"""Keys (None if each row's number is its key), and a vector for each."""

_IMAGE_INDEX = Columns("image keys", {"entity": "entity", "image": "image"})


def _read_npy(path: Path, log: Log) -> _Vectors:
    """A matrix, with its rows' identifiers in a .txt file of the same name."""
    with open_bytes(path) as stream:
        vectors = read_array(stream, allow_pickle=False)
    beside = path.with_suffix(".txt")
    if not beside.exists():
        return None, vectors
    keys = [line.strip() for lines in line_blocks(beside) for line in lines.to_pylist()]
    keys = list(filter(None, keys))
    log.read(beside, "a line each", {"identifiers": len(keys)})
    return keys, vectors


def _read_npz(path: Path, log: Log) -> _Vectors:
    """A list of identifiers and a matrix, or an array for each entity under its identifier."""
    with open_seekable(path) as stream, zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
        check_growth(path, sum(member.file_size for member in members))
        if not all(map(is_bounded, members)):
            raise InputError(f"{path}: it is not compressed as numpy does it.")
        arrays = {
            member.filename.removesuffix(".npy"): read_array(
                archive.open(member), allow_pickle=False
            )
            for member in members
        }
    by_rank = {array.ndim: array for array in arrays.values()}
    if len(arrays) == 2 and by_rank.keys() == {1, 2} and by_rank[1].dtype.kind != "f":
        return by_rank[1], by_rank[2]
    return list(arrays), list(arrays.values())


def _read_h5(path: Path, log: Log) -> _Vectors:
    """An array for each picture, under the key that `*_ImageIndex.txt` gives its entity."""
    try:
        import h5py
    except ImportError:
        raise InputError(f"{path}: reading it needs h5py. Run: pip install h5py") from None
    index_file = find_file(path.parent, path.name.rpartition("_")[0] + "_ImageIndex.txt")
    index = rows_of(index_file, _IMAGE_INDEX, log, dialect=TABS).read_all()
    with h5py.File(path, "r") as store:
        absent = np.array([key not in store for key in index["image"].to_pylist()], bool)
        index = log.drop(index_file, index, absent, f"keys that are not in {path.name}")
        keys = index["image"].to_pylist()
        linked = any(not isinstance(store.get(key, getlink=True), h5py.HardLink) for key in keys)
        if linked or any(store[key].external or store[key].is_virtual for key in keys):
            raise InputError(f"{path}: it refers to another file, which is never opened.")
        return index["entity"].to_pylist(), _stack([store[key] for key in keys], path)


def _read_pickle(path: Path, log: Log) -> _Vectors:
    with open_bytes(path) as stream:
        content = load_arrays(stream)
    if not isinstance(content, dict) or not all(isinstance(k, str | bytes | int) for k in content):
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


def read_images(
    source: SourceLike, graphs: list[Keys], log: Log, name: str = "the image vectors"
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
        matrix = _stack(vectors, path or name)
        if keys is None and any(graph.numbers is None for graph in graphs):
            raise InputError(
                f"{name}: nothing says which entity each row is for. "
                "List their identifiers, one a line, in a .txt file of the same name."
            )
        keys = range(len(matrix)) if keys is None else keys
        if len(keys) != len(matrix):
            raise InputError(
                f"{name}: there are {len(keys):,} identifiers for {len(matrix):,} rows."
            )
        text = pa.array(list(map(cell_as_text, keys)), pa.string())
    except InputError:
        raise
    except Exception as error:  # On a damaged file, the decoders raise errors of a dozen kinds.
        raise InputError(f"{name}: cannot be read as image vectors: {error}.") from None

    digest = None if path else hashlib.sha256(matrix.data).hexdigest()
    log.read(path or name, f"{matrix.shape[1]} wide", {"image vectors": len(matrix)}, digest)
    rows = pa.table({"key": identifiers(text), "row": np.arange(len(matrix))})
    usable = np.isfinite(matrix).all(axis=1) & matrix.any(axis=1)
    rows = log.drop(name, rows, ~usable, "image vectors that are all zero or not finite")
    return [
        Images(entities, matrix[rows["row"].to_numpy()[chosen]]) if len(entities) else None
        for entities, chosen in share_out(name, rows, graphs, "image vectors", log)
    ]


def _stack(vectors: Any, source: Path | str) -> np.ndarray:
    """A float32 matrix, from one of any numbers or from a list of vectors, sized before filling."""
    if isinstance(vectors, list):
        shape = (len(vectors), len(_flat(vectors[0], source)) if vectors else 0)
    elif len(shape := vectors.shape) != 2:
        raise InputError(f"{source}: expected a row an entity, not the shape {shape}.")
    if shape[0] and not shape[1]:
        raise InputError(f"{source}: the vectors are empty.")
    limits.check_count(source, shape[1], limits.VECTOR_WIDTH, "numbers a vector")
    if isinstance(source, Path):  # Many keys may refer to one stored vector.
        check_growth(source, 4 * shape[0] * shape[1])
    if not isinstance(vectors, list):
        return np.ascontiguousarray(vectors, np.float32)
    matrix = np.empty(shape, np.float32)
    for row, vector in zip(matrix, vectors, strict=True):
        if len(flat := _flat(vector, source)) != len(row):
            raise InputError(f"{source}: the vectors differ in width: {len(row)} and {len(flat)}.")
        row[:] = flat
    return matrix


def _flat(vector: Any, source: Path | str) -> np.ndarray:
    if isinstance(vector, list | tuple):  # Unlike asarray, this does not walk nested lists.
        inner = vector[0] if len(vector) == 1 and isinstance(vector[0], list | tuple) else vector
        return np.fromiter(map(float, inner), np.float32)
    size = math.prod(getattr(vector, "shape", ()))  # An h5 dataset is not read until asked.
    limits.check_count(source, size, limits.VECTOR_WIDTH, "numbers a vector")
    return np.asarray(vector, np.float32).ravel()
