"""A job of generated people, half of them in both tables, with errors and gaps on the right."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import tables

MISSPELT, REPLACED = 0.13, 0.03
"""The shares of the right table's cells."""


def write_job(rows: int, folder: Path, alone: int | None = None) -> None:
    """Two tables of so many rows, truth.tsv and job.json. `alone` rows of each have no partner."""
    alone = rows // 2 if alone is None else alone
    rng, everyone = np.random.default_rng(1), tables.generate(rows + alone, len(tables.NAMES))
    left, right = everyone[:rows], everyone[alone:]
    columns = {"id": pa.array(rng.permutation(rows) + 20 * rows).cast(pa.string())}
    for name in tables.NAMES[1:]:
        draw, cells = rng.random(rows), right[name]
        cells = pc.if_else(draw < MISSPELT, pc.utf8_replace_slice(cells, 3, 4, "e"), cells)
        columns[name] = pc.if_else(draw > 1 - REPLACED, cells.take(rng.permutation(rows)), cells)
    truth = {"left": left["id"][alone:], "right": columns["id"][: rows - alone]}
    pyarrow.csv.write_csv(left, folder / "left.csv")
    pyarrow.csv.write_csv(pa.table(columns).sort_by("id"), folder / "right.csv")
    pyarrow.csv.write_csv(
        pa.table(truth), folder / "truth.tsv", pyarrow.csv.WriteOptions(delimiter="\t")
    )
    job = {"sources": ["left.csv", "right.csv"], "options": [], "complete": True, "judge": "all"}
    (folder / "job.json").write_text(json.dumps(job))
