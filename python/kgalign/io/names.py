"""Names files: two columns, or the JSON of translated names that is published with DBP15K."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io.columns import Columns
from kgalign.io.files import as_path, format_suffix, open_bytes, sha256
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
        content = json.loads(data)
        pairs = list(content.items()) if isinstance(content, dict) else content
        keys = [str(key) for key, _ in pairs]
        names = [name if isinstance(name, str) else " ".join(name or ()) for _, name in pairs]
        rows = pa.table({"key": pa.array(keys, pa.string()), "name": pa.array(names, pa.string())})
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}.") from None
    except UnicodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except (TypeError, ValueError, RecursionError):
        raise InputError(
            f'{path}: expected [[id, ["word", ...]], ...] or {{"id": "name", ...}}.'
        ) from None
    log.read(path, "JSON", {"names": len(rows)}, sha256(path))
    return rows
