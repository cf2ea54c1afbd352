"""--types, from the option to the summary and the run's record."""

import json
import shutil
from pathlib import Path

import pytest
from command_line import FEW_ROUNDS, refusal, succeed

import kgalign
from kgalign.runs import jobs
from kgalign.runs.result import read_record

QUICK = ["--model=none", *(f"--set={key}={value}" for key, value in FEW_ROUNDS.items())]


@pytest.fixture
def folders(tmp_path):
    for side, people in (("left", "people"), ("right", "staff")):
        (tmp_path / side).mkdir()
        (tmp_path / side / f"{people}.csv").write_text("id,name\n1,Ann Lee\n2,Bob Ray\n")
        (tmp_path / side / "towns.csv").write_text("id,name\n1,Oslo\n2,Lima\n3,Pune\n")
    return tmp_path / "left", tmp_path / "right"


def test_the_summary_counts_the_entities_and_a_resume_compares_the_types(folders, tmp_path):
    align = ["align", *folders, *QUICK, "--out", tmp_path / "run"]
    said = succeed(*align, "--types", "people,staff").err
    assert "Types people, staff: 2 of 5 left and 2 of 5 right entities may be linked" in said
    assert read_record(tmp_path / "run")["config"]["types"] == ["people", "staff"]
    again = succeed(*align, "--types=staff", "--types=People", "--resume")
    assert "Nothing to resume" in again.err
    assert "types was people,staff, and is now empty" in refusal(*align, "--resume")


def test_an_unknown_type_is_refused_before_any_work(folders, tmp_path):
    said = refusal("align", *folders, "--types", "cities", "--out", tmp_path / "run")
    assert "'cities' is in neither graph" in said and not (tmp_path / "run").exists()
    with pytest.raises(kgalign.InputError, match="No entity of the right graph"):
        kgalign.align(kgalign.load(*folders), types=["people"])


def test_a_run_from_before_types_had_none(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "runs/stored/1-evidence", tmp_path / "run")
    job = json.loads((run / "run.json").read_text())
    job["config"]["types"] = ()
    assert jobs.progress_of(run, job, overwrite=False) == "finished"
    job["config"]["types"] = ("people",)
    with pytest.raises(kgalign.InputError, match="types was empty, and is now people"):
        jobs.progress_of(run, job, overwrite=False)
