"""A run appears whole or not at all, and never takes the place of anything else."""

import json
from pathlib import Path

import pytest

from kgalign import InputError
from kgalign.runs.folder import FORMAT, check_destination, staged


def write_run(folder, overwrite=False, **files):
    with staged(folder, overwrite) as staging:
        (staging / "run.json").write_text(json.dumps({"format": FORMAT}))
        for name, text in files.items():
            (staging / name).write_text(text)


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_text() for p in folder.rglob("*")}


def test_a_new_folder_appears_only_when_it_is_complete(tmp_path):
    with staged(tmp_path / "a" / "run", False) as staging:
        (staging / "links").write_text("x")
        assert not (tmp_path / "a" / "run").exists()
    assert contents(tmp_path) == {"a": False, "a/run": False, "a/run/links": "x"}


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(OSError, match="disk"), staged(tmp_path / "run", False) as staging:
        (staging / "links").write_text("x")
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


@pytest.mark.parametrize("failing_move", range(4))
def test_an_interrupted_replacement_puts_the_old_run_back(tmp_path, monkeypatch, failing_move):
    write_run(tmp_path, links="old")
    before, rename, moves = contents(tmp_path), Path.rename, iter(range(100))

    def flaky(source, target):
        if next(moves) == failing_move:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", flaky)
    with pytest.raises(KeyboardInterrupt):
        write_run(tmp_path, overwrite=True, links="new")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["notes.txt", "run.json"])
def test_another_folder_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(InputError, match="is not a run"):
        check_destination(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="not a folder"):
        check_destination(tmp_path / name, overwrite=True)
    with pytest.raises(InputError, match="can't write in"):
        check_destination(tmp_path / name / "run")


def test_a_run_that_finished_meanwhile_is_kept(tmp_path):
    with pytest.raises(InputError, match="already holds"), staged(tmp_path / "run", False):
        write_run(tmp_path / "run", links="first")
    assert contents(tmp_path / "run")["links"] == "first"
