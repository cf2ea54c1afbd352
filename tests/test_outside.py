"""Models and matchers from outside the package."""

import numpy as np
import pytest
import torch
from planning import oracle

import kgalign
from kgalign import InputError, models
from kgalign.linker.outside import Matches
from kgalign.models import Embeddings

TASK = kgalign.synthetic_pair(150, seed_ratio=0.3)
TRUTH = TASK.test_links


class Oracle:
    signals = ("structure", "names")

    def __init__(self, result=None, **settings):
        self.result, self.settings, self.calls = result or oracle(TASK), settings, []

    def train(self, task, links, **options):
        self.calls.append((task, links, options))
        return self.result


class Listed:
    def __init__(self, result):
        self.result = result

    def match(self, task, embeddings, *, signals):
        assert not len(task.test_links)
        return self.result


def pairs_of(run):
    return sorted(map(tuple, run.result.found().tolist()))


@pytest.mark.parametrize("matcher", ["evidence", "sinkhorn", "csls"])
def test_a_model_serves_each_matcher_and_its_run_opens_without_it(matcher, tmp_path):
    model = Oracle(width=24)
    kgalign.align(TASK, model=model, matcher=matcher, without=["names"], seed=3, out=tmp_path / "r")
    [(seen, links, options)] = model.calls
    assert not len(seen.test_links) and len(links)
    assert (options["signals"], options["seed"]) == (("structure",), 3)

    run = kgalign.Run.open(tmp_path / "r")
    assert run.record["config"]["model"] == "Oracle"
    assert run.record["config"]["Oracle"] == {"width": 24}
    assert run.metrics["links"]["f1"] > 0.95
    assert "Oracle" not in models.MODELS
    if matcher != "csls":
        assert kgalign.apply(run, TASK).links == run.links


def test_a_model_need_not_have_seeds():
    run = kgalign.align(TASK.split(0), model=Oracle(), matcher="greedy")
    assert run.metrics["links"]["f1"] > 0.9


def test_a_resumed_job_must_have_the_same_settings(tmp_path):
    options = {"matcher": "csls", "out": tmp_path / "run", "resume": True}
    kgalign.align(TASK, model=Oracle(width=24), **options)
    with pytest.raises(InputError, match=r"Oracle\.width was 24"):
        kgalign.align(TASK, model=Oracle(width=32), **options)


def test_a_matcher_s_run_is_scored_stored_and_explained(tmp_path):
    wrong = np.column_stack([TRUTH[:, 0], np.roll(TRUTH[:, 1], 1)])
    score = np.r_[np.ones(len(TRUTH)), np.zeros(len(wrong))]
    score[len(TRUTH)] = 2  # outranks the first link, and the one whose right entity it takes
    model = Oracle()
    matcher = Listed(Matches(np.vstack([TRUTH, wrong]), score))
    kgalign.align(TASK, model=model, matcher=matcher, out=tmp_path / "run")
    run = kgalign.Run.open(tmp_path / "run")
    assert not model.calls
    assert pairs_of(run) == sorted(map(tuple, [wrong[0].tolist(), *TRUTH[1:-1].tolist()]))
    hits = run.metrics["test_pool"]["left_to_right"]["hits@1"]
    assert hits == pytest.approx(1 - 1 / len(TRUTH))
    first = run.links.to_pylist()[0]
    assert first["right"] in str(run.explain(first["left"]))
    assert "Listed" in run.record["config"] and "<html" in run.report()


def test_a_matcher_chooses_links_but_cannot_undo_known_ones():
    rival = [TASK.seed_links[0, 0], TRUTH[5, 1]]
    pairs = [*TRUTH[:3].tolist(), rival]
    found = Matches(pairs, [1, 2, 3, 4], [True, True, False, True], [0.9, 0.2, 0.9, 0.9])
    assert pairs_of(kgalign.align(TASK, matcher=Listed(found))) == [tuple(pairs[0])]
    assert not len(kgalign.align(TASK, matcher=Listed(Matches([], []))).links)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": Oracle}, r"is a class.*Oracle\(\)"),
        ({"model": 3}, "an object with a `train` method"),
        ({"matcher": Oracle()}, "an object with a `match` method"),
        ({"model": Oracle(width=object())}, "JSON"),
        ({"model": type("ibmea", (Oracle,), {})()}, "'ibmea' is taken"),
        ({"model": Oracle("vectors")}, "Embeddings or Trained, not str"),
        ({"model": Oracle(Embeddings(torch.ones(3, 2), torch.ones(3, 2)))}, r"not \[3, 2\]"),
        (
            {"model": Oracle(Embeddings(*(np.full((n, 2), np.nan) for n in TASK.sizes)))},
            "not finite",
        ),
        ({"matcher": Listed(TRUTH)}, "must return Matches"),
        ({"matcher": Listed(Matches([[0, 10**6]], [1]))}, "out of range"),
        ({"matcher": Listed(Matches([[0, 1], [0, 1]], [1, 2]))}, "twice"),
        ({"matcher": Listed(Matches(TRUTH, [1]))}, "one finite value"),
        ({"matcher": Listed(Matches(TRUTH[:1], [1], confidence=[7]))}, "between 0 and 1"),
    ],
)
def test_a_faulty_object_gets_a_clear_error(options, message):
    with pytest.raises(InputError, match=message):
        kgalign.align(TASK, **{"matcher": "csls", **options})
