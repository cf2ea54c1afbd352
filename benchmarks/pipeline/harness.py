"""What the pipeline's benchmarks share: fresh processes, input files, and Markdown tables."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from kgalign import Task

MMKG = "mmkg/FB15K", "mmkg/DB15K"
MMKG_LINKS = "mmkg/DB15K/DB15K_SameAsLink.txt"
ALIGN = [
    *("align", "left.tsv", "right.tsv", "--links=seeds.tsv", "--device=cpu", "--quiet"),
    *("--left-attributes=left-values.tsv", "--right-attributes=right-values.tsv"),
]
"""The command that aligns what `write_inputs` wrote, from inside that folder."""


def data(path: str) -> Path:
    """A file or folder among the public benchmarks."""
    if "KGALIGN_TEST_DATA" not in os.environ:
        sys.exit("Set KGALIGN_TEST_DATA to the folder that holds mmkg, dbp15k and the others.")
    return Path(os.environ["KGALIGN_TEST_DATA"], path)


def calibration_error(confidence: NDArray[np.floating], correct: NDArray[np.bool_]) -> float:
    """The expected calibration error, in ten equal bins."""
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - correct)
    return float(np.abs(gaps).sum() / max(len(correct), 1))


def fresh[T](function: Callable[..., T], *arguments: object) -> T:
    """Call a function in a new process, whose imports and peak memory are then its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def peak_gigabytes() -> float:
    """The most memory that this process has held. Linux only."""
    # Unlike getrusage's figure, this one does not start from the parent process's.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def python(folder: Path, *arguments: str) -> tuple[float, str]:
    """Run Python in this folder, and give the seconds that it took and what it printed."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{arguments} failed:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def write_inputs(task: Task, folder: Path) -> None:
    """Write a generated task as TSV: each side's triples and values, the seeds, the test links."""

    def write(name: str, *columns: pa.Array) -> None:
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter="\t", quoting_style="none"
        )
        table = pa.table(columns, names=list("abc"[: len(columns)]))
        pyarrow.csv.write_csv(table, folder / f"{name}.tsv", options)

    for side, graph in [("left", task.left), ("right", task.right)]:
        head, relation, tail = graph.triples.T
        names, facts = graph.entities, graph.literals
        write(side, names.take(head), graph.relations.take(relation), names.take(tail))
        attribute = graph.attributes.take(facts["attribute"])
        write(f"{side}-values", names.take(facts["entity"]), attribute, facts["value"])
    for name, links in [("seeds", task.seed_links), ("test", task.test_links)]:
        write(name, task.left.entities.take(links[:, 0]), task.right.entities.take(links[:, 1]))


def header(*columns: str) -> None:
    """Start a table whose first column is a label, and whose others are figures."""
    row(*columns)
    print("|---|" + "--:|" * (len(columns) - 1))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
