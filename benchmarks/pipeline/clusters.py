"""Measure `resolve` on whole jobs, with no known links.

    python benchmarks/pipeline/clusters.py [--only REGEX] [--model M]

A job is a folder under $KGALIGN_TEST_DATA/jobs whose truth.tsv lists clusters. The seconds include
reading. It exits 1, naming each miss, if an F1 is under its target.
"""

import argparse
import re
import sys
import time

from harness import data, header, row
from jobs import description

import kgalign

TARGETS = {
    "febrl3": ("links", 0.995),
    "historical": ("links", 0.90),
    "music": ("clusters", 0.93),
    "dbp5l": ("links", 0.90),
}
"""Whether the F1 is that of pairs or of whole clusters, and the least that it should be."""
COLUMNS = ("Sources", "Entities", "Precision", "Recall", "F1", "Whole clusters' F1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    parser.add_argument("--model")
    arguments, missed = parser.parse_args(), []
    header("Job", *COLUMNS, "Claimed P, R", "Seconds")
    for name in filter(re.compile(arguments.only).search, TARGETS):
        folder, job, start = data(f"jobs/{name}"), description(name), time.perf_counter()
        with kgalign.quiet():
            sources = {source: folder / source for source in job["sources"]}
            run = kgalign.resolve(sources, model=arguments.model, device="cpu")
            seconds = time.perf_counter() - start
            scores = run.evaluate(folder / "truth.tsv", complete=job["complete"])
        row(
            name,
            *(f"{count:,}" for count in (len(sources), len(run.clusters))),
            *(f"{scores['links'][key]:.3f}" for key in ("precision", "recall", "f1")),
            f"{scores['clusters']['f1']:.3f}" if job["complete"] else "",
            "{precision:.3f}, {recall:.3f}".format(**run.record["estimate"]),
            f"{seconds:.0f}",
        )
        kind, target = TARGETS[name]
        if round(f1 := scores[kind]["f1"], 3) < target:
            missed.append(f"{name}: F1 is {f1:.3f}, against {target:.3f}")
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
