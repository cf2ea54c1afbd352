"""Every later version must open these runs, each named after its format version and its matcher.

Never write them again. When the format changes, raise FORMAT_VERSION and add new runs.
"""

from pathlib import Path

import pyarrow.parquet as pq
import pytest
from command_line import read_rows, succeed

import kgalign
from kgalign.cli import output
from kgalign.linker import SCORES
from kgalign.runs.result import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"
RUNS = sorted(path.parent.name for path in STORED.glob("*/run.json"))


def test_every_format_and_each_kind_of_scores_is_stored():
    records = [kgalign.Run.open(STORED / name).record for name in RUNS]
    assert {record["format_version"] for record in records} == {*range(1, FORMAT_VERSION + 1)}
    assert {record["scores"] for record in records} == {*SCORES}


def test_a_stored_pool_gives_the_clusters_that_it_gave_then(tmp_path):
    folder = STORED / "2-resolve"
    run, rows = kgalign.Run.open(folder), read_rows(folder / "clusters.tsv")
    assert run.evaluate(folder / "clusters.tsv", complete=True)["clusters"]["f1"] == 1
    assert rows[1]["entity"] in succeed("explain", folder, rows[0]["entity"]).out
    assert rows[0]["entity"] in run.report()
    run.save(tmp_path / "copy")
    assert read_rows(tmp_path / "copy" / "clusters.tsv") == rows


@pytest.mark.parametrize("name", [name for name in RUNS if name.startswith("1-")])
def test_a_stored_run_gives_what_it_gave_then(name, tmp_path, capsys):
    folder = STORED / name
    run, rows = kgalign.Run.open(folder), read_rows(folder / "alignment.tsv")
    pairs = [{"left": row["left"], "right": row["right"]} for row in rows]
    assert pairs and run.links.select(["left", "right"]).to_pylist() == pairs
    assert run.candidates == pq.read_table(folder / "candidates.parquet")
    scores = run.score(run.links.select(["left", "right"]))["score"].to_pylist()
    assert scores == pytest.approx([float(row["score"]) for row in rows], abs=1e-4)
    metrics = run.evaluate(STORED / "reference.tsv")
    then = run.metrics["links"]
    assert {key: metrics["links"][key] for key in then} == pytest.approx(then)
    for protocol in ("test_pool", "all_entities"):
        for direction, values in metrics[protocol].items():
            assert values == pytest.approx(run.metrics[protocol][direction])
    assert len(run.embeddings()) == 80

    assert pairs[0]["right"] in succeed("explain", folder, pairs[0]["left"]).out
    assert pairs[0]["right"] in run.report()
    output.summary(run, folder)
    assert f"F1 {then['f1']:.3f}" in capsys.readouterr().out
    assert run.export("sssom", tmp_path / "links.tsv") == len(pairs)
    run.save(tmp_path / "copy")
    assert read_rows(tmp_path / "copy" / "alignment.tsv") == rows
