"""A run's linker, saved and applied again."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import kgalign
from kgalign import models
from kgalign.graph import SIDES, Task, among
from kgalign.linker.scorer import Scorer

TASK = kgalign.synthetic_pair(300, unmatched=0.2, seed_ratio=0.3)


@pytest.fixture
def no_fitting(monkeypatch):
    def forbid():
        monkeypatch.delattr(Scorer, "fitted")
        monkeypatch.delattr(models, "train")

    return forbid


def tables(rows):
    """Two tables of these entities' values, with the same key for the same entity."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghiklmnoprstu"), 7)) for _ in range(1200)]
    records = [
        {
            "name": f"{words[i]} {words[400 + i]}",
            "city": words[800 + i % 30],
            "code": words[800 + i],
        }
        for i in range(400)
    ]
    return [
        [{"id": f"{side}{i * 7919 % 1009}"} | records[i] for i in own]
        for side, own in zip(SIDES, rows, strict=True)
    ]


@pytest.mark.parametrize(
    "options", [{"model": "none"}, {}, {"matcher": "sinkhorn", "min_confidence": 0}], ids=str
)
def test_a_saved_run_gives_its_own_task_the_same_links(options, tmp_path, no_fitting):
    run = kgalign.align(TASK, device="cpu", settings={"ibmea.epochs": 5}, out=tmp_path, **options)
    no_fitting()
    again = kgalign.apply(kgalign.Run.open(tmp_path), TASK, device="cpu")
    assert len(run.links) and again.links == run.links and again.candidates == run.candidates
    assert again.record["estimate"] == run.record["estimate"] and again.metrics == run.metrics


def test_newer_sources_get_their_new_links_and_lose_those_that_are_gone(no_fitting):
    run = kgalign.align(kgalign.load(*tables([range(250), range(100, 350)])))
    no_fitting()
    newer = kgalign.apply(run, kgalign.load(*tables([range(120, 380), range(100, 400)])))
    links = {(row["left"], row["right"]) for row in newer.links.to_pylist()}
    assert links == {(f"left{i * 7919 % 1009}", f"right{i * 7919 % 1009}") for i in range(120, 380)}


def test_more_known_links_and_rejections_are_honoured():
    run = kgalign.align(TASK, device="cpu", settings={"ibmea.epochs": 5})
    known, rejected = np.split(run.result.found()[:40], 2)
    task = replace(
        TASK.blind(), seed_links=np.concatenate([TASK.seed_links, known]), rejected_links=rejected
    )
    found = kgalign.apply(run, task, device="cpu").result.found()
    assert not among(found, np.concatenate([known, rejected])).any()
    assert among(run.result.found()[40:], found).mean() > 0.95


def test_a_run_with_no_linker_and_sources_of_another_kind_are_refused():
    stored = next((Path(__file__).parent / "runs/stored").glob("1-*/run.json")).parent
    with pytest.raises(kgalign.InputError, match="holds no linker"):
        kgalign.apply(kgalign.Run.open(stored), TASK)
    run = kgalign.align(TASK, model="none")
    bare = Task(*(replace(graph, triples=graph.triples[:0]) for graph in (TASK.left, TASK.right)))
    with pytest.raises(kgalign.InputError, match="only one of the two has neighbours"):
        kgalign.apply(run, bare)
