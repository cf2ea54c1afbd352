"""What the answers so far imply for other pairs."""

import numpy as np
from numpy.typing import NDArray

from kgalign.decide.clusters import components
from kgalign.errors import InputError
from kgalign.graph import SIDES, Indices, among, both_ways, distinct_links
from kgalign.runs.result import Result


def settled(result: Result, yes: Indices, no: Indices, pairs: Indices) -> NDArray[np.bool_]:
    """Which pairs need no asking, given these answers beside the run's own."""
    if result.task.pooled:
        cluster, rejected = _clusters(result, yes, no)
        ends = cluster[pairs]
        return (ends[:, 0] == ends[:, 1]) | among(ends, cluster[rejected])
    taken = np.zeros(len(pairs), bool)
    for end, other in enumerate(SIDES[::-1]):
        if other not in result.record.get("duplicates", ()):
            taken |= np.isin(pairs[:, end], yes[:, end])
    return taken


def check_consistent(result: Result, yes: Indices, no: Indices) -> None:
    """Refuse answers that no update could follow: in a pool, links join and a rejection parts."""
    if not result.task.pooled:
        return
    cluster, rejected = _clusters(result, yes, no)
    if len(disputed := rejected[np.equal(*cluster[rejected].T)]):
        one, other = result.task.left.identifiers.take(disputed[0]).to_pylist()
        raise InputError(
            f"{one!r} and {other!r} would be different, and yet joined by a chain of accepted or "
            "known links. Change the wrong answer first."
        )


def _clusters(result: Result, yes: Indices, no: Indices) -> tuple[Indices, Indices]:
    """Each entity's cluster by the known links alone, and the rejected pairs both ways round."""
    task, yes, no = result.task, both_ways(yes), both_ways(no)
    known = distinct_links(task.known_links, yes, without=no)
    return components(known, task.sizes[0]), distinct_links(task.rejected_links, no, without=yes)
