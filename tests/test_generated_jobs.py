"""The generated jobs that the general scorer is trained on."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from kgalign import Task
from kgalign.graph import one_to_one

Generate = Callable[[str, int, int, float], Task]

FAMILIES = (
    "products",
    "software",
    "people",
    "papers",
    "encyclopedia",
    "ontology",
    "records",
    "lists",
    "places",
)


@pytest.fixture
def generate(monkeypatch: pytest.MonkeyPatch) -> Generate:
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts" / "general_scorer")
    jobs = import_module("jobs")
    assert jobs.FAMILIES == FAMILIES
    return jobs.generate


def contents(task: Task) -> list[object]:
    graphs = [(g.triples.tolist(), g.literals.to_pydict()) for g in (task.left, task.right)]
    return [*graphs, task.test_links.tolist()]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_seed_fixes_the_job(generate: Generate, family: str) -> None:
    first, again, other = (contents(generate(family, seed, 50, 0.5)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("entities", "overlap"), [(20, 0), (20, 1), (200, 0.05), (201, 0.6)])
def test_sizes_and_links_are_as_asked(
    generate: Generate, family: str, entities: int, overlap: float
) -> None:
    for seed in range(3):
        task = generate(family, seed, entities, overlap)
        small, large = sorted(task.sizes)
        assert entities - 1 <= small <= entities and large <= 5 * entities
        # Records share their classes, and some of their firms have changed heads.
        slack = 2 + 0.25 * entities * overlap if family == "records" else 0.5
        assert abs(len(task.test_links) - entities * overlap) <= slack
        assert np.all(one_to_one(task.test_links)) and not len(task.seed_links)


@pytest.mark.parametrize(
    "arguments", [("poems", 0, 50, 1), ("people", 0, 5, 1), ("people", 0, 50, 2)]
)
def test_a_job_that_cannot_be_made_is_refused(
    generate: Generate, arguments: tuple[str, int, int, float]
) -> None:
    with pytest.raises(ValueError, match=r"no family|A job needs"):
        generate(*arguments)
