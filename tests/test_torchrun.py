"""The same command in two processes, on loopback."""

import json
import os

from command_line import QUICK, write_task
from launch import torchrun

import kgalign

# One launch serves for every command, because starting three interpreters takes most of the time.
PROGRAM = """
import json, os, signal, sys
from pathlib import Path

from command_line import attempt
from kgalign import cli
from kgalign import models

root, arguments, rank = Path(sys.argv[1]), sys.argv[2:], int(os.environ["RANK"])
cli._SECONDS_TO_BE_STOPPED, train = 0, models.train
os.chdir(root / str(rank))  # as on two machines that share no disk

def signalled(*arguments, **options):
    if rank == 1:
        signal.raise_signal(signal.SIGTERM)
    return train(*arguments, **options)

def align(*options):
    return vars(attempt("align", *arguments, *options))

outcomes = {"whole": align("--out=whole"), "taken": align("--out=whole")}
outcomes["unlike"] = align("--out=unlike", f"--seed={rank}")
outcomes["absent"] = align("--out=absent", *["--links=absent.tsv"] * rank)
models.train = signalled
outcomes["stopped"] = align("--out=resumed")
models.train = train
outcomes["resumed"] = align("--out=resumed", "--resume")
outcomes["finished"] = align("--out=resumed", "--resume")
(root / f"{rank}.json").write_text(json.dumps(outcomes))
"""


def test_two_processes_run_stop_and_resume_as_one(tmp_path):
    task = kgalign.synthetic_pair(120, seed_ratio=0.7)
    arguments = [*write_task(task, tmp_path), "--links", tmp_path / "seeds.tsv", *QUICK]
    (tmp_path / "program.py").write_text(PROGRAM)
    for rank in "01":
        (tmp_path / rank).mkdir()
    torchrun(tmp_path / "program.py", tmp_path, *arguments, "--device=cpu")
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in "01")

    statuses = {"whole": 0, "taken": 2, "unlike": 2, "absent": 2}
    statuses |= {"stopped": 143, "resumed": 0, "finished": 0}
    for outcomes in (first, second):
        assert {name: outcome["status"] for name, outcome in outcomes.items()} == statuses
    assert "already holds a run" in first["taken"]["err"]
    assert "seed was 0, and is now 1" in first["unlike"]["err"]
    assert "In process 1: " in first["absent"]["err"] and "absent.tsv" in first["absent"]["err"]
    assert "from its last checkpoint" in first["resumed"]["err"]
    for name in ("whole", "stopped", "resumed", "finished"):
        assert second[name]["out"] + second[name]["err"] == ""

    assert os.listdir(tmp_path / "1") == []
    whole, resumed = (kgalign.Run.open(tmp_path / "0" / name) for name in ("whole", "resumed"))
    assert whole.links == resumed.links and whole.record["processes"] == 2
    assert whole.evaluate(task.test_links)["links"]["f1"] > 0.8
