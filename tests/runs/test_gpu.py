"""Whole alignments on a GPU."""

import pytest

import kgalign
from kgalign.linker import MATCHERS

pytestmark = pytest.mark.gpu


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
