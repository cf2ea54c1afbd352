"""Names files: two columns, or the JSON of translated names that is published with DBP15K."""

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io.files import File, as_path, format_suffix
from kgalign.io.inference.layout import Columns
from kgalign.io.json_text import read_json
from kgalign.io.keyed import Keys, share_out
from kgalign.io.lines import not_text
from kgalign.io.log import Log
from kgalign.io.rows import rows_of
from kgalign.io.tables import SourceLike
from kgalign.io.terms import identifiers, is_empty, literals

_NAMES = Columns(
    "names", {"key": "entity id identifier iri uri subject", "name": "name label title"}
)


def read_names(source: SourceLike, graphs: list[Keys], log: Log) -> list[pa.StringArray]:
    """For each graph, a name an entity, null where the source has none."""
    path = as_path(source)
    if path and format_suffix(path) == ".json":
        name, rows = str(path), _read_json(path, log)
    else:
        table = rows_of(source, _NAMES, log, called="the table of names")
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


def _read_json(path: File, log: Log) -> pa.Table:
    """Either `[[id, [word, ...]], ...]` or `{id: name}`."""
    pairs = read_json(path, object_pairs_hook=list, parse_int=str)  # Keeps a repeated key.
    try:
        if not isinstance(pairs, list) or any(isinstance(pair, str) for pair in pairs):
            raise TypeError
        keys = [key for key, _ in pairs]
        names = [name if isinstance(name, str) else " ".join(name or ()) for _, name in pairs]
        columns = (pa.array(list(map(str.strip, text)), pa.string()) for text in (keys, names))
        rows = pa.table(list(columns), ["key", "name"])
    except UnicodeError:
        raise not_text(path) from None
    except (TypeError, ValueError):
        raise InputError(
            f'{path}: expected [[id, ["word", ...]], ...] or {{"id": "name", ...}}.'
        ) from None
    log.read(path, "JSON", {"names": len(rows)})
    return rows
