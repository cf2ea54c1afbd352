"""Small jobs with one trap each, under the default settings. Each job.json names its trap."""

import json
from pathlib import Path

import pytest
from command_line import read_rows

import kgalign

CASES = sorted(path.parent for path in (Path(__file__).parent / "cases").glob("*/*/job.json"))


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_a_case_gives_what_it_should(folder):
    case = json.loads((folder / "job.json").read_text())
    seeds = folder / case["options"][1] if case["options"] else None
    with kgalign.quiet():
        task = kgalign.load(*(folder / source for source in case["sources"]), links=seeds)
        run = kgalign.align(task, device="cpu", settings={"ibmea.epochs": 10})
    truth = {(row["left"], row["right"]) for row in read_rows(folder / "truth.tsv")}
    found = {(row["left"], row["right"]): row["confidence"] for row in run.links.to_pylist()}
    if case["judge"] == "scope":
        scope = set((folder / "scope.txt").read_text().splitlines())
        found = {pair: confidence for pair, confidence in found.items() if scope & set(pair)}
    right = len(truth & found.keys())
    measured = run.record["counts"] | {
        "F1": 2 * right / (len(found) + len(truth)),
        "R": right / len(truth),
        "wrong@0.9": sum(found[pair] >= 0.9 for pair in found.keys() - truth),
    }
    for key, (least, most) in case["expect"].items():
        assert least <= measured[key] <= most, f"{key}: {case['why']}"
