"""Measure the accuracy, calibration, time and memory of whole alignments.

    python benchmarks/pipeline/accuracy.py [--only REGEX] [--model M] [--matcher M] [--device cpu]

KGALIGN_TEST_DATA names the folder of benchmarks. Each case runs in a fresh process, and its time
and peak memory cover that whole process: imports, loading, aligning, scoring and saving.
It exits 1 if a case falls more than half a point under its figures in pinned.toml.
"""

import argparse
import re
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from harness import MMKG, MMKG_LINKS, calibration_error, data, fresh, header, peak_gigabytes, row
from numpy.typing import NDArray

import kgalign
from kgalign.evaluation import judge
from kgalign.graph import (
    SIDES,
    GraphBuilder,
    Indices,
    KnowledgeGraph,
    Side,
    Task,
    distinct_links,
    positions,
)

ZH_EN = ("dbp15k/zh_en",)
FB_LINKS = {"links": MMKG_LINKS}
GOLD = {"links": "oaei/person_turtle/person-gold.ttl"}
TRANSLATED = {"names": "dbp15k/translated_ent_name/dbp_zh_en.json"}
LABSE = {"evidence.text_model": "sentence-transformers/LaBSE"}
PINNED = tomllib.loads(Path(__file__).with_name("pinned.toml").read_text())
PINNED_COLUMNS = ("Hits@1", "MRR", "Hits@1, all", "F1")
TOLERANCE = 0.005  # about what another processor or seed moves a figure by
COLUMNS = (
    "Hits@1",
    "MRR",
    "Hits@1, all",
    "Links",
    "Precision",
    "Recall",
    "F1",
    "Estimated P, R",
    "ECE",
    "P, R at 0.9",
    "Seconds",
    "GB",
)


def rebuilt(
    graph: KnowledgeGraph, side: Side, kept: NDArray[np.bool_], rng: np.random.Generator | None
) -> tuple[KnowledgeGraph, Indices]:
    """The graph of the kept entities, and each old entity's new index or -1.

    With `rng`, every identifier is replaced and the rows are shuffled.
    """
    words = [graph.entities, graph.relations, graph.attributes]
    triples = graph.triples[kept[graph.triples[:, ::2]].all(axis=1)]
    literals = graph.literals.filter(kept[graph.literals["entity"].to_numpy()])
    if rng is not None:
        words = [
            pa.array([f"x{n}" for n in rng.permutation(len(old))], pa.string()) for old in words
        ]
        triples, literals = rng.permutation(triples), literals.take(rng.permutation(len(literals)))
    entities, relations, attributes = words
    builder = GraphBuilder(side)
    builder.add_edges(
        *(
            names.take(c)
            for names, c in zip((entities, relations, entities), triples.T, strict=True)
        )
    )
    builder.add_literals(
        entities.take(literals["entity"]), attributes.take(literals["attribute"]), literals["value"]
    )
    new, _ = builder.build()
    return new, positions(entities, new.entities)


def edited(task: Task, deleted: float, rename: bool) -> Task:
    """The same split, less a share of the right graph's entities, perhaps under new names."""
    rng = np.random.default_rng(1)
    (left, left_index), (right, right_index) = (
        rebuilt(graph, side, rng.random(graph.num_entities) >= share, rng if rename else None)
        for graph, side, share in zip((task.left, task.right), SIDES, (0, deleted), strict=True)
    )

    def moved(links: Indices) -> Indices:
        links = np.column_stack([left_index[links[:, 0]], right_index[links[:, 1]]])
        return distinct_links(links[(links >= 0).all(axis=1)])

    return Task(left, right, moved(task.seed_links), test_links=moved(task.test_links))


def unrelated(task: Task) -> Task:
    """The left graph against a generated one, with as many links as before, drawn at random."""
    right = kgalign.synthetic_pair(task.right.num_entities).right
    return replace(task, right=right)


def popular(task: Task) -> Task:
    """As many seeds as before, but each drawn with a chance that grows as its degree squared."""
    links = distinct_links(task.seed_links, task.test_links)
    chance = (1.0 + np.bincount(task.left.triples[:, ::2].ravel())[links[:, 0]]) ** 2
    rng = np.random.default_rng(1)
    seeds = distinct_links(rng.choice(links, len(task.seed_links), False, chance / chance.sum()))
    return replace(task, seed_links=seeds, test_links=distinct_links(links, without=seeds))


@dataclass(frozen=True)
class Case:
    graphs: tuple[str, ...]
    seed_ratio: float
    names: bool = False
    files: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    change: Callable[[Task], Task] = lambda task: task


CASES = {
    "FB15K-DB15K, 20%": Case(MMKG, 0.2, files=FB_LINKS),
    "FB15K-DB15K, 20%, renamed and shuffled": Case(
        MMKG, 0.2, files=FB_LINKS, change=lambda task: edited(task, 0, rename=True)
    ),
    "FB15K-DB15K, 20%, 30% of DB15K deleted": Case(
        MMKG, 0.2, files=FB_LINKS, change=lambda task: edited(task, 0.3, rename=False)
    ),
    "FB15K-DB15K, no seeds": Case(MMKG, 0, files=FB_LINKS),
    "FB15K-YAGO15K, 20%": Case(
        (MMKG[0], "mmkg/YAGO15K"), 0.2, files={"links": "mmkg/YAGO15K/YAGO15K_SameAsLink.txt"}
    ),
    "FB15K and an unrelated graph, 20%": Case(MMKG, 0.2, True, FB_LINKS, change=unrelated),
    "FB15K and an unrelated graph, no seeds": Case(MMKG, 0, True, FB_LINKS, change=unrelated),
    "zh_en": Case(ZH_EN, 0.3),
    "zh_en, 10%, mostly hubs": Case(ZH_EN, 0.1, change=popular),
    "zh_en, own names": Case(ZH_EN, 0.3, names=True),
    "zh_en, own names with LaBSE": Case(ZH_EN, 0.3, names=True, settings=LABSE),
    "zh_en, translated names": Case(ZH_EN, 0.3, names=True, files=TRANSLATED),
    "fr_en, own names, no seeds": Case(("dbp15k/fr_en",), 0, names=True),
    "MovieGraph, no seeds": Case(("openea/MovieGraph_tmdb-tvdb",), 0, names=True),
    "OAEI persons, no seeds": Case(
        ("oaei/person_turtle/person1.ttl", "oaei/person_turtle/person2.ttl"), 0, True, GOLD
    ),
    "SRPRS en_fr": Case(("srprs/en_fr_15k_V1",), 0.3),
    "OpenEA D_Y_15K_V1": Case(("openea/D_Y_15K_V1",), 0.3),
    "WK3l-15k en_fr": Case(("wk3l-15k/en_fr",), 0.3),
    "DWY100K dbp_wd, 40% of the triples": Case(("dwy100k-40pct/dbp_wd",), 0.3),
}


def calibration(run: kgalign.Run, reference: Indices) -> tuple[str, str]:
    """The expected calibration error in ten equal bins, and precision and recall at 0.9.

    The error is over every proposed link that the reference can judge, whatever its confidence.
    """
    links = run.result.proposals
    if links.confidence is None:
        return "", ""
    judged, correct = judge(links.pairs, reference)
    confidence = links.confidence[judged]
    sure = correct[confidence >= 0.9]
    return (
        f"{calibration_error(confidence, correct):.3f}",
        f"{sure.sum() / max(len(sure), 1):.3f}, {sure.sum() / len(reference):.3f}",
    )


def measure(name: str, options: dict[str, Any]) -> tuple[list[str], float]:
    case = CASES[name]
    files: dict[str, Any] = {role: data(path) for role, path in case.files.items()}
    graphs = [data(path) for path in case.graphs]
    with kgalign.quiet(), tempfile.TemporaryDirectory() as folder:
        task = kgalign.load(*graphs, seed_ratio=case.seed_ratio, seed=options["seed"], **files)
        task = case.change(task)
        without = [] if case.names else ["names"]
        run = kgalign.align(task, without=without, settings=case.settings, **options)
        run.save(Path(folder, "run"))
    assert run.metrics is not None
    pool, everyone = (run.metrics[key]["left_to_right"] for key in ("test_pool", "all_entities"))
    links, estimate = run.metrics["links"], run.record["estimate"]
    cells = [
        *(f"{value:.3f}" for value in (pool["hits@1"], pool["mrr"], everyone["hits@1"])),
        f"{len(run.links):,}",
        *(f"{links[key]:.3f}" for key in ("precision", "recall", "f1")),
        f"{estimate['precision']:.3f}, {estimate['recall']:.3f}" if estimate else "",
        *calibration(run, task.test_links),
    ]
    return cells, peak_gigabytes()


def losses(name: str, cells: list[str], pinned: list[float]) -> list[str]:
    """Each of a case's figures that is further under its pinned one than the tolerance."""
    measured = dict(zip(COLUMNS, cells, strict=False))
    return [
        f"{name}: {column} is {measured[column]}, against {floor:.3f}"
        for column, floor in zip(PINNED_COLUMNS, pinned, strict=True)
        if round(floor - float(measured[column]), 3) > TOLERANCE
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--model")
    parser.add_argument("--matcher")
    parser.add_argument("--cardinality")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    only = re.compile(options.pop("only"))
    pinned = {} if options["matcher"] else PINNED.get(options["model"] or "ibmea", {})
    lost = []
    header("Case", *COLUMNS)
    for name in filter(only.search, CASES):
        start = time.perf_counter()
        cells, gigabytes = fresh(measure, name, options)
        row(name, *cells, f"{time.perf_counter() - start:.0f}", f"{gigabytes:.1f}")
        lost += losses(name, cells, pinned[name]) if name in pinned else []
    if lost:
        sys.exit("\n".join(lost))


if __name__ == "__main__":
    main()
