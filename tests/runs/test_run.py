"""Saving a run, opening it, and what it answers afterwards."""

import json
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from command_line import HOSTILE, named, read_rows
from safetensors.numpy import load_file

from kgalign import InputError, Run


@pytest.fixture
def folder(run, tmp_path):
    run.save(tmp_path / "run")
    return tmp_path / "run"


def test_the_folder_holds_the_documented_files(run, folder):
    rows = read_rows(folder / "alignment.tsv")
    assert list(rows[0]) == ["left", "right", "score", "confidence"]
    assert [np.float32(row["confidence"]) for row in rows] == run.links["confidence"].to_pylist()

    candidates = pq.read_table(folder / "candidates.parquet").to_pandas()
    assert list(candidates) == ["left", "right", "rank", "score"]
    ranks = candidates.groupby("left")["score"].rank(method="first", ascending=False)
    assert ranks.tolist() == candidates["rank"].tolist()

    record = json.loads((folder / "run.json").read_text())
    assert (record["format_version"], record["config"]["ibmea"]["epochs"]) == (1, 4)
    assert record["stage_seconds"].keys() >= {"train", "match"}
    assert json.loads((folder / "metrics.json").read_text()) == run.metrics
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".tsv", ".parquet", ".safetensors"}
    assert len({path.stat().st_mode for path in files}) == 1


def test_an_opened_run_answers_as_the_original_does(run, folder):
    opened, entity = Run.open(folder), run.links["right"][0].as_py()
    assert opened.links.equals(run.links)
    assert opened.candidates.equals(run.candidates)
    assert opened.correspondences.equals(run.correspondences)
    assert opened.explain(entity) == run.explain(entity)


def test_an_opened_run_can_be_saved_over_itself(run, folder):
    Run.open(folder).with_min_confidence(0.99).save(folder, overwrite=True)
    opened = Run.open(folder)
    sure = run.links.filter(run.links["confidence"].to_numpy() >= 0.99)
    assert 0 < len(sure) < len(run.links)
    assert opened.links.equals(sure)
    assert opened.metrics is None
    assert opened.embeddings().equals(run.embeddings())


def test_the_estimate_follows_the_cut(run):
    assert run.with_min_confidence(0.5).record["estimate"] == pytest.approx(run.record["estimate"])
    stricter = run.with_min_confidence(0.99).record["estimate"]
    assert stricter["recall"] < run.record["estimate"]["recall"]


def test_scoring_an_evidence_run_needs_no_torch(run, folder):
    program = f"""import sys, kgalign
run = kgalign.Run.open({str(folder)!r})
assert run.evaluate(run.links.select(["left", "right"]))["links"]["f1"] == 1
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_embeddings_come_with_their_identifiers(task, run, folder):
    right = run.embeddings().to_pandas().query("graph == 'right'")
    assert right["entity"].tolist() == task.right.entities.to_pylist()
    stored = load_file(folder / "embeddings.safetensors")["right"]
    assert np.array_equal(np.stack(right["vector"]), stored)


def test_seed_links_never_count_as_hits(task, run, capsys):
    every_link = named(task, np.concatenate([task.seed_links, task.test_links]))
    assert run.evaluate(every_link) == run.metrics
    assert f"Left out {len(task.seed_links)} of" in capsys.readouterr().err
    with pytest.raises(InputError, match="was given all of these links"):
        run.evaluate(task.seed_links)
    with pytest.raises(InputError, match="out of range"):
        run.evaluate(np.array([[0, 1000]]))


def test_awkward_identifiers_read_back_from_the_alignment(hostile_run, tmp_path):
    hostile_run.save(tmp_path)
    rows = read_rows(tmp_path / "alignment.tsv")
    assert {(row["left"], row["right"]) for row in rows} == {(text, text) for text in HOSTILE[:-3]}


@pytest.mark.parametrize(
    "name",
    [
        "run.json",
        "embeddings.safetensors",
        "state/scores.safetensors",
        "state/left/triples.parquet",
    ],
)
def test_a_cut_off_or_missing_file_is_named(folder, name):
    path = folder / name
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        Run.open(folder)
    path.unlink()
    with pytest.raises(InputError, match=path.name):
        Run.open(folder)


def test_a_later_format_is_refused(folder):
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | {"format_version": 3}))
    with pytest.raises(InputError, match="run format 3"):
        Run.open(folder)
