"""Measure whole jobs under the default settings, scoring every link that a user would be given.

    python benchmarks/pipeline/jobs.py [--only REGEX] [--seeds N] [--draw K] [--model M] [--cuts]
    python benchmarks/pipeline/jobs.py --seed-curve

A job is a folder under $KGALIGN_TEST_DATA/jobs that holds two sources, truth.tsv and job.json.
Seeds are drawn from the truth, and left out of both sides of the score. Confidence is judged only
where the truth is complete. The seconds are those of aligning, without loading.
It exits 1, naming each miss, if an F1 is under its target or the confidence cannot be trusted.
"""

import argparse
import csv
import json
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
from cuts import cut, linked_only
from harness import calibration_error, data, header, row
from numpy.typing import NDArray

import kgalign
from kgalign.graph import Indices, Task, distinct_links, positions

Pair = tuple[str, str]

TARGET_F1 = {
    "abt-buy": 0.95,
    "abt-buy-200": 0.85,
    "amazon-google": 0.70,
    "anatomy": 0.88,
    "dblp-acm": 0.992,
    "dblp-acm-200": 0.95,
    "doremus": 0.98,
    "febrl3-many": 0.995,
    "febrl4": 0.999,
    "febrl4-200": 0.99,
    "footballers": 0.99,
    "fr-en-100": 0.65,
    "fr-en-500": 0.72,
    "persons-100": 0.99,
    "walmart-amazon": 0.72,
}
"""With no seeds."""
MEAN_WRONG = {0.9: 0.03, 0.99: 0.01}
"""The most that the jobs' mean share of wrong links may be, at each confidence."""
JOB_WRONG = 0.1  # the most that any one job's share may be, at 0.9
CLAIM_TOLERANCE, CLAIM_LINKS = 0.05, 20  # fewer links than this say little about a claim
LINKS_WITHOUT_OVERLAP = 10
OVERLAPS = (1, 0.5, 0.2, 0.05, 0)
FR_EN_ENTITIES = 4000
CURVE_SEEDS, CURVE_DRAWS, CURVE_TOLERANCE, CURVE_TARGET = (0, 20, 99, 100), 3, 0.015, 0.76
COLUMNS = (
    *("Links", "True links", "Precision", "Recall", "F1"),
    *(f"At {level} (wrong)" for level in MEAN_WRONG),
    *("Claimed P, R", "ECE", "Seconds"),
)


@dataclass(frozen=True)
class Job:
    task: Task
    truth: set[Pair]
    complete: bool = True
    scope: set[str] | None = None
    """If given, only the links with an end in it are scored."""
    options: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Score:
    correct: NDArray[np.bool_]
    confidence: NDArray[np.float64]
    true_links: int
    complete: bool
    claim: dict[str, float] | None
    seconds: float

    @property
    def links(self) -> int:
        return len(self.correct)

    @property
    def precision(self) -> float:
        return self.correct.sum() / self.links if self.links else 1.0

    @property
    def recall(self) -> float:
        return self.correct.sum() / self.true_links if self.true_links else 1.0

    @property
    def f1(self) -> float:
        total = self.links + self.true_links
        return 2 * self.correct.sum() / total if total else 1.0

    def at(self, level: float) -> tuple[int, int]:
        """How many links have at least this confidence, and how many of those are wrong."""
        sure = self.correct[self.confidence >= level]
        return len(sure), int((~sure).sum())


def indices(task: Task, pairs: list[Pair]) -> Indices:
    ends = (
        positions(pa.array([pair[side] for pair in pairs], pa.string()), graph.entities)
        for side, graph in enumerate((task.left, task.right))
    )
    return distinct_links(np.column_stack(list(ends)))


def identifiers(task: Task, links: Indices) -> set[Pair]:
    left, right = task.left.entities.take(links[:, 0]), task.right.entities.take(links[:, 1])
    return set(zip(left.to_pylist(), right.to_pylist(), strict=True))


def folder_of(name: str) -> Path:
    """A job's name, or any job's path."""
    return Path(name) if "/" in name else data(f"jobs/{name}")


def description(name: str) -> dict[str, Any]:
    return json.loads((folder_of(name) / "job.json").read_text())


def read_job(name: str) -> Job:
    folder, job = folder_of(name), description(name)
    with open(folder / "truth.tsv", newline="", encoding="utf-8") as file:
        truth = {(link["left"], link["right"]) for link in csv.DictReader(file, delimiter="\t")}
    scope = None
    if job["judge"] == "scope":
        scope = set((folder / "scope.txt").read_text(encoding="utf-8").splitlines())
    flags, values = job["options"][::2], job["options"][1::2]
    options = {flag[2:].replace("-", "_"): value for flag, value in zip(flags, values, strict=True)}
    task = kgalign.load(*(folder / source for source in job["sources"]))
    return Job(task, truth, job["complete"], scope, options)


def folder_jobs() -> dict[str, Callable[[], Job]]:
    names = sorted(path.parent.name for path in data("jobs").glob("*/job.json"))
    return {
        name: partial(read_job, name) for name in names if description(name)["command"] == "align"
    }


def cut_job(name: str, overlap: float, seed: int = 0) -> Job:
    scope = None
    if name == "fr_en":
        task = kgalign.load(data("dbp15k/fr_en"), seed_ratio=0)
        # Enough links that each side is left with the same number of entities at any overlap.
        task = linked_only(task, task.test_links, round(FR_EN_ENTITIES * (2 - overlap)), seed)
        truth = task.test_links
    elif name == "persons":
        left, right, gold = (data(f"oaei/person_turtle/person{n}.ttl") for n in (1, 2, "-gold"))
        task = kgalign.load(left, right, links=gold, seed_ratio=0)
        truth = task.test_links
        # The reference links the people, and says nothing of their addresses.
        scope = {end for pair in identifiers(task, truth) for end in pair}
    else:
        whole = read_job(name)
        task, truth = whole.task, indices(whole.task, list(whole.truth))
    task = cut(task, truth, overlap, seed)
    return Job(task.blind(), identifiers(task, task.test_links), scope=scope)


def cut_jobs() -> dict[str, Callable[[], Job]]:
    return {
        f"{name}, {overlap:.0%}": partial(cut_job, name, overlap)
        for name in ("abt-buy", "dblp-acm", "febrl4", "fr_en", "persons")
        for overlap in OVERLAPS
    }


def draw_seeds(truth: set[Pair], count: int, draw: int) -> list[Pair]:
    """Up to `count` true links, no two of which share an end."""
    seeds: list[Pair] = []
    used: set[tuple[int, str]] = set()
    for pair in random.Random(draw).sample(sorted(truth), len(truth)):
        if len(seeds) < count and used.isdisjoint(enumerate(pair)):
            seeds.append(pair)
            used.update(enumerate(pair))
    return seeds


def measure(job: Job, seeds: int, draw: int, options: dict[str, Any]) -> Score:
    given = draw_seeds(job.truth, seeds, draw)
    task, truth = replace(job.task, seed_links=indices(job.task, given)), job.truth - set(given)
    start = time.perf_counter()
    run = kgalign.align(task, **job.options | options)
    seconds = time.perf_counter() - start
    found = {
        (link["left"], link["right"]): 1.0 if link["confidence"] is None else link["confidence"]
        for link in run.links.to_pylist()
        if job.scope is None or link["left"] in job.scope or link["right"] in job.scope
    }
    correct = np.array([pair in truth for pair in found], bool)
    confidence = np.array(list(found.values()), float)
    return Score(correct, confidence, len(truth), job.complete, run.record["estimate"], seconds)


def cells(score: Score) -> list[str]:
    claim = score.claim
    calibration = [
        *("{:,} ({:,})".format(*score.at(level)) for level in MEAN_WRONG),
        f"{claim['precision']:.3f}, {claim['recall']:.3f}" if claim else "",
        f"{calibration_error(score.confidence, score.correct):.3f}",
    ]
    return [
        *(f"{count:,}" for count in (score.links, score.true_links)),
        *(f"{value:.3f}" for value in (score.precision, score.recall, score.f1)),
        *(cell if score.complete else "" for cell in calibration),
        f"{score.seconds:.0f}",
    ]


def misses(score: Score, target: float) -> Iterator[str]:
    """Each way in which one job falls short."""
    if round(score.f1, 3) < target:
        yield f"F1 is {score.f1:.3f}, against {target:.3f}"
    if not score.complete:
        return
    sure, wrong = score.at(0.9)
    if wrong > max(1, JOB_WRONG * sure):
        yield f"{wrong} of {sure} links at 0.9 are wrong, against {JOB_WRONG:.0%}"
    if score.links >= CLAIM_LINKS:
        if score.claim is None:
            yield "no precision is claimed"
        elif abs((claimed := score.claim["precision"]) - score.precision) > CLAIM_TOLERANCE:
            yield f"precision is {score.precision:.3f}, but {claimed:.3f} is claimed"
    if not score.true_links and score.links > LINKS_WITHOUT_OVERLAP:
        yield f"{score.links} links with no overlap, against {LINKS_WITHOUT_OVERLAP}"


def table(
    jobs: dict[str, Callable[[], Job]], seeds: int, draw: int, options: dict[str, Any]
) -> list[str]:
    """Print each job's figures and then the means, and give the misses."""
    missed, scores = [], []
    header("Job", *COLUMNS)
    for name, load in jobs.items():
        scores.append(score := measure(load(), seeds, draw, options))
        row(name, *cells(score))
        missed += [f"{name}: {m}" for m in misses(score, 0 if seeds else TARGET_F1.get(name, 0))]
    print()
    for level, most in MEAN_WRONG.items():
        counts = [score.at(level) for score in scores if score.complete]
        if shares := [wrong / sure for sure, wrong in counts if sure]:
            mean = f"Mean share wrong at {level}: {fmean(shares):.2%}"
            print(f"{mean} (jobs: {len(shares)})")
            missed += [f"{mean}, against {most:.0%}"] if fmean(shares) > most else []
    return missed


def seed_curve(options: dict[str, Any]) -> list[str]:
    """Print Amazon-Google's mean F1 at each number of seeds, and give the misses."""
    job, missed = read_job("amazon-google"), []
    f1: dict[int, float] = {}
    header("Seeds", "F1")
    for seeds in CURVE_SEEDS:
        draws = range(CURVE_DRAWS if seeds else 1)
        f1[seeds] = fmean(measure(job, seeds, draw, options).f1 for draw in draws)
        row(str(seeds), f"{f1[seeds]:.3f}")
        if (fall := max(f1.values()) - f1[seeds]) > CURVE_TOLERANCE:
            missed.append(f"{seeds} seeds: F1 is {fall:.3f} lower than with fewer")
    if abs(f1[100] - f1[99]) > CURVE_TOLERANCE:
        missed.append(f"F1 is {f1[99]:.3f} with 99 seeds, but {f1[100]:.3f} with 100")
    if round(f1[100], 3) < CURVE_TARGET:
        missed.append(f"100 seeds: F1 is {f1[100]:.3f}, against {CURVE_TARGET:.3f}")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    parser.add_argument("--seeds", type=int, default=0, help="how many true links to give")
    parser.add_argument("--draw", type=int, default=0, help="which draw of the seeds")
    parser.add_argument("--model")
    parser.add_argument("--cardinality")
    parser.add_argument("--device", default="cpu")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--cuts", action="store_true", help="five data sets at five overlaps")
    mode.add_argument("--seed-curve", action="store_true", help="Amazon-Google, 0 to 100 seeds")
    arguments = parser.parse_args()
    options = {"model": arguments.model, "device": arguments.device}
    options |= {"cardinality": arguments.cardinality} if arguments.cardinality else {}
    with kgalign.quiet():
        if arguments.seed_curve:
            missed = seed_curve(options)
        else:
            every = cut_jobs() if arguments.cuts else folder_jobs()
            jobs = {name: job for name, job in every.items() if re.search(arguments.only, name)}
            if not jobs:
                sys.exit(f"No job matches {arguments.only!r}. There are: {'; '.join(every)}.")
            missed = table(jobs, arguments.seeds, arguments.draw, options)
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
