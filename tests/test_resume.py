"""Stopping a job at any moment, and going on with it."""

import errno
import json
import os
import shutil
import signal
from dataclasses import replace
from types import SimpleNamespace

import pyarrow as pa
import pytest
from command_line import QUICK, attempt, named, refusal, succeed, write_rows, write_task

import kgalign
from kgalign import models
from kgalign.runs import jobs
from kgalign.runtime import checkpoints
from kgalign.runtime.checkpoints import files, state
from kgalign.search import dense

TASK = kgalign.synthetic_pair(150, unmatched=0.1, seed_ratio=0.8)  # enough seeds to hold some back
RESULTS = ("alignment.tsv", "candidates.parquet", "weights.safetensors", "state/curves.json")


def results(folder):
    return [(folder / name).read_bytes() for name in RESULTS]


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def after_each_write(patch, action):
    """Write every offered state, and call `action` with its name."""
    write = files.write

    def watched(folder, name, content):
        write(folder, name, content)
        action(name)

    patch.setattr(checkpoints, "SECONDS", 0)
    patch.setattr(files, "write", watched)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The default model and matcher's finished run, and what a kill at each step would leave."""
    root = tmp_path_factory.mktemp("job")
    command = ["align", *write_task(TASK, root), "--links", root / "seeds.tsv", *QUICK]
    command += ["--device=cpu", "--set=ibmea.check_every=2", "--out"]
    moments = []

    def keep_a_copy(name):
        moments.append((name, shutil.copytree(root / "run", root / f"moment-{len(moments)}")))

    with pytest.MonkeyPatch.context() as patch:
        after_each_write(patch, keep_a_copy)
        succeed(*command, root / "run")
    return SimpleNamespace(root=root, command=command, moments=moments, run=root / "run")


@pytest.fixture
def unfinished(job, tmp_path):
    """The job, killed late in its training."""
    folder = [folder for name, folder in job.moments if name == "training"][-1]
    return shutil.copytree(folder, tmp_path / "run")


def test_a_job_killed_after_any_checkpoint_gives_the_same_bytes(job, tmp_path, monkeypatch):
    names = [name for name, _ in job.moments]
    trainings = {"training", "model", "training-further", "model-further"}
    assert {*names} == {"alone", "duplicated", "with-model", *trainings}
    for done, (_, moment) in enumerate(job.moments, 1):
        folder, written = shutil.copytree(moment, tmp_path / str(done)), []
        with monkeypatch.context() as patch:
            after_each_write(patch, written.append)
            assert "from its last checkpoint" in succeed(*job.command, folder, "--resume").err
        assert results(folder) == results(job.run)
        assert len(written) <= len(names) - done + 1  # no step is repeated
        assert sorted(os.listdir(folder)) == sorted(os.listdir(job.run))


def test_resuming_before_the_first_checkpoint_starts_the_job(job, unfinished, tmp_path):
    for each in files.listed(unfinished / "checkpoint"):
        each.path.unlink()
    for folder in (unfinished, tmp_path / "new"):
        assert "it has no checkpoint" in succeed(*job.command, folder, "--resume").err
        assert results(folder) == results(job.run)


def test_resuming_a_finished_run_changes_nothing(job, monkeypatch):
    before = everything(job.run)
    monkeypatch.setattr(kgalign, "__version__", "99")
    done = succeed(*job.command, job.run, "--resume")
    assert "Nothing to resume" in done.err and done.out.startswith("Found")
    assert everything(job.run) == before


def test_an_unfinished_run_is_only_touched_when_asked(job, unfinished):
    before = everything(unfinished / "checkpoint")
    assert "Add --resume" in refusal(*job.command, unfinished)
    assert "is unfinished" in refusal("report", unfinished)
    assert "seed was 0" in refusal(*job.command, unfinished, "--seed=1", "--resume", "--overwrite")
    assert everything(unfinished / "checkpoint") == before
    succeed(*job.command, unfinished, "--overwrite", "--seed=1")
    assert not kgalign.Run.open(unfinished).record["resumed"]


@pytest.mark.parametrize(
    ("option", "difference"),
    [
        ("--set=ibmea.epochs=5", "ibmea.epochs was 4, and is now 5"),
        ("--model=otea", "model was ibmea, and is now otea"),
        ("--without=names", "without was empty, and is now names"),
        ("--seed-ratio=0.5", "seed_ratio was not set, and is now 0.5"),
    ],
)
def test_other_settings_are_refused_by_name(job, unfinished, option, difference):
    for folder in (unfinished, job.run):
        assert difference in refusal(*job.command, folder, "--resume", option)


def test_a_job_that_began_on_a_gpu_goes_on_with_the_cpu(job, unfinished):
    described = unfinished / "checkpoint" / "kgalign-job.json"
    described.write_text(described.read_text().replace('"cpu"', '"cuda"'))
    assert "from its last checkpoint" in succeed(*job.command, unfinished, "--resume").err
    assert results(unfinished) == results(job.run)


def test_other_inputs_or_another_version_are_refused_by_name(job, unfinished, monkeypatch):
    seeds = named(TASK, TASK.seed_links)
    moved = write_rows(unfinished.parent / "moved.csv", seeds[::-1], ",")
    succeed(*job.command, job.run, "--resume", "--links", moved)
    write_rows(moved, seeds[1:], ",")
    message = refusal(*job.command, unfinished, "--resume", "--links", moved)
    assert "inputs differ: seed links\n" in message and f"{moved} is new" in message
    monkeypatch.setattr(kgalign, "__version__", "99")
    assert "version was" in refusal(*job.command, unfinished, "--resume")


def test_a_tasks_hashes_follow_its_content_and_not_its_layout():
    def differing(**changes):
        ours = jobs.task_hashes(replace(TASK, left=replace(TASK.left, **changes)))
        return [part for part, digest in jobs.task_hashes(TASK).items() if ours[part] != digest]

    literals = TASK.left.literals
    assert differing(literals=pa.concat_tables([literals[:7], literals[7:7], literals[7:]])) == []
    first, second, *rest = literals["value"].to_pylist()
    shifted = pa.array([first + second[0], second[1:], *rest])
    assert differing(literals=literals.set_column(2, "value", shifted)) == ["left attributes"]
    assert differing(triples=TASK.left.triples[1:]) == ["left triples"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_and_exits(job, tmp_path, monkeypatch, number):
    def signalled(*arguments, train=models.train, **options):
        signal.raise_signal(number)
        return train(*arguments, **options)

    # A shell ignores Ctrl-C on behalf of the commands that it starts in the background.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "SECONDS", 1000)
        patch.setattr(models, "train", signalled)
        stopped = attempt(*job.command, tmp_path)
    signal.signal(signal.SIGINT, before)
    assert (stopped.status, stopped.out) == (128 + number, "") and "--resume" in stopped.err
    assert files.listed(tmp_path / "checkpoint")[-1].name == "training"
    succeed(*job.command, tmp_path, "--resume")
    assert results(tmp_path) == results(job.run)


def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(job, unfinished):
    path = files.listed(unfinished / "checkpoint")[-1].path
    path.write_bytes(path.read_bytes()[:-999] + bytes(range(111)) * 9)
    message = succeed(*job.command, unfinished, "--resume").err
    assert f"{path} is damaged" in message and "from an earlier checkpoint" in message
    assert results(unfinished) == results(job.run)


@pytest.mark.parametrize("content", ["", "[]", '{"config": {}}'])
def test_a_damaged_job_file_is_named(job, unfinished, content):
    (unfinished / "checkpoint/kgalign-job.json").write_text(content)
    message = refusal(*job.command, unfinished, "--resume")
    assert "kgalign-job.json is damaged" in message and "--overwrite" in message


@pytest.mark.parametrize("failing", ["model", "weights.safetensors"])
def test_a_full_disk_loses_neither_the_old_run_nor_the_work(job, tmp_path, monkeypatch, failing):
    def save_file(arrays, path, save=state.save_file):
        if path.name == failing:
            raise state.SafetensorError(f"I/O error (os error {errno.ENOSPC})")
        save(arrays, path)

    kgalign.align(TASK, model="none", out=tmp_path, settings={"evidence.rounds": 1})
    old = kgalign.Run.open(tmp_path).links
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "SECONDS", 0)
        patch.setattr(state, "save_file", save_file)
        failed = attempt(*job.command, tmp_path, "--overwrite")
    assert failed.status == 1 and "No space left" in failed.err and "is kept in" in failed.err
    assert kgalign.Run.open(tmp_path).links == old
    succeed(*job.command, tmp_path, "--overwrite", "--resume")
    assert results(tmp_path) == results(job.run)


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(job, tmp_path, monkeypatch):
    def spoil(name):
        if name == "training":
            monkeypatch.setattr(kgalign.ops, "info_nce", lambda a, *_, **__: a.sum() * float("nan"))

    after_each_write(monkeypatch, spoil)
    message = refusal(*job.command, tmp_path)
    assert "nan" in message.lower() and "The last good checkpoint is kept" in message
    monkeypatch.undo()
    succeed(*job.command, tmp_path, "--resume")
    assert results(tmp_path) == results(job.run)


def test_the_python_api_resumes_and_keeps_the_recall_of_earlier_searches(tmp_path, monkeypatch):
    def stop(name):
        if name == "left-candidates":
            raise KeyboardInterrupt

    monkeypatch.setattr(dense, "EXACT_LIMIT", 0)
    options = {"matcher": "csls", "device": "cpu"}
    options["settings"] = {"ibmea.epochs": 2, "ibmea.self_training": False}
    whole = kgalign.align(TASK, **options)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        after_each_write(patch, stop)
        kgalign.align(TASK, out=tmp_path, **options)
    run = kgalign.align(TASK, out=tmp_path, resume=True, **options)

    assert run.links == whole.links == kgalign.Run.open(tmp_path).links
    searches = json.loads((tmp_path / "run.json").read_text())["approximate_searches"]
    assert len(searches) == 4 and searches == whole.record["approximate_searches"]
    with pytest.raises(kgalign.InputError, match="need out"):
        kgalign.align(TASK, resume=True)
