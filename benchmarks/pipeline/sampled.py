"""IBMEA's time and memory on a large generated pair: python benchmarks/pipeline/sampled.py

It trains for two epochs with the default settings, with one search for pseudo-links between them,
which is enough to reach a whole run's peak of memory.
"""

import argparse
import time

from harness import peak_gigabytes

from kgalign import models
from kgalign.graph import synthetic_pair


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=1_000_000, help="in each graph")
    entities = parser.parse_args().entities
    task = synthetic_pair(entities, names=False).blind()
    config = models.IbmeaConfig(epochs=2, check_every=1)
    print(f"{task}\nSampled steps: {config.is_sampled(2 * entities)}")

    start = time.perf_counter()
    trained = models.train("ibmea", task, task.seed_links, config)
    seconds = time.perf_counter() - start
    peak = peak_gigabytes()
    estimate = models.memory_needed("ibmea", task, config) / 1e9
    print(f"Losses: {[round(epoch['loss'], 2) for epoch in trained.history]}")
    print(f"{seconds:.0f} s; peak {peak:.1f} GB with the task; estimate {estimate:.1f} GB without")


if __name__ == "__main__":
    main()
