"""Kill `kgalign align` at random moments, resume it each time, and compare the links.

    python benchmarks/pipeline/resuming.py [--entities 1000] [--kills 20] [-- ALIGN OPTIONS]

The job is a generated pair, with the default model and matcher on the CPU. It first runs twice
undisturbed. Then a run is killed with SIGKILL again and again. One kill in eight lands in the first
two seconds, and one in the middle of writing a checkpoint. The others land at a random moment after
a new checkpoint, so that they spread over the whole job. If the job ends with kills to spare,
another begins.
"""

import argparse
import json
import platform
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from harness import ALIGN, write_inputs

from kgalign import synthetic_pair
from kgalign.runtime import checkpoints
from kgalign.runtime.checkpoints import files

COMPARED = ("alignment.tsv", "candidates.parquet")


def results(run: Path) -> list[bytes]:
    return [(run / name).read_bytes() for name in COMPARED]


def wait_until(process: subprocess.Popen, condition: Callable[[], bool]) -> None:
    while process.poll() is None and not condition():
        time.sleep(0.002)


def kill_once(command: list[str], run: Path, number: int, rng: random.Random) -> str | None:
    """Resume the job and kill it. Gives its last checkpoint's name, or None if it ended first."""
    folder = run / "checkpoint"
    before = files.listed(folder)[-1:]
    process = subprocess.Popen([*command, str(run)], cwd=run.parent, stdout=subprocess.DEVNULL)
    if number % 8 == 0:
        time.sleep(rng.uniform(0, 2))
    elif number % 8 == 4:
        wait_until(process, (folder / "draft").exists)
    else:
        wait_until(process, lambda: files.listed(folder)[-1:] != before)
        time.sleep(rng.uniform(0, checkpoints.SECONDS))
    process.kill()
    if process.wait() == 0:
        return None
    if process.returncode != -signal.SIGKILL:
        sys.exit(f"A resumed job failed with status {process.returncode}.")
    if (run / "run.json").exists():
        return "the finished run"
    return next((each.name for each in reversed(files.listed(folder))), "no checkpoint")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--entities", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the moments")
    parser.add_argument("options", nargs="*", help="more options for kgalign align")
    options = parser.parse_args()
    rng = random.Random(options.seed)

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_inputs(synthetic_pair(options.entities, unmatched=0.1), root)
        command = [sys.executable, "-m", "kgalign", *ALIGN, *options.options, "--resume", "--out"]

        def finish(run: Path) -> list[bytes]:
            subprocess.run([*command, run], cwd=root, check=True, stdout=subprocess.DEVNULL)
            return results(run)

        expected = finish(root / "first")
        repeatable = finish(root / "second") == expected
        kills: Counter[str] = Counter()
        identical: list[bool] = []
        while kills.total() < options.kills:
            run = root / f"killed-{len(identical)}"
            while kills.total() < options.kills and not (run / "run.json").exists():
                if found := kill_once(command, run, kills.total(), rng):
                    kills[found] += 1
            identical.append(finish(run) == expected)
        seconds = sum(json.loads((root / "first/run.json").read_text())["stage_seconds"].values())

    links = expected[0].count(b"\n") - 1
    print(f"{platform.machine()}, {options.entities:,} entities, {links:,} links, {seconds:.0f} s")
    print(f"The same seed gives the same bytes: {repeatable}")
    print(f"{kills.total()} kills, which left: {dict(kills)}")
    print(f"Killed runs with the same bytes: {sum(identical)} of {len(identical)}")
    sys.exit(not (repeatable and all(identical)))


if __name__ == "__main__":
    main()
