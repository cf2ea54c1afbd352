"""`pytest benchmarks/kernels` times every op beside its peers. See conftest.py for the options."""

import ctypes
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
import torch
from pytest_benchmark.fixture import BenchmarkFixture

from kgalign import ops

SLOW_SECONDS = 0.2  # a call that takes longer needs no second look to plan its turns
first_calls: dict[tuple[str, ...], tuple[int, float]] = {}
"""Each contender's peak bytes and seconds, from its first turn."""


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


@pytest.fixture(scope="module")
def reused_memory() -> Iterator[None]:
    """From the first timing that asks for it to the end."""
    with ops.reuse_memory():
        yield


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
    key = contender["case"], contender["name"], mode
    if mode == "reused":
        request.getfixturevalue("reused_memory")
    if key not in first_calls:
        if device == "cuda" or "compile" in contender["name"]:
            run(1 + (device == "cuda"))
        start = time.perf_counter()
        if mode == "reused":  # measuring a peak would give the memory back
            peak = 0
            run(1)
        else:
            peak = peak_bytes(work, device)
        first_calls[key] = peak, time.perf_counter() - start
    peak, seconds = first_calls[key]
    if mode == "graph":
        work = captured(work)
    if seconds < SLOW_SECONDS:
        seconds = min(run(1), run(1))
    calls = max(1, round(0.005 / seconds))
    rounds = max(1, round(request.config.getoption("seconds") / (seconds * calls)))
    benchmark.extra_info.update(contender, calls=calls, peak=peak)
    benchmark.pedantic(run, (calls,), rounds=rounds)
