"""Measure what a reviewer's answers are worth, with the truth as the reviewer.

    python benchmarks/pipeline/reviewing.py [--only REGEX] [--model M]

An error is a wrong link or a missing one. "By hand" edits the links by the answers to one file of
100 questions, or about the 100 least certain links. The rounds answer four files of 25, each with
an update. "Afresh" aligns again with the one file. The audits are of 100 links, each with its own
seed. It exits 1, naming each miss.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from harness import header, row
from jobs import Job, Pair, description, folder_jobs, folder_of

import kgalign
from kgalign.io.links.review import read_review
from kgalign.io.log import Log

ROUNDS, QUESTIONS = 4, 25
GAINS = {"amazon-google": 1.3, "abt-buy-200": 1.3, "fr-en-500": 1.3}
"""The least ratio of errors mended. On any other job it is 1."""
AUDITS, LEAST_COVERING = 100, 90
COLUMNS = (
    *("Errors", "Least certain, by hand", "Questions, by hand", "In rounds", "Afresh"),
    "Audits that cover",
)


class Figures(NamedTuple):
    errors: int
    least_certain: int
    by_hand: int
    rounds: int
    afresh: int
    covering: int | None


def links_of(run: kgalign.Run) -> set[Pair]:
    return set(zip(run.links["left"].to_pylist(), run.links["right"].to_pylist(), strict=True))


def in_scope(pair: Iterable[str], job: Job) -> bool:
    return job.scope is None or not job.scope.isdisjoint(pair)


def judged(table: pa.Table, job: Job) -> list[dict[str, str]]:
    return [
        pair | {"decision": "yes" if (pair["left"], pair["right"]) in job.truth else "no"}
        for pair in table.select(["left", "right"]).to_pylist()
    ]


def written(run: kgalign.Run, count: int, audit: bool = False) -> pa.Table:
    with tempfile.TemporaryDirectory() as folder:
        run.write_review(path := Path(folder, "review.csv"), count, audit=audit)
        return read_review(path, Log()).rows


def first_answers(table: pa.Table, job: Job, count: int) -> list[dict[str, str]]:
    """The reviewer passes over the pairs that the truth can't judge."""
    return [answer for answer in judged(table, job) if in_scope(answer.values(), job)][:count]


def answered(run: kgalign.Run, job: Job, count: int) -> list[dict[str, str]]:
    asked = count if job.scope is None else len(run.candidates)
    return first_answers(written(run, asked), job, count)


def audit_covers(run: kgalign.Run, job: Job, seed: int) -> bool:
    record = run.record | {"config": run.record["config"] | {"seed": seed}}
    run = kgalign.Run(replace(run.result, record=record))
    audit = run.audit(judged(written(run, ROUNDS * QUESTIONS, audit=True), job))
    precision = len(links_of(run) & job.truth) / len(run.links)
    return audit.low - 1e-9 <= precision <= audit.high + 1e-9


def by_hand(links: set[Pair], answers: list[dict[str, str]], plural: bool) -> set[Pair]:
    """A yes also takes out its entities' other links, unless they may have several."""
    yes, no = (
        {(a["left"], a["right"]) for a in answers if a["decision"] == d} for d in ("yes", "no")
    )
    lefts, rights = ({pair[side] for pair in yes if not plural} for side in (0, 1))
    return {pair for pair in links - no if pair[0] not in lefts and pair[1] not in rights} | yes


def measure(name: str, job: Job, model: str | None) -> Figures:
    def errors(links: set[Pair]) -> int:
        return sum(in_scope(pair, job) for pair in links ^ job.truth)

    run = first = kgalign.align(job.task, model=model, **job.options)
    answers = answered(first, job, ROUNDS * QUESTIONS)
    doubtful = first_answers(first.links[::-1], job, ROUNDS * QUESTIONS)
    plural = bool(first.record["duplicates"])
    edited = [by_hand(links_of(first), own, plural) for own in (doubtful, answers)]
    for _ in range(ROUNDS):
        run = run.update(review=answered(run, job, QUESTIONS))
    sources = [folder_of(name) / source for source in description(name)["sources"]]
    afresh = kgalign.align(kgalign.load(*sources, review=answers), model=model, **job.options)
    before = errors(links_of(first))
    mended = (before - errors(links) for links in (*edited, links_of(run), links_of(afresh)))
    audits = (audit_covers(first, job, seed) for seed in range(AUDITS))
    return Figures(before, *mended, sum(audits) if len(first.links) else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    parser.add_argument("--model")
    arguments, missed = parser.parse_args(), []
    header("Job", *COLUMNS)
    for name, read in folder_jobs().items():
        if re.search(arguments.only, name):
            with kgalign.quiet():
                own = measure(name, read(), arguments.model)
            row(name, *("" if figure is None else str(figure) for figure in own))
            if own.rounds < GAINS.get(name, 1) * own.by_hand:
                missed.append(f"{name}: the rounds mend {own.rounds}, and by hand {own.by_hand}")
            if own.covering is not None and own.covering < LEAST_COVERING:
                missed.append(f"{name}: {own.covering} of {AUDITS} audits cover the precision")
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
