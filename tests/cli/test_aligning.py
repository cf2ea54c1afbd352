import hashlib
import json
import re

import numpy as np
import pytest
import torch
from command_line import QUICK, read_rows, refusal, succeed, write_rows

import kgalign
from kgalign.cli import aligning


def test_progress_goes_to_stderr_and_results_to_stdout(inputs, tmp_path):
    folder, graphs = inputs
    seeds, out = folder / "seeds.tsv", tmp_path / "run"
    done = succeed("align", *graphs, "--links", seeds, "--out", out, *QUICK)

    assert f"Read {seeds}" in done.err and "Links: 120 seeds" in done.err
    found = len(read_rows(out / "alignment.tsv"))
    assert done.out.startswith(f"Found {found} new links")
    assert "Estimated from" in done.out
    record = json.loads((out / "run.json").read_text())
    assert record["input_hashes"][str(seeds)] == hashlib.sha256(seeds.read_bytes()).hexdigest()
    assert (record["config"]["model"], record["config"]["matcher"]) == ("ibmea", "evidence")


def test_options_reach_the_run(inputs, tmp_path):
    folder, graphs = inputs
    (tmp_path / "my.toml").write_text('matcher = "csls"\nseed = 1\n[csls]\ncandidates = 2')
    options = ["--config", tmp_path / "my.toml", "--seed", 5, "--seed-ratio", 0.4, "--quiet"]
    options += ["--without", "names,values", "--without", "relations", *QUICK]
    done = succeed(
        "align", *graphs, "--links", folder / "seeds.tsv", "--out", tmp_path / "r", *options
    )

    record = kgalign.Run.open(tmp_path / "r").record
    assert (record["config"]["seed"], record["config"]["csls"]["candidates"]) == (5, 2)
    assert (record["counts"]["seed_links"], record["counts"]["test_links"]) == (48, 72)
    assert record["signals"] == ["structure", "attributes"]
    assert re.fullmatch("warning: the evidence settings have no effect.*\n", done.err)
    assert "On 72 test links" in done.out


def test_the_destination_is_checked_before_anything_is_read(inputs, tmp_path):
    arguments = ["--out", tmp_path, "--links", inputs[0] / "seeds.tsv", "--matcher", "csls", *QUICK]
    succeed("align", *inputs[1], *arguments)
    assert "already holds a run" in refusal("align", "absent.tsv", "absent.tsv", *arguments)
    before = (tmp_path / "alignment.tsv").read_bytes()
    assert "absent.tsv" in refusal("align", "absent.tsv", "absent.tsv", *arguments, "--overwrite")
    assert (tmp_path / "alignment.tsv").read_bytes() == before
    succeed("align", *inputs[1], *arguments, "--overwrite", "--seed", 1)
    assert (tmp_path / "alignment.tsv").read_bytes() != before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "ibmea.epoch=2"], "Did you mean ibmea.epochs?"),
        (["--set", "ibmea.epochs"], "KEY=VALUE"),
        (["--seed", "one"], "--seed"),
        (["--seed-ratio", "30"], "between 0 and 1"),
        (["--matcher", "csls"], "seed link"),
        (["--matcher", "csls", "--min-confidence", "0.9"], "gives no confidence"),
        (["--without", "names", "--text-model", "x"], "--text-model compares names"),
        (["--without", "structure,relations,attributes,values,names"], "No signal is left"),
        (["--image-model", "x"], "no --images option"),
        (["--names", "a", "--left-names", "b"], "not both"),
        (["--config", "."], "Is a directory"),
    ],
)
def test_bad_options_exit_2_and_write_nothing(inputs, tmp_path, options, message):
    assert message in refusal("align", *inputs[1], "--out", tmp_path / "run", *options)
    assert list(tmp_path.iterdir()) == []


def test_a_missing_gpu_is_named(inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "device is cuda, but" in refusal("align", *inputs[1], "--out", tmp_path, "--device=cuda")


@pytest.mark.parametrize("matcher", ["evidence", "sinkhorn", "csls"])
@pytest.mark.parametrize("seeds", [1, 3])
def test_three_entities_are_enough(tmp_path, matcher, seeds):
    left = write_rows(tmp_path / "left.tsv", ["arb", "bsc"])
    right = write_rows(tmp_path / "right.tsv", ["xpy", "yqz"])
    links, out = write_rows(tmp_path / "links.tsv", ["ax", "by", "cz"][:seeds]), tmp_path / "run"
    succeed("align", left, right, "--links", links, "--matcher", matcher, "--out", out, *QUICK)
    assert len(read_rows(out / "alignment.tsv")) <= 3 - seeds
    assert succeed("explain", out, "c").out.startswith("c, in the left graph")
    succeed("report", out)


def test_pictures_find_their_entities_by_file_name(inputs, tmp_path, monkeypatch):
    folder, graphs = inputs
    (tmp_path / "left").mkdir()
    np.savez(tmp_path / "right.npz", **{"http://right.example/entity/3": np.ones(4)})
    pictures = {"7": np.ones(4), "9": np.arange(4), "holiday": np.ones(4)}
    monkeypatch.setattr("kgalign.pictures.embed_folder", lambda *_, device: pictures)
    options = ["--left-images", tmp_path / "left", "--right-images", tmp_path / "right.npz"]
    options += ["--links", folder / "seeds.tsv", "--matcher", "csls", *QUICK]
    done = succeed("align", *graphs, "--out", tmp_path / "run", *options)
    assert f"Set aside from {tmp_path / 'left'}: 1 " in done.err and "holiday" in done.err
    assert "images" in kgalign.Run.open(tmp_path / "run").record["signals"]


def test_the_demo_finds_most_links(tmp_path, monkeypatch):
    monkeypatch.setattr(aligning, "_DEMO_ENTITIES", 150)
    done = succeed("demo", "--out", tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text())["links"]["f1"] > 0.8
    suggested = done.err.splitlines()[-1].split()
    assert "linked, confidence" in succeed(*suggested[1:]).out
