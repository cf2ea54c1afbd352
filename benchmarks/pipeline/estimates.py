"""The memory that `align` expects to need, beside what it then takes, on generated pairs.

    python benchmarks/pipeline/estimates.py [--entities 10000 50000]

Models train for three epochs with a search after each, which is enough to reach the peak. Both
figures leave out what the process held before: the libraries and the task. Linux only.
"""

import argparse
import tempfile
from pathlib import Path

import torch
from harness import fresh, header, peak_gigabytes, row

import kgalign
from kgalign import api, budget
from kgalign.config import make_config

JOBS = [("none", "evidence"), ("ibmea", "evidence"), ("ibmea", "csls"), ("otea", "csls")]


def measure(entities: int, model: str, matcher: str) -> str:
    task = kgalign.synthetic_pair(entities)
    short = {} if model == "none" else {f"{model}.epochs": 3, f"{model}.check_every": 1}
    config = make_config(None, short, model=model, matcher=matcher, device="cpu")
    estimate = max(budget.memory_needed(task, config, torch.device("cpu"))) / 1e9
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = peak_gigabytes()
    with kgalign.quiet(), tempfile.TemporaryDirectory() as folder:
        api.align(task, config=config, out=folder)
    return f"{estimate:.2f} / {peak_gigabytes() - before:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, nargs="+", default=[10_000, 50_000])
    sizes = parser.parse_args().entities
    header("GB estimated / taken, at entities a side", *(f"{size:,}" for size in sizes))
    for model, matcher in JOBS:
        cells = [fresh(measure, size, model, matcher) for size in sizes]
        row(f"`--model {model} --matcher {matcher}`", *cells)


if __name__ == "__main__":
    main()
