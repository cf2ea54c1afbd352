"""Tables in any container, as columns of text. What the columns mean is for a schema to say."""

from kgalign.errors import InputError
from kgalign.io.files import File
from kgalign.io.formats import format_of
from kgalign.io.tables.delimited import TextTable
from kgalign.io.tables.frames import in_memory
from kgalign.io.tables.table import Preview, SourceLike, Table

__all__ = ["Preview", "SourceLike", "Table", "TextTable", "in_memory", "open_tables"]


def open_tables(file: File) -> list[Table]:
    """A file's tables: one, or one for each sheet of a workbook or array of a JSON object."""
    match format_of(file):
        case "text":
            return [TextTable(file)]
        case "Parquet":
            from kgalign.io.tables.parquet import open_parquet

            return [open_parquet(file)]
        case "JSON Lines":
            from kgalign.io.tables.json_rows import open_json_lines

            return [open_json_lines(file)]
        case "JSON":
            from kgalign.io.tables.json_rows import open_json

            return open_json(file)
        case "workbook":
            from kgalign.io.tables.workbook import open_workbook

            return open_workbook(file)
    raise InputError(f"{file}: expected a table, but this is RDF.")
