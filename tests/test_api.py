"""Whole alignments through the Python API."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from command_line import FEW_ROUNDS, named

import kgalign
from kgalign.linker import MATCHERS

TASK = kgalign.synthetic_pair(200, unmatched=0.1, seed_ratio=0.7)
QUICK = {"ibmea.epochs": 6, "ibmea.check_every": 2}
METHODS = [("ibmea", matcher) for matcher in MATCHERS] + [("otea", "csls"), ("none", "evidence")]


def align(task, model, matcher):
    settings = {"ibmea": QUICK, "otea": {"otea.epochs": 3}, "none": {}}[model]
    settings = settings | FEW_ROUNDS | {"device": "cpu", "min_confidence": 0.01}
    return kgalign.align(task, model=model, matcher=matcher, settings=settings)


@pytest.mark.parametrize(("model", "matcher"), METHODS)
def test_test_links_change_nothing_but_the_metrics(model, matcher, tmp_path):
    scored, blind = align(TASK, model, matcher), align(TASK.blind(), model, matcher)
    scored.save(tmp_path / "scored")
    blind.save(tmp_path / "blind")

    assert len(scored.links) > 0
    for name in ("alignment.tsv", "candidates.parquet", "state/matching.safetensors"):
        assert (tmp_path / "scored" / name).read_bytes() == (tmp_path / "blind" / name).read_bytes()
    assert not (tmp_path / "blind" / "metrics.json").exists()
    reopened = kgalign.Run.open(tmp_path / "blind")
    assert reopened.evaluate(named(TASK, TASK.test_links)) == scored.metrics

    seeds = named(TASK, TASK.seed_links)
    for column, side in enumerate(("left", "right")):
        linked = scored.links[side].to_pylist()
        assert len(set(linked)) == len(linked)
        assert not set(linked) & {pair[column] for pair in seeds}
    order = scored.links["confidence" if MATCHERS[matcher].calibrated else "score"].to_numpy()
    assert (np.diff(order) <= 0).all()
    pairs = scored.candidates.select(["left", "right"])
    expected = scored.candidates["score"].to_numpy()
    assert reopened.score(pairs)["score"].to_numpy() == pytest.approx(expected, abs=1e-4)


def test_validation_links_are_neither_new_links_nor_test_links():
    validation, test = np.split(TASK.test_links, [20])
    run = align(replace(TASK, validation_links=validation, test_links=test), "ibmea", "csls")
    assert not set(run.links["left"].to_pylist()) & {a for a, _ in named(TASK, validation)}
    assert run.evaluate(TASK.test_links) == run.metrics


def test_the_summary_says_why_each_signal_is_unused(capsys):
    bare = replace(TASK.right, literals=TASK.right.literals.slice(0, 0))
    task = replace(TASK, right=bare)
    run = kgalign.align(task, model="none", without=["relations"], settings=FEW_ROUNDS)
    summary = capsys.readouterr().err
    assert "Signals: structure\n  left out: relations\n" in summary
    assert (
        "only in the left graph: attributes, values, names\n  in neither graph: images" in summary
    )
    assert run.record["signals"] == ["structure"]


def test_help_imports_nothing_heavy():
    code = (
        "import atexit, sys; from kgalign.cli import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main(['align', '--help'])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--seed-ratio" in done.stdout
    assert not {"torch", "numpy", "pyarrow", "rich"} & set(done.stderr.split())
