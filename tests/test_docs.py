"""The manual's examples run as they are written, its settings are current, and its links work."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import rdflib
from command_line import read_rows, succeed, write_rows

from kgalign import models
from kgalign.config import make_config

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def text(page):
    return (DOCS / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.M | re.S)


def run_examples(page):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    return names


@pytest.fixture
def example(tmp_path, monkeypatch):
    for path in (*DOCS.glob("example/*.ttl"), *DOCS.glob("example/*.?sv")):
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


def test_the_schema_example_is_what_inspect_writes(example):
    for line in blocks("tables.md", "sh")[0].splitlines()[1:]:
        succeed(*shlex.split(line)[1:])
    written = tomllib.loads(Path("moons.toml").read_text())
    assert written == tomllib.loads(blocks("tables.md", "toml")[0])
    assert len(read_rows("run/alignment.tsv")) == 6


def test_the_examples_of_duplicates_run(example):
    for line in blocks("duplicates.md", "sh")[0].splitlines():
        succeed(*shlex.split(line)[1:])
    first = [row for row in read_rows("clusters/clusters.tsv") if row["cluster"] == "1"]
    assert len({row["source"] for row in first}) == len(first) == 3
    assert read_rows("newer/changes.tsv") == []


def test_the_python_examples_run(example):
    names = run_examples("python.md")
    assert len(rdflib.Graph().parse("links.nt")) >= 20
    assert names["run"].metrics["test_pool"]["left_to_right"]["hits@1"] > 0.3


def test_the_example_settings_are_valid(tmp_path):
    (settings,) = blocks("cli.md", "toml")
    (tmp_path / "settings.toml").write_text(settings)
    assert make_config(tmp_path / "settings.toml").section("csls").k == 5


def test_the_readme_example(example):
    assert len(run_examples(PAGES[0])["run"].links) >= 20


def test_the_ops_example():
    names = run_examples("ops.md")
    assert names["index"].shape == (50, 10) and names["entities"].grad.abs().sum() > 0


def test_the_ibmea_example():
    names = run_examples("ibmea.md")
    assert names["left"].shape == names["right"].shape == (200, 642)


@pytest.mark.parametrize("name", models.MODELS)
def test_the_table_of_settings_is_complete_and_current(name):
    table = text(f"{name}.md").partition("## Settings")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| (\S+) \| (\S+) \|", table, re.M)
    default, paper = models.MODELS[name].config(), make_config(f"{name}-paper").section(name)
    assert {key: values for key, *values in rows} == {
        key: [str(getattr(config, key)).lower() for config in (default, paper)]
        for key in vars(default)
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
