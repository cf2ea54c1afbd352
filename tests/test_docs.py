"""The commands in the guide, and the examples on the Python page, run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import rdflib
from command_line import read_rows, succeed, write_rows

from kgalign.config import make_config

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


@pytest.fixture
def example(tmp_path, monkeypatch):
    for path in (*DOCS.glob("example/*.ttl"), DOCS / "example/known.tsv"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)


def fill_in_review():
    """Reject the least certain link and accept the next, as the guide's reader might."""
    rows = read_rows("review.csv", ",")
    rows[0]["decision"], rows[1]["decision"] = "no", "yes"
    write_rows("review.csv", [rows[0].keys(), *(row.values() for row in rows)], ",")
    return [(row["left"], row["right"]) for row in rows[:2]]


def test_the_guide_goes_from_turtle_to_same_as_links(example):
    lines = "".join(blocks("guide.md", "sh")).splitlines()
    assert lines[0] == "cd docs/example"
    for line in lines[1:]:
        program, *arguments = shlex.split(line, comments=True)
        assert program == "kgalign"
        succeed(*arguments)
        if arguments[0] == "review":
            rejected, accepted = fill_in_review()

    graph = rdflib.Graph().parse("links.nt")
    links = {(str(left), str(right)) for left, right in graph.subject_objects(rdflib.OWL.sameAs)}
    assert ("http://example.org/atlas/Ganymede", "http://example.org/katalog/K584") in links
    assert accepted in links and rejected not in links
    assert len(links) >= 25


def test_the_python_examples_run(example):
    names = {}
    for block in blocks("python.md", "python"):
        exec(block, names)
    assert len(rdflib.Graph().parse("links.nt")) >= 20
    assert names["run"].metrics["test_pool"]["left_to_right"]["hits@1"] > 0.3


def test_the_example_settings_are_valid(tmp_path):
    (settings,) = blocks("cli.md", "toml")
    (tmp_path / "settings.toml").write_text(settings)
    assert make_config(tmp_path / "settings.toml").section("csls").k == 5
