"""The commands that read a run. The runs here have outlived their inputs."""

import json
import re
import shutil
import subprocess
import sys
import tomllib

import pyarrow.parquet as pq
import pytest
from command_line import HOSTILE, QUICK, align_hostile, read_rows, refusal, succeed, write_rows
from reading import read_links

from kgalign.config import make_config
from kgalign.runtime.progress import printable


@pytest.fixture(scope="module")
def run(inputs, tmp_path_factory):
    folder, graphs = inputs
    copy, out = tmp_path_factory.mktemp("copy"), tmp_path_factory.mktemp("run")
    shutil.copytree(folder, copy, dirs_exist_ok=True)
    graphs = [str(argument).replace(str(folder), str(copy)) for argument in graphs]
    succeed("align", *graphs, "--links", copy / "seeds.tsv", "--out", out, *QUICK)
    shutil.rmtree(copy)
    return out


def pairs_in(rows):
    return [(row["left"], row["right"]) for row in rows]


def test_evaluate_prints_only_the_documented_json(run, inputs):
    metrics = json.loads(succeed("evaluate", run, "--links", inputs[0] / "test.tsv", "--json").out)
    assert list(metrics) == ["test_pool", "all_entities", "links"]
    assert list(metrics["test_pool"]) == ["left_to_right", "right_to_left"]
    assert list(metrics["all_entities"]["right_to_left"]) == ["hits@1", "hits@5", "hits@10", "mrr"]

    truth = set(pairs_in(read_links(inputs[0] / "test.tsv").to_pylist()))
    found = pairs_in(read_rows(run / "alignment.tsv"))
    assert metrics["links"]["recall"] == len(truth.intersection(found)) / len(truth) > 0.8


def test_evaluate_counts_what_it_cannot_judge_unless_the_reference_is_complete(run, tmp_path):
    found = pairs_in(read_rows(run / "alignment.tsv"))
    evaluate = ["evaluate", run, "--links", write_rows(tmp_path / "few.tsv", found[:5])]
    assert f"{len(found) - 5} links could not be judged" in succeed(*evaluate).out
    assert "judged" not in succeed(*evaluate, "--complete").out
    links = json.loads(succeed(*evaluate, "--complete", "--json").out)["links"]
    assert (links["precision"], links["unjudged"]) == (5 / len(found), 0)


@pytest.mark.parametrize("name", ["sameas.nt", "sssom.tsv", "oaei.rdf"])
def test_an_export_holds_the_alignment(run, tmp_path, name):
    succeed("export", run, "--format", name.split(".")[0], "--out", tmp_path / name)
    exported = pairs_in(read_links(tmp_path / name).to_pylist())
    assert sorted(exported) == sorted(pairs_in(read_rows(run / "alignment.tsv")))


def test_an_export_replaces_other_content_only_when_asked(run, tmp_path):
    out = tmp_path / "links.nt"
    export = ["export", run, "--format", "sameas", "--out", out]
    succeed(*export)
    succeed(*export)
    new_only = len(read_links(out))
    assert "already exists" in refusal(*export, "--with-seeds")
    assert len(read_links(out)) == new_only
    succeed(*export, "--with-seeds", "--overwrite")
    assert len(read_links(out)) == new_only + 120
    assert list(tmp_path.iterdir()) == [out]


def test_embeddings_and_scores_are_exported(run, tmp_path):
    succeed("export", run, "--format", "embeddings", "--out", tmp_path / "vectors.parquet")
    assert pq.read_table(tmp_path / "vectors.parquet").shape == (320, 3)

    best, *_, last = read_rows(run / "alignment.tsv")
    pairs = [(last["left"], best["right"]), (best["left"], best["right"])]
    options = ["--pairs", write_rows(tmp_path / "pairs.tsv", pairs), "--out", tmp_path / "out.tsv"]
    succeed("export", run, "--format", "scores", *options)
    wrong, right = read_rows(tmp_path / "out.tsv")
    assert pairs_in([wrong, right]) == pairs
    assert (wrong["confidence"], right["confidence"]) == ("", best["confidence"])


def test_the_next_run_honours_a_review(run, inputs, tmp_path):
    folder, graphs = inputs
    review = tmp_path / "review.csv"
    succeed("review", run, "--out", review, "--count", 3)
    rows = read_rows(review, ",")
    assert pairs_in(rows) == pairs_in(read_rows(run / "alignment.tsv"))[:-4:-1]
    rows[0]["decision"], rows[1]["decision"] = "yes", "no"
    write_rows(review, [rows[0].keys(), *(row.values() for row in rows)], ",")
    assert "decisions, which would be lost" in refusal("review", run, "--out", review)

    options = ["--links", folder / "seeds.tsv", "--review", review, *QUICK]
    succeed("align", *graphs, *options, "--out", tmp_path / "next")
    accepted, rejected, _ = pairs_in(rows)
    links = read_rows(tmp_path / "next" / "alignment.tsv")
    assert (pairs_in(links)[0], links[0]["confidence"]) == (accepted, "1")
    assert rejected not in pairs_in(links)
    assert "rejected" in succeed("explain", tmp_path / "next", rejected[0]).out


def test_awkward_text_stays_text_in_the_terminal(tmp_path):
    align_hostile().save(tmp_path)
    for text in HOSTILE:
        shown = succeed("explain", tmp_path, text, "--count", 1).out
        assert f"\n1. {printable(text)} ({printable(text)} label)\n" in shown
        missing = refusal("explain", tmp_path, f"{text}?")
        assert f"{text + '?'!r} is in neither graph" in missing
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", shown + missing)
    as_json = json.loads(succeed("explain", tmp_path, HOSTILE[4], "--json").out)
    assert as_json[0]["entity"]["identifier"] == HOSTILE[4]


def test_bad_requests_are_refused(run, tmp_path):
    out = ["--out", tmp_path / "out"]
    assert "is not a run" in refusal("report", tmp_path)
    assert "Unknown format" in refusal("export", run, "--format", "owl", *out)
    assert "go together" in refusal("export", run, "--format", "scores", *out)
    assert "is a folder" in refusal("export", run, "--format", "oaei", "--out", tmp_path)
    assert "between 0 and 1" in refusal("review", run, "--min-confidence", 90, *out)
    assert "no links" in refusal("evaluate", run, "--links", write_rows(tmp_path / "empty.tsv", []))


def test_config_prints_a_file_that_reads_back():
    printed = tomllib.loads(succeed("config", "--set", "csls.k=7").out)
    assert make_config(None, printed).section("csls").k == 7
    assert make_config(None, printed).to_dict() == make_config().to_dict()


def test_info_and_the_list_of_datasets(tmp_path):
    assert re.search(r"^torch +2\..*^cpu kernels", succeed("info").out, re.M | re.S)
    listed = succeed("datasets", "list", "--folder", tmp_path).out
    assert "dbp15k" in listed and "(fetched)" not in listed
    assert "wikidata" in refusal("datasets", "fetch", "wikidata", "--folder", tmp_path)


def test_fetch_prints_the_folder_and_the_citation(tmp_path, monkeypatch):
    monkeypatch.setattr("kgalign.io.datasets.fetch", lambda name, folder: folder / name)
    done = succeed("datasets", "fetch", "mmkg", "--folder", tmp_path)
    assert done.out == f"{tmp_path / 'mmkg'}\n"
    assert done.err.startswith("Please cite: ") and "2019" in done.err


def test_a_command_ends_quietly_when_torch_has_loaded_its_compiler():
    program = "import torch._dynamo, kgalign.cli; kgalign.cli.main(['--version'])"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
