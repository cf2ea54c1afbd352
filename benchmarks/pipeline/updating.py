"""Compare `update` and `match` with a fresh run, when some of the right table's rows arrive later.

    python benchmarks/pipeline/updating.py [JOB ...] [--late 0.1]

A job is one of jobs.py's, the path of such a folder, or a number of generated people a side. The
seconds include reading and writing. `match` is timed on one late row at a time, after its first
call. It exits 1, naming each miss.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import people
import pyarrow as pa
from harness import header, row
from jobs import Pair, description, folder_of, read_job

import kgalign

JOBS = ("abt-buy", "abt-buy-200", "amazon-google", "dblp-acm", "febrl4", "febrl3-many")
LEAST_KEPT, MOST_BEHIND, LEAST_AGREED = 0.995, 0.005, 0.97
OWN_ROWS, TIMED_ROWS = 5000, 100
UPDATE = ("Earlier links kept", "F1, updated", "F1, fresh", "Seconds, updated", "Seconds, fresh")
MATCH = (
    *("Own rows agreed", "The same, scored anew", "Late rows' F1, matched", "Late rows' F1, fresh"),
    *("First call, s", "A row, ms", "Rows a second"),
)


class Figures(NamedTuple):
    kept: float
    updated: float
    fresh: float
    update_seconds: float
    fresh_seconds: float
    agreed: float
    agreed_anew: float
    late_matched: float
    late_fresh: float
    first_seconds: float
    milliseconds: float
    rate: float


def timed[T](call: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def pairs(links: pa.Table, rights: set[str] | None = None) -> set[Pair]:
    found = zip(links["left"].to_pylist(), links["right"].to_pylist(), strict=True)
    return {pair for pair in found if rights is None or pair[1] in rights}


def f1(links: set[Pair], truth: set[Pair]) -> float:
    return 2 * len(links & truth) / max(len(links) + len(truth), 1)


def measure(name: str, share: float, work: Path) -> Figures:
    job = read_job(name)
    left, right = (folder_of(name) / source for source in description(name)["sources"])
    rows = pd.read_csv(right, dtype=str, keep_default_na=False)
    is_late = np.random.default_rng(0).random(len(rows)) < share
    early, late = rows[~is_late], rows[is_late]
    kgalign.align(kgalign.load(left, early), **job.options, out=work / "old")
    updated, update_seconds = timed(
        lambda: kgalign.Run.open(work / "old").update(right=right, out=work / "new").links
    )
    fresh, fresh_seconds = timed(
        lambda: kgalign.align(kgalign.load(left, right), **job.options, out=work / "fresh").links
    )

    old, own = kgalign.Run.open(work / "old"), early[:OWN_ROWS]
    _, first_seconds = timed(lambda: old.match(late[:1], "left"))
    ones = [late[n : n + 1] for n in range(1, min(len(late), TIMED_ROWS))]
    seconds = [timed(lambda one=one: old.match(one, "left"))[1] for one in ones]
    matched, all_seconds = timed(lambda: old.match(late, "left"))
    own_keys, late_keys = (set(part.iloc[:, 0]) for part in (own, late))

    def agreed(links: pa.Table) -> float:
        differing = pairs(links) ^ pairs(old.links, own_keys)
        return 1 - len({key for _, key in differing}) / len(own)

    late_truth = {pair for pair in job.truth if pair[1] in late_keys}
    return Figures(
        len(pairs(old.links) & pairs(updated)) / len(old.links),
        *(f1(pairs(links), job.truth) for links in (updated, fresh)),
        update_seconds,
        fresh_seconds,
        agreed(old.match(own, "left")),
        agreed(old._matchers(1)(own, recognise=False)),
        *(f1(pairs(links, late_keys), late_truth) for links in (matched, fresh)),
        first_seconds,
        1000 * float(np.median(seconds)),
        len(late) / all_seconds,
    )


def misses(own: Figures) -> Iterator[str]:
    if own.kept < LEAST_KEPT:
        yield f"{own.kept:.1%} of the links are kept, against {LEAST_KEPT:.1%}"
    if own.fresh - own.updated > MOST_BEHIND:
        yield f"F1 is {own.updated:.3f}, and a fresh run's {own.fresh:.3f}"
    if own.agreed < LEAST_AGREED:
        yield f"match agrees on {own.agreed:.1%} of the run's rows, against {LEAST_AGREED:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS)
    parser.add_argument("--late", type=float, default=0.1, help="the share of the rows")
    arguments, figures = parser.parse_args(), {}
    for name in arguments.jobs:
        with tempfile.TemporaryDirectory() as work, kgalign.quiet():
            if name.isdigit():
                people.write_job(int(name), Path(work))
            label = f"{int(name):,} people" if name.isdigit() else name
            figures[label] = measure(work if name.isdigit() else name, arguments.late, Path(work))
    styles = (".1%", ".3f", ".3f", ".1f", ".1f", ".1%", ".1%", ".3f", ".3f", ".1f", ".0f", ",.0f")
    for columns, part in ((UPDATE, slice(len(UPDATE))), (MATCH, slice(len(UPDATE), None))):
        header("Job", *columns)
        for label, own in figures.items():
            row(label, *map(format, own[part], styles[part]))
        print()
    if missed := [f"{label}: {miss}" for label, own in figures.items() for miss in misses(own)]:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
