"""Whole runs on a GPU, and every command on them."""

import shutil
import sys
import zlib
from types import SimpleNamespace

import pytest
import torch
from command_line import edges, named, succeed, write_rows, write_task
from registers import rows, true_links

import kgalign
from kgalign.linker import MATCHERS
from kgalign.runtime import checkpoints
from kgalign.runtime.checkpoints import files

pytestmark = pytest.mark.gpu


def pairs(table):
    return {(row["left"], row["right"]) for row in table.to_pylist()}


def assert_alike(links, others):
    """A GPU sums in no fixed order, so a few doubtful links may differ."""
    assert len(pairs(links) ^ pairs(others)) <= 0.05 * len(others) > 0


@pytest.fixture(scope="module")
def job(task, tmp_path_factory):
    """A finished run from the command line, and what a kill after each checkpoint would leave."""
    root, moments, write = tmp_path_factory.mktemp("gpu"), [], files.write
    command = ["align", *write_task(task, root), "--links", root / "seeds.tsv", "--device=cuda"]
    command += ["--set=ibmea.epochs=30", "--out"]

    def keep_a_copy(folder, name, content):
        write(folder, name, content)
        moments.append((name, shutil.copytree(root / "run", root / f"moment-{len(moments)}")))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoints, "SECONDS", 0)
        patch.setattr(files, "write", keep_a_copy)
        succeed(*command, root / "run")
    return SimpleNamespace(root=root, command=command, moments=dict(moments), folder=root / "run")


@pytest.mark.parametrize(
    ("model", "matcher"), [("ibmea", matcher) for matcher in MATCHERS] + [("otea", "evidence")]
)
def test_a_run_is_as_good_as_on_the_cpu_and_opens_again(task, tmp_path, model, matcher):
    options = {"model": model, "matcher": matcher, "settings": {f"{model}.epochs": 30}}
    on_gpu = kgalign.align(task, device="cuda", out=tmp_path, **options)
    on_cpu = kgalign.align(task, device="cpu", **options)
    reopened = kgalign.Run.open(tmp_path).evaluate(task.test_links)
    found, expected, again = (
        metrics["test_pool"]["left_to_right"]["hits@1"]
        for metrics in (on_gpu.metrics, on_cpu.metrics, reopened)
    )
    assert on_gpu.record["peak_memory_bytes"]["cuda"] > 0
    assert found > expected - 0.15 and again == pytest.approx(found, abs=0.02)


def test_a_job_goes_on_from_each_kind_of_checkpoint(job):
    assert {"training", "model", "with-model"} <= job.moments.keys()
    for folder in job.moments.values():
        assert "from its last checkpoint" in succeed(*job.command, folder, "--resume").err
        assert_alike(kgalign.Run.open(folder).links, kgalign.Run.open(job.folder).links)


def test_every_command_reads_the_run(job, task, tmp_path):
    test = job.root / "test.tsv"
    assert "Hits@1" in succeed("evaluate", job.folder, "--links", test).out
    left, right = named(task, task.test_links)[0]
    assert right in succeed("explain", job.folder, left).out
    for name, arguments in {
        "report.html": ["report"],
        "review.csv": ["review"],
        "vectors.parquet": ["export", "--format=embeddings"],
        "scores.tsv": ["export", "--format=scores", "--pairs", test],
    }.items():
        succeed(*arguments, job.folder, "--out", tmp_path / name)
        assert (tmp_path / name).stat().st_size > 100


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_its_linker_is_applied_and_updated_on_either_device(job, task, tmp_path, device):
    run, answers = kgalign.Run.open(job.folder), named(task, task.test_links[:12])
    assert_alike(kgalign.apply(run, run.result.task, device=device).links, run.links)
    table = [("left", "right", "decision"), *((*pair, "yes") for pair in answers)]
    review = write_rows(tmp_path / "review.csv", table, ",")
    succeed("update", job.folder, "--review", review, "--device", device, "--out", tmp_path / "new")
    kept = pairs(kgalign.Run.open(tmp_path / "new").links) | set(answers)
    assert len(kept & pairs(run.links)) > 0.95 * len(run.links)


def test_graphs_are_resolved_with_a_model(task):
    sources = [edges(task.left), edges(task.right)]
    known, truth = named(task, task.seed_links), set(named(task, task.test_links))
    on_gpu, on_cpu = (
        kgalign.resolve(sources, links=known, settings={"ibmea.epochs": 30}, device=device)
        for device in ("cuda", "cpu")
    )
    assert on_gpu.result.embeddings
    assert len(pairs(on_gpu.links) & truth) > 0.95 * len(pairs(on_cpu.links) & truth) > 0


class Trigrams:
    """Stands in for a sentence-transformers model."""

    max_seq_length = 256

    def __init__(self, name, device):
        self.device = device

    def to(self, dtype):
        return self

    def encode(self, texts, **options):
        counts = torch.zeros(len(texts), 256)
        for row, text in enumerate(texts):
            for at in range(len(text)):
                counts[row, zlib.crc32(text[at : at + 3].encode()) % 256] += 1
        return counts.to(self.device)


def test_tables_are_linked_with_a_text_model_and_take_further_records(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    module = SimpleNamespace(SentenceTransformer=Trigrams)
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)
    left, right, late = rows(range(300), "a"), rows(range(100, 400), "b"), rows([310, 320], "a")
    settings = {"evidence.text_model": "trigrams"}
    run = kgalign.align(kgalign.load(left, right), settings=settings, device="cuda")
    assert len(pairs(run.links) ^ true_links(left, right)) <= 2
    assert pairs(run.match(late)) == true_links(late, right)
    assert pairs(run.update(left=left + late).links) >= true_links(late, right)
