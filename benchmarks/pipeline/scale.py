"""Time and memory of `--model none` on generated pairs: python benchmarks/pipeline/scale.py

Each graph has five triples an entity, values but no names, and 30% of the links as seeds. Each size
runs in a fresh process. The time is that of `align`, and the peak includes the generated task.
"""

import argparse
import time

from harness import fresh, header, peak_gigabytes, row

import kgalign


def measure(entities: int, device: str) -> list[str]:
    task = kgalign.synthetic_pair(entities, names=False)
    start = time.perf_counter()
    run = kgalign.align(task, model="none", device=device)
    seconds = time.perf_counter() - start
    assert run.metrics is not None
    return [
        f"{entities:,}",
        f"{run.metrics['test_pool']['left_to_right']['hits@1']:.3f}",
        f"{run.metrics['links']['f1']:.3f}",
        f"{seconds:.0f}",
        f"{peak_gigabytes():.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    header("Entities a side", "Hits@1", "F1", "Seconds", "Peak GB")
    for entities in arguments.entities:
        row(*fresh(measure, entities, arguments.device))


if __name__ == "__main__":
    main()
