"""The papers' datasets, and generated image vectors for them."""

import shutil
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kgalign
from kgalign.graph import Images, Task, distinct_links

# Each dataset's graphs (or its one folder) and links, under the data folder.
DATASETS = {
    **{
        f"FB15K-{name}": ("mmkg/FB15K", f"mmkg/{name}", f"mmkg/{name}/{name}_SameAsLink.txt")
        for name in ("DB15K", "YAGO15K")
    },
    **{f"DBP15K {pair}": (f"dbp15k/{pair}",) for pair in ("zh_en", "ja_en", "fr_en")},
    **{
        f"WK3l-{size} {pair}": (f"wk3l-{size}/{pair}",)
        for size in ("15k", "60k", "120k")
        for pair in ("en_fr", "en_de")
    },
}

# The signal in a generated vector beside noise of strength 1, and the share of entities with one.
IMAGES = {"informative": (1.0, 1.0), "informative, half missing": (1.0, 0.5), "noise": (0.0, 1.0)}
_IMAGE_WIDTH = 2048


def is_at_hand(name: str, folder: Path) -> bool:
    return all((folder / path).exists() for path in DATASETS[name])


@lru_cache(maxsize=3)
def load(name: str, folder: Path) -> Task:
    """The dataset, with any image vectors that its folder has.

    A copy of DBP15K may keep its attributes apart, in attributes/PAIR.
    """
    paths = [folder / path for path in DATASETS[name]]
    apart = [*paths[0].parent.glob(f"attributes/{paths[0].name}/*")]
    if not apart:
        return kgalign.load(*paths[:2], links=paths[2] if paths[2:] else None)
    with TemporaryDirectory() as joined:
        for path in (*paths[0].iterdir(), *apart):
            shutil.copyfile(path, Path(joined, path.name))
        return kgalign.load(joined)


def with_generated_images(task: Task, kind: str, seed: int) -> Task:
    """Give entities random vectors, of which linked entities share a part."""
    signal, coverage = IMAGES[kind]
    rng = np.random.default_rng(seed)
    graphs = task.left, task.right
    looks = [rng.standard_normal((g.num_entities, _IMAGE_WIDTH), np.float32) for g in graphs]
    left, right = distinct_links(task.seed_links, task.validation_links, task.test_links).T
    looks[1][right] = looks[0][left]
    pictured = []
    for graph, look in zip(graphs, looks, strict=True):
        rows = np.flatnonzero(rng.random(len(look)) < coverage)
        vectors = signal * look[rows] + rng.standard_normal((len(rows), _IMAGE_WIDTH), np.float32)
        pictured.append(replace(graph, images=Images(rows, vectors)))
    return replace(task, left=pictured[0], right=pictured[1])
