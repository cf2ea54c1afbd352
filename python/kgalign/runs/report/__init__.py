"""The HTML report: one page that holds its own style, script and data.

The run's text reaches the page only as JSON, which the script puts into text nodes. The page's
content security policy lets that one script run, and lets nothing be fetched.
"""

import base64
import hashlib
import json
import math
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.graph import SIDES, Floats, Indices, Task
from kgalign.runs.basis import Basis
from kgalign.runs.common_ground import compared_values, shared_neighbours
from kgalign.runs.result import Result
from kgalign.runs.tables import lookup, places

_ROWS_OF_EVIDENCE = 4  # for each link and kind; `explain` has the rest
_VALUE_LENGTH = 80


def render(result: Result) -> str:
    """The page."""
    assets = files(__package__)
    style, charts, page, html = (
        (assets / name).read_text(encoding="utf-8")
        for name in ("style.css", "charts.js", "page.js", "page.html")
    )
    script = charts + page
    links = result.links(with_unsure=True)
    correspondences = result.correspondences
    accepted = len(result.task.once(result.task.accepted_links))
    run = {
        "record": result.record,
        "metrics": result.metrics,
        "curves": {name: [_finite(row) for row in rows] for name, rows in result.curves.items()},
        "correspondences": [] if correspondences is None else correspondences.to_pylist(),
        "accepted": accepted,
        "kept": accepted + len(result.found()),
        "score": _rounded(links.score, 3),
        "confidence": None
        if result.proposals.confidence is None
        else _rounded(links.confidence, 4),
    }
    basis = Basis(result)
    neighbours = shared_neighbours(basis, links.pairs)
    evidence = {
        "contributions": _contributions(result, links.pairs),
        "neighbours": _first_rows(neighbours, len(links.pairs)),
        "values": _first_rows(compared_values(basis, links.pairs), len(links.pairs)),
    }
    for column, side in enumerate(SIDES):
        run[side] = _side(basis.task, side, links.pairs[:, column], evidence)
    return Template(html).substitute(
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        run=_json(run),
        evidence=_json(evidence),
    )


def _side(task: Task, side: str, linked: Indices, evidence: dict[str, Any]) -> dict[str, Any]:
    """One graph's text, and only what the page shows of it. Renumbers `evidence` to match."""
    graph = getattr(task, side)
    neighbours, values = evidence["neighbours"], evidence["values"]
    shown, number = np.unique(np.concatenate([linked, neighbours[side]]), return_inverse=True)
    neighbours[side] = number[len(linked) :]
    literals = graph.literals.take(values.pop(f"{side}_row"))
    values[f"{side}_attribute"] = literals["attribute"].to_numpy()
    values[side] = _shortened(literals["value"]).to_pylist()
    return {
        "linked": number[: len(linked)],
        "identifiers": graph.identifiers.take(shown).to_pylist(),
        "names": graph.names.take(shown).fill_null("").to_pylist(),
        "relations": graph.relations.to_pylist(),
        "attributes": graph.attributes.to_pylist(),
    }


def _first_rows(table: pa.Table, links: int) -> dict[str, Any]:
    """The columns of each link's first rows, with where those start and the full counts."""
    pair = table["pair"].to_numpy()
    total = np.bincount(pair, minlength=links)
    kept = table.drop_columns("pair").filter(places(pair) < _ROWS_OF_EVIDENCE)
    columns = {name: kept[name].to_numpy().astype(np.int64) for name in kept.column_names}
    starts = np.append(0, np.minimum(total, _ROWS_OF_EVIDENCE).cumsum())
    return columns | {"starts": starts, "total": total}


def _contributions(result: Result, pairs: Indices) -> list[tuple[str, list[float | None]]]:
    rows = lookup(pairs, result.candidates.pairs)
    parts = result.candidates.contributions.items()
    return [(name, _rounded(np.append(part, 0)[rows], 1)) for name, part in parts]


def _shortened(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    cut = pc.binary_join_element_wise(pc.utf8_slice_codeunits(texts, 0, _VALUE_LENGTH), "…", "")
    return pc.if_else(pc.greater(pc.utf8_length(texts), _VALUE_LENGTH), cut, texts)


def _rounded(values: Floats | None, digits: int) -> list[float | None]:
    rounded = np.asarray(values, np.float64).round(digits)
    return pa.array(rounded, mask=~np.isfinite(rounded)).to_pylist()


def _finite(row: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in row.items() if math.isfinite(value)}


def _json(data: Any) -> str:
    """JSON without a `<`, so that nothing in it can end its script element."""
    text = json.dumps(data, separators=(",", ":"), default=lambda array: array.tolist())
    return text.replace("<", "\\u003c")
