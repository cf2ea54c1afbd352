"""What the machine can do: copy bandwidth, and the rate of a large matrix product."""

import time
from collections.abc import Callable

import torch

from kgalign import ops


def _seconds(work: Callable[[], object], device: str) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        getattr(torch, device).synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(device: str) -> dict[str, float]:
    """Bytes read plus written a second, and FLOP/s in float32 and any native bfloat16."""
    source = torch.rand(2**29 if device == "cuda" else 2**26, device=device)
    target = torch.empty_like(source)
    rates = {"copy": 2 * source.nbytes / _seconds(lambda: target.copy_(source), device)}
    n = 8192 if device == "cuda" else 2560
    a = torch.randn(n, n, device=device)
    half, b = a.bfloat16(), a.clone()
    seconds = _seconds(lambda: a @ b, device)
    if device == "cpu":  # numpy's OpenBLAS is far faster than torch's MKL on some processors
        seconds = min(seconds, _seconds(lambda: a.numpy() @ b.numpy(), device))
    rates["float32"] = 2 * n**3 / seconds
    if device == "cuda" or "avx512_bf16" in ops.native.cpu.instruction_sets:
        rates["bfloat16"] = 2 * n**3 / _seconds(lambda: half @ half, device)
    return rates
