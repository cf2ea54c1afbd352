"""How time and memory grow with a block of identical rows, and with the number of sources.

    python benchmarks/pipeline/growth.py

The rows are generated people. Each size runs in a fresh process, and the memory is its peak beyond
the imports. It exits 1 if the larger size costs over twice what is in proportion.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import tables
from harness import fresh, header, peak_gigabytes, row

import kgalign

ORDINARY, OF_A_SOURCE = 2000, 1000
MOST_BEYOND = 2  # at four times the size, quadratic growth is four times what is in proportion


def keyed(people: pa.Table) -> pa.Table:
    return people.set_column(0, "id", pa.array(map(str, range(len(people)))))


def with_block(rows: int) -> pa.Table:
    return keyed(tables.generate(ORDINARY, len(tables.NAMES)).take([*range(ORDINARY)] + [0] * rows))


def aligning_blocks(rows: int) -> Callable[[], kgalign.Run]:
    return partial(kgalign.align, kgalign.load(with_block(rows), with_block(rows)))


def resolving_a_block(rows: int) -> Callable[[], kgalign.Run]:
    return partial(kgalign.resolve, [with_block(rows)])


def resolving_sources(count: int) -> Callable[[], kgalign.Run]:
    people, rng = tables.generate(ORDINARY, len(tables.NAMES)), np.random.default_rng(0)
    drawn = (rng.choice(ORDINARY, OF_A_SOURCE, replace=False) for _ in range(count))
    return partial(kgalign.resolve, [keyed(people.take(rows)) for rows in drawn])


CASES = {
    "`align`, identical rows on each side": (aligning_blocks, 10_000, 40_000),
    "`resolve`, identical rows": (resolving_a_block, 10_000, 40_000),
    "`resolve`, sources of 1,000 rows": (resolving_sources, 12, 50),
}


def measure(name: str, size: int) -> tuple[int, float, float]:
    with kgalign.quiet():
        job = CASES[name][0](size)
        before, start = peak_gigabytes(), time.perf_counter()
        return len(job().links), time.perf_counter() - start, peak_gigabytes() - before


def main() -> None:
    missed = []
    header("Case", "How many", "Links", "Seconds", "GB")
    for name, (_, *sizes) in CASES.items():
        small, large = figures = [fresh(measure, name, size) for size in sizes]
        for size, (links, seconds, gigabytes) in zip(sizes, figures, strict=True):
            row(name, f"{size:,}", f"{links:,}", f"{seconds:.1f}", f"{gigabytes:.2f}")
        if max(np.divide(large, small)) > MOST_BEYOND * sizes[1] / sizes[0]:
            missed.append(f"{name}: the cost grows faster than the size")
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
