"""What an update changed."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from kgalign.decide.clusters import components
from kgalign.decide.links import Links
from kgalign.graph import among
from kgalign.graph.moves import Moves
from kgalign.runs.result import Result
from kgalign.runs.tables import link_table


def with_changes(old: Result, new: Result) -> Result:
    """The newer result with its `changes`. A link that was removed has its earlier confidence."""
    parts = {}
    for change, own, other in (("added", new, old), ("removed", old, new)):
        table = link_table(own.task, _only_in(own, other)).drop_columns("score")
        parts[change] = table.add_column(0, "change", pa.repeat(change, len(table)))
    record = new.record | {"updated": {change: len(table) for change, table in parts.items()}}
    return replace(new, record=record, changes=pa.concat_tables(parts.values()))


def _only_in(own: Result, other: Result) -> Links:
    """The links of one run that the other lacks. In a pool, being in one cluster is a link."""
    links, others = own.links(), other.links(with_seeds=True).pairs
    pairs, rows = Moves(own.task, other.task)(links.pairs)
    if own.task.pooled:
        shared = np.equal(*components(others, other.task.sizes[0])[pairs].T)
    else:
        shared = among(pairs, others)
    return links.take(np.setdiff1d(np.arange(len(links.pairs)), rows[shared]))
