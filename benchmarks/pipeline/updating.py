"""Compare `update` with a fresh run, when some of the right table's rows arrive later.

    python benchmarks/pipeline/updating.py [--only REGEX] [--late 0.1]

The jobs are those of jobs.py, and each time includes reading. It exits 1, naming each miss, if an
update loses too many of the earlier links or falls too far behind the fresh run.
"""

import argparse
import re
import sys
import time

import numpy as np
import pandas as pd
from harness import data, header, row
from jobs import Pair, description, read_job

import kgalign

JOBS = ("abt-buy", "abt-buy-200", "amazon-google", "dblp-acm", "febrl4", "febrl3-many")
LEAST_KEPT, MOST_BEHIND = 0.995, 0.005
COLUMNS = ("Earlier links kept", "F1, updated", "F1, fresh", "Seconds, updated", "Seconds, fresh")


def links_of(run: kgalign.Run) -> set[Pair]:
    return {(link["left"], link["right"]) for link in run.links.to_pylist()}


def measure(name: str, late: float) -> tuple[float, float, float, float, float]:
    job = read_job(name)
    left, right = (
        pd.read_csv(data(f"jobs/{name}/{source}"), dtype=str, keep_default_na=False)
        for source in description(name)["sources"]
    )
    early = right[np.random.default_rng(0).random(len(right)) >= late]
    old = kgalign.align(kgalign.load(left, early), **job.options)
    start = time.perf_counter()
    updated = links_of(old.update(right=right))
    middle = time.perf_counter()
    fresh = links_of(kgalign.align(kgalign.load(left, right), **job.options))
    end = time.perf_counter()

    def f1(links: set[Pair]) -> float:
        return 2 * len(links & job.truth) / (len(links) + len(job.truth))

    kept = len(links_of(old) & updated) / len(old.links)
    return kept, f1(updated), f1(fresh), middle - start, end - middle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    parser.add_argument("--late", type=float, default=0.1, help="the share of the rows")
    arguments, missed = parser.parse_args(), []
    header("Job", *COLUMNS)
    for name in filter(re.compile(arguments.only).search, JOBS):
        with kgalign.quiet():
            kept, updated, fresh, *seconds = measure(name, arguments.late)
        row(name, f"{kept:.1%}", f"{updated:.3f}", f"{fresh:.3f}", *(f"{s:.1f}" for s in seconds))
        if kept < LEAST_KEPT:
            missed.append(f"{name}: {kept:.1%} of the links are kept, against {LEAST_KEPT:.1%}")
        if fresh - updated > MOST_BEHIND:
            missed.append(f"{name}: F1 is {updated:.3f}, and a fresh run's {fresh:.3f}")
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
