"""Names files: two columns, or the JSON of translated names that is published with DBP15K."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io.columns import Columns
from kgalign.io.delimited import not_utf8
from kgalign.io.files import as_path, format_suffix, open_bytes
from kgalign.io.keyed import Keys, share_out
from kgalign.io.log import Log
from kgalign.io.tables import Source, Table
from kgalign.io.terms import identifiers, is_empty, literals

_NAMES = Columns(
    "names", {"key": "entity id identifier iri uri subject", "name": "name label title"}
)


def read_names(source: Source, graphs: list[Keys], log: Log) -> list[pa.StringArray]:
    """For each graph, a name an entity, null where the source has none."""
    path = as_path(source)
    if path and format_suffix(path) == ".json":
        name, rows = str(path), _read_json(path, log)
    else:
        table = Table(source, _NAMES, log, called="the table of names")
        name, rows = table.name, table.read_all()
    rows = pa.table({"key": identifiers(rows["key"]), "name": literals(rows["name"])[0]})
    # Sorted, so that the order of the rows doesn't choose among an entity's names.
    rows = log.drop(name, rows, is_empty(rows["name"]), "empty names").sort_by("name")

    names = []
    for keys, (entities, chosen) in zip(
        graphs, share_out(name, rows, graphs, "names", log), strict=True
    ):
        row_of = np.full(len(keys.identifiers), -1)
        row_of[entities] = chosen
        names.append(rows["name"].take(pa.array(row_of, mask=row_of < 0)).combine_chunks())
    return names


def _read_json(path: Path, log: Log) -> pa.Table:
    """Either `[[id, [word, ...]], ...]` or `{id: name}`."""
    with open_bytes(path) as stream:
        data = stream.read()
    try:
        pairs = json.loads(data, object_pairs_hook=list, parse_int=str)  # Keeps a repeated key.
        if not isinstance(pairs, list) or any(isinstance(pair, str) for pair in pairs):
            raise TypeError
        keys = [key for key, _ in pairs]
        names = [name if isinstance(name, str) else " ".join(name or ()) for _, name in pairs]
        columns = (pa.array(list(map(str.strip, text)), pa.string()) for text in (keys, names))
        rows = pa.table(list(columns), ["key", "name"])
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}.") from None
    except UnicodeError:
        raise not_utf8(path) from None
    except (TypeError, ValueError, RecursionError):
        raise InputError(
            f'{path}: expected [[id, ["word", ...]], ...] or {{"id": "name", ...}}.'
        ) from None
    log.read(path, "JSON", {"names": len(rows)})
    return rows
