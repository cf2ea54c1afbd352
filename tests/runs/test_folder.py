"""A run appears whole or not at all, and never takes the place of anything else."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from kgalign import InputError
from kgalign.runs.folder import FORMAT, JOB, claimed, new_checkpoint, new_run, recover


def write_run(folder, overwrite=False, **files):
    with claimed(folder, overwrite=overwrite), new_run(folder) as draft:
        (draft / "run.json").write_text(json.dumps({"format": FORMAT} | files))
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_text() for p in folder.rglob("*")}


def test_a_failed_write_leaves_nothing(tmp_path):
    folder = tmp_path / "a" / "run"
    with pytest.raises(OSError, match="disk"), claimed(folder), new_run(folder) as draft:
        (draft / "links").write_text("x")
        assert not (folder / "links").exists()
        raise OSError("the disk is full")
    assert contents(tmp_path) == {}


def test_a_run_is_replaced_only_when_asked_and_the_users_files_stay(tmp_path):
    write_run(tmp_path, links="old", **{"metrics.json": "{}"})
    (tmp_path / "review.csv").write_text("an afternoon's work")
    with pytest.raises(InputError, match="already holds a run"):
        write_run(tmp_path, links="new")
    write_run(tmp_path, overwrite=True, links="new")
    after = contents(tmp_path)
    assert after.keys() == {"run.json", "links", "review.csv"}
    assert (after["links"], after["review.csv"]) == ("new", "an afternoon's work")


def test_a_replacement_that_is_killed_at_any_step_leaves_one_whole_run(tmp_path, monkeypatch):
    folder = tmp_path / "run"
    write_run(folder, links="old", **{"metrics.json": "old", "state/a": "old", "state/b": "old"})
    (folder / "review.csv").write_text("mine")
    with new_checkpoint(folder) as draft:
        (draft / JOB).write_text("{}")
    old, moments = contents(folder), []

    def watched(change):
        def copy_first(*arguments, **options):
            moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))
            return change(*arguments, **options)

        return copy_first

    with monkeypatch.context() as patch:
        for name in ("rename", "unlink", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name)))
        write_run(folder, overwrite=True, links="new", **{"state/a": "new"})
    new = contents(folder)
    assert new.keys() == {"run.json", "links", "review.csv", "state", "state/a"}

    outcomes = []
    for moment in moments:
        recover(moment)
        seen = {name: text for name, text in contents(moment).items() if name[0] != "."}
        with claimed(moment, resume=True):
            pass
        assert contents(moment) == seen
        outcomes.append([old, new].index(seen))
    assert outcomes == sorted(outcomes) and outcomes[0] == 0 and sum(outcomes) > 10


@pytest.mark.parametrize("name", ["notes.txt", "run.json", "checkpoint/model.pt"])
def test_another_folder_is_never_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": true}')
    before = contents(tmp_path)
    with pytest.raises(InputError, match="is not a run"):
        write_run(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="not a folder"):
        write_run(tmp_path / name, overwrite=True)
    with pytest.raises(InputError, match="can't write there"):
        write_run(tmp_path / name / "run")
    assert contents(tmp_path) == before


def test_a_users_own_checkpoint_folder_in_a_run_is_safe(tmp_path):
    write_run(tmp_path)
    (tmp_path / "checkpoint").mkdir()
    with pytest.raises(InputError, match="not kgalign's"):
        write_run(tmp_path, overwrite=True)


def test_a_second_writer_is_refused_until_the_first_is_dead(tmp_path):
    code = (
        "import pathlib, sys; from kgalign.runs.folder import claimed\n"
        "with claimed(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as first:
        assert first.stdout.readline()
        for _ in range(2):  # being refused must not free the lock
            with pytest.raises(InputError, match="Another process is writing"):
                write_run(tmp_path, overwrite=True)
        first.kill()
    write_run(tmp_path)
    assert contents(tmp_path).keys() == {"run.json"}
