"""IBMEA with CSLS on DBP15K zh_en, alone and under torchrun, on this machine's CPU.

    python benchmarks/pipeline/processes.py [--processes 2]

KGALIGN_TEST_DATA names the folder that holds dbp15k. The time is that of the whole command.
"""

import argparse
import os
import tempfile
from pathlib import Path

from harness import data, header, python, row

import kgalign


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=2)
    several = parser.parse_args().processes
    align = ["-m", "kgalign", "align", str(data("dbp15k/zh_en").resolve()), "--seed-ratio=0.3"]
    align += ["--matcher=csls", "--device=cpu", "--out=run"]
    torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={several}"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    header("Processes", "Hits@1", "Seconds")
    for count, launcher in ((1, []), (several, torchrun)):
        with tempfile.TemporaryDirectory() as folder:
            seconds, _ = python(Path(folder), *launcher, *align)
            metrics = kgalign.Run.open(Path(folder, "run")).metrics
        assert metrics is not None
        row(str(count), f"{metrics['test_pool']['left_to_right']['hits@1']:.3f}", f"{seconds:.0f}")


if __name__ == "__main__":
    main()
