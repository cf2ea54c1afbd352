"""Measure what a reviewer's answers are worth, with the truth as the reviewer.

    python benchmarks/pipeline/reviewing.py [--only REGEX] [--model M]

An error is a wrong link or a missing one. "By hand" edits the links by the answers to one file of
100 questions. The rounds answer four files of 25, each with an update. "Afresh" aligns again with
the one file. It exits 1, naming each miss.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from harness import header, row
from jobs import Job, Pair, description, folder_jobs, folder_of

import kgalign
from kgalign.io.links.review import read_review
from kgalign.io.log import Log

ROUNDS, QUESTIONS = 4, 25
GAINS = {"amazon-google": 1.3, "abt-buy-200": 1.3, "fr-en-500": 1.3}
"""The least ratio of errors mended. On any other job it is 1."""
COLUMNS = ("Errors", "Mended by hand", "In rounds", "Ratio", "Afresh")


def links_of(run: kgalign.Run) -> set[Pair]:
    return set(zip(run.links["left"].to_pylist(), run.links["right"].to_pylist(), strict=True))


def answered(run: kgalign.Run, job: Job, count: int) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        run.write_review(path := Path(folder, "review.csv"), count)
        pairs = [(row["left"], row["right"]) for row in read_review(path, Log()).rows.to_pylist()]
    return [
        {"left": left, "right": right, "decision": "yes" if (left, right) in job.truth else "no"}
        for left, right in pairs
    ]


def by_hand(links: set[Pair], answers: list[dict[str, str]], plural: bool) -> set[Pair]:
    """A yes also takes out its entities' other links, unless they may have several."""
    yes, no = (
        {(a["left"], a["right"]) for a in answers if a["decision"] == d} for d in ("yes", "no")
    )
    lefts, rights = ({pair[side] for pair in yes if not plural} for side in (0, 1))
    return {pair for pair in links - no if pair[0] not in lefts and pair[1] not in rights} | yes


def measure(name: str, job: Job, model: str | None) -> tuple[int, int, int, int]:
    def errors(links: set[Pair]) -> int:
        return sum(job.scope is None or not job.scope.isdisjoint(p) for p in links ^ job.truth)

    run = first = kgalign.align(job.task, model=model, **job.options)
    answers = answered(first, job, ROUNDS * QUESTIONS)
    edited = by_hand(links_of(first), answers, bool(first.record["duplicates"]))
    for _ in range(ROUNDS):
        run = run.update(review=answered(run, job, QUESTIONS))
    sources = [folder_of(name) / source for source in description(name)["sources"]]
    afresh = kgalign.align(kgalign.load(*sources, review=answers), model=model, **job.options)
    before = errors(links_of(first))
    return before, before - errors(edited), *(before - errors(links_of(r)) for r in (run, afresh))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    parser.add_argument("--model")
    arguments, missed = parser.parse_args(), []
    header("Job", *COLUMNS)
    for name, read in folder_jobs().items():
        if re.search(arguments.only, name):
            with kgalign.quiet():
                errors, edited, mended, afresh = measure(name, read(), arguments.model)
            ratio = f"{mended / edited:.2f}" if edited else ""
            row(name, *map(str, (errors, edited, mended)), ratio, str(afresh))
            if mended < GAINS.get(name, 1) * edited:
                missed.append(f"{name}: the rounds mend {mended} errors, and by hand {edited}")
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
