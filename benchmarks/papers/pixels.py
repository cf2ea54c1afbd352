"""IBMEA with real pixels, through a pretrained timm model: python benchmarks/papers/pixels.py

The graphs are generated, small and sparse. Each entity's picture is a patch of one photograph
(Matplotlib's sample), and its partner's is that patch moved, relit and compressed. This checks the
path from files to links. It says nothing of how much real entities' pictures help.
"""

import argparse
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageEnhance

import kgalign
from kgalign.graph import SIDES, Task, distinct_links, synthetic_pair

PATCH, SHIFT = 96, 8


def write_pictures(task: Task, folder: Path) -> None:
    rng = np.random.default_rng(0)
    photograph = Image.open(get_sample_data("grace_hopper.jpg"))
    for side in SIDES:
        (folder / side).mkdir()
    names = task.left.entities, task.right.entities
    for link in distinct_links(task.seed_links, task.test_links):
        corner = rng.integers(np.array(photograph.size) - PATCH - SHIFT)
        for side, identifiers, entity in zip(SIDES, names, link, strict=True):
            x, y = (corner + rng.integers(SHIFT, size=2)).tolist()
            patch = photograph.crop((x, y, x + PATCH, y + PATCH))
            patch = ImageEnhance.Brightness(patch).enhance(rng.uniform(0.8, 1.2))
            name = quote(identifiers[entity].as_py(), safe="")
            patch.save(folder / side / f"{name}.jpg", quality=int(rng.integers(60, 95)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a timm model's name")
    model = parser.parse_args().model
    task = synthetic_pair(300, triples_per_entity=1.5, edge_coverage=0.6, values=False, names=False)
    with tempfile.TemporaryDirectory() as folder:
        write_pictures(task, Path(folder))
        folders = Path(folder, "left"), Path(folder, "right")
        for label in ("Embedding", "Again, from the cache"):
            start = time.perf_counter()
            task = kgalign.add_pictures(task, folders, model=model)
            print(f"{label}: {time.perf_counter() - start:.2f} s")
    for label, without in (("without", ["images"]), ("with", [])):
        run = kgalign.align(task, model="ibmea", matcher="csls", without=without)
        print(f"Hits@1 {label} pictures: {run.metrics['test_pool']['left_to_right']['hits@1']:.3f}")


if __name__ == "__main__":
    main()
