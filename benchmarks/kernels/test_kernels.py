"""`pytest benchmarks/kernels` times every op beside its peers. See conftest.py for the options."""

import ctypes
import re
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
from pytest_benchmark.fixture import BenchmarkFixture

from kgalign import ops

SLOW_SECONDS = 2  # a call that takes longer is timed once


def peak_bytes(work: Callable[[], object], device: str) -> int:
    """The most memory that one call adds, its outputs included. Linux only, on the CPU."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before

    def resident_peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    ops.allocation.spare_blocks.clear()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_peak()
    work()
    return max(0, resident_peak() - before)


def captured(work: Callable[[], object]) -> Callable[[], object]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        work()
    return graph.replay


def test_speed(
    benchmark: BenchmarkFixture, contender: dict, request: pytest.FixtureRequest
) -> None:
    work, device = contender.pop("work"), request.config.getoption("device")
    synchronize = getattr(torch, device).synchronize

    def run(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        synchronize()
        return (time.perf_counter() - start) / calls

    benchmark.group = contender["case"]
    torch.autograd.grad(leaf := torch.ones(1, requires_grad=True), leaf, leaf)  # imports lazily
    mode = contender["mode"]
    with ops.reuse_memory() if mode == "reused" else nullcontext():
        if device == "cuda" or ("compile" in contender["name"] and mode == "fresh"):
            run(2)
        # Where memory is reused, this call also brings it in.
        start = time.perf_counter()
        peak = peak_bytes(work, device)
        slow = time.perf_counter() - start > SLOW_SECONDS
        if mode == "graph":
            work = captured(work)
        seconds = SLOW_SECONDS if slow else min(run(1), run(1))
        calls = max(1, round(0.005 / seconds))
        rounds = (
            1 if slow else max(3, round(request.config.getoption("seconds") / (seconds * calls)))
        )
        benchmark.extra_info.update(contender, calls=calls, peak=peak)
        benchmark.pedantic(run, (calls,), rounds=rounds)
