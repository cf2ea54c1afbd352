"""What a source holds: a file, a folder, a zip archive, or a table in memory."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from kgalign.errors import InputError
from kgalign.graph import SetAside
from kgalign.io import limits
from kgalign.io.files import File, as_path, open_zip
from kgalign.io.formats import check_not_rdf, format_of, is_data
from kgalign.io.log import Log
from kgalign.io.tables import SourceLike, Table, TextTable, in_memory, open_tables
from kgalign.io.tables.frames import is_table

_PAPERS = re.compile(
    r"(?i)(read_?me|licen[cs]e|notice|copying|changelog|\w*\dsums?|checksums?)\b.*\.txt$"
    r"|(.*[-_.])?(datapackage|manifest|meta|metadata|schema|stats|info)\.json$"
)
"""What describes the data, under a name that could be a table's."""
_NOT_DATA = "files that are not tables or RDF"
_RUN_MARKS = ("state/matching.safetensors", "checkpoint/kgalign-job.json")
"""A finished run has the first, and an unfinished one the second."""


@dataclass
class Contents:
    name: str
    tables: list[Table] = field(default_factory=list)
    rdf: dict[str, File] = field(default_factory=dict)
    """By their paths inside the folder. A file that was given alone stands under ""."""
    is_folder: bool = False


def open_source(source: SourceLike, called: str, log: Log) -> Contents:
    """The tables and the RDF files of a graph."""
    path = as_path(source)
    if path is None and isinstance(source, dict) and source and all(map(is_table, source.values())):
        tables = [
            in_memory(table, f"{called}[{name}]", str(name)) for name, table in source.items()
        ]
        return Contents(called, tables, is_folder=True)
    if path is None:
        return Contents(called, [in_memory(source, called)])
    files = _data_files(path, log)
    contents = Contents(str(path), is_folder="" not in files)
    for place, file in files.items():
        if format_of(file) == "RDF":
            contents.rdf[place] = file
            continue
        contents.tables += (tables := open_tables(file))
        if not tables and contents.is_folder:
            log.set_aside(SetAside(str(path), _NOT_DATA, 1, place))
        elif not tables:
            raise _no_rows(file)
        elif isinstance(tables[0], TextTable):
            check_not_rdf(file)
        limits.check_count(path, len(contents.tables), limits.TABLES, "tables")
    return contents


def one_file(path: Path) -> File:
    """The file itself, or the only one in a zip archive."""
    files = _data_files(path, Log()) if _is_zip(path) else {"": path}
    if len(files) > 1:
        raise InputError(f"{path}: expected one file in it, but there are {len(files):,}.")
    return next(iter(files.values()))


def one_table(source: SourceLike, called: str) -> Table:
    """A source that has to be one table, as a file of links has."""
    path = as_path(source)
    tables = open_tables(one_file(path)) if path else [in_memory(source, called)]
    if not tables:
        raise _no_rows(path)
    if len(tables) > 1:
        names = ", ".join(repr(table.stem) for table in tables[:8])
        raise InputError(f"{path}: expected one table, but it has {names}. Save one on its own.")
    return tables[0]


def _no_rows(file: object) -> InputError:
    return InputError(f"{file}: expected JSON-LD, or an array with an object for each row.")


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not os.path.isdir(path)


def _data_files(path: Path, log: Log) -> dict[str, File]:
    found: dict[str, File]
    if _is_zip(path):
        found = {member.info.filename: member for member in open_zip(path)}
    elif os.path.isdir(path):
        found = dict(_walk(path))
    else:
        return {"": path}
    limits.check_count(path, len(found), limits.FILES, "files")
    found = {place: found[place] for place in sorted(found) if not _is_hidden(place)}
    data = {p: file for p, file in found.items() if is_data(file) and not _PAPERS.match(file.name)}
    if _is_zip(path) and len(only := data or found) == 1:  # It is just compression.
        return {"": next(iter(only.values()))}
    if not data:
        raise InputError(
            f"{path}: no file in it is named as a table or RDF is, such as .csv or .ttl. "
            "A benchmark folder holds both graphs, and is given alone."
        )
    if others := [place for place in found if place not in data]:
        log.set_aside(SetAside(str(path), _NOT_DATA, len(others), others[0]))
    return data


def _is_hidden(place: str) -> bool:
    """What operating systems, editors and Spark leave beside the data."""
    junk = (".", "~$", "__MACOSX", "_SUCCESS")
    return any(part.startswith(junk) for part in PurePosixPath(place).parts)


def _walk(folder: Path) -> Iterator[tuple[str, Path]]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}.")

    count = 0
    for root, folders, names in os.walk(folder, onerror=refuse):
        # A run may have been written inside its own source.
        if Path(root) != folder and any(Path(root, mark).exists() for mark in _RUN_MARKS):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not _is_hidden(name)]
        limits.check_count(folder, count := count + len(names), limits.FILES, "files")
        for name in names:
            yield Path(root, name).relative_to(folder).as_posix(), Path(root, name)
