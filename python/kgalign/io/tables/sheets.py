"""The program that `workbook.py` runs: `python sheets.py MOST_BYTES < workbook`.

It writes a line of JSON for each batch of rows: the sheet's name, the rows' numbers, and the
columns as text. It imports nothing of kgalign's, so as to start quickly.
"""

import datetime
import io
import json
import resource
import sys
from collections.abc import Callable
from itertools import islice
from typing import Any

_BATCH_CELLS = 1 << 18
_SPELLINGS: dict[type, Callable[[Any], str]] = {
    float: lambda cell: str(cell).removesuffix(".0"),
    datetime.timedelta: lambda cell: str(cell.total_seconds()).removesuffix(".0"),
    bool: lambda cell: str(cell).lower(),
    datetime.datetime: lambda cell: str(cell).removesuffix(" 00:00:00"),
}


def write_sheets() -> None:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    for about in book.sheets_metadata:
        if (about.typ, about.visible) != (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
            continue
        sheet = book.get_sheet_by_name(about.name)
        if sheet.start is None:
            continue
        rows = ((n, row) for n, row in enumerate(sheet.iter_rows(), 1) if row.count("") < len(row))
        while batch := list(islice(rows, 1 + _BATCH_CELLS // sheet.width)):
            columns = [
                [c if type(c) is str else _SPELLINGS.get(type(c), str)(c) for c in column]
                for column in zip(*(row for _, row in batch), strict=True)
            ]
            print(json.dumps([about.name, [number for number, _ in batch], columns]))


if __name__ == "__main__":
    for kind, most in ((resource.RLIMIT_AS, int(sys.argv[1])), (resource.RLIMIT_CORE, 0)):
        now, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (most if now == resource.RLIM_INFINITY else min(most, now), hard))
    write_sheets()
