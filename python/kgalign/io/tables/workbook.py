"""Spreadsheets: xlsx, xlsb, xls and ods.

calamine gives a sheet a cell for every place up to its last, and each cell its own copy of a shared
text. A file of a few kilobytes can so ask for more memory than there is, which ends the process. It
therefore runs in a process of its own, `sheets.py`, whose memory is limited.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.files import File, most_bytes, open_bytes, stem
from kgalign.io.tables.table import Table
from kgalign.io.tables.typed import TypedTable

_INTERPRETER_BYTES = 256 << 20
"""Address space for Python and calamine themselves."""


def open_workbook(file: File) -> list[Table]:
    """The visible sheets that hold anything."""
    with open_bytes(file) as stream:
        content = stream.read()
    script, memory = Path(__file__).with_name("sheets.py"), _INTERPRETER_BYTES + most_bytes(file)
    command = [sys.executable, "-P", str(script), str(memory)]
    done = subprocess.run(command, input=content, capture_output=True)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        if re.search("MemoryError|memory allocation|Cell limit", complaint):
            raise InputError(
                f"{file}: it expands to over {limits.GROWTH} times its size, which is the limit. "
                "Is a cell filled in far from the table? Delete it, or save the sheet as CSV."
            )
        cause = complaint.rpartition("\n")[2].rpartition("Error: ")[2][:200]
        raise InputError(f"{file}: cannot be read as a workbook: {cause or 'it is damaged'}.")

    sheets: dict[str, list[tuple[list[int], pa.RecordBatch]]] = {}
    for piece in done.stdout.splitlines():
        name, lines, columns = json.loads(piece)
        cells = {str(place): pa.array(column, pa.string()) for place, column in enumerate(columns)}
        sheets.setdefault(name, []).append((lines, pa.record_batch(cells)))
        limits.check_count(file, len(sheets), limits.TABLES, "tables")
    if not sheets:
        raise InputError(f"{file}: its sheets are empty.")
    return [
        TypedTable.of(
            pa.Table.from_batches([batch for _, batch in pieces]),
            f"{file}[{name}]" if len(sheets) > 1 else str(file),
            name if len(sheets) > 1 else stem(file),
            f"sheet {name!r}",
            file=file,
            has_header=None,
            lines=np.concatenate([lines for lines, _ in pieces]),
        )
        for name, pieces in sheets.items()
    ]
