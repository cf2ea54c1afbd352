"""The README's and the ops page's examples run, and the manual's links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


def run_example(page):
    names = {}
    exec(re.search(r"```python\n(.*?)```", text(page), re.S)[1], names)
    return names


def test_the_readme_example(monkeypatch):
    monkeypatch.chdir(ROOT / "docs/example")
    assert len(run_example(ROOT / "README.md")["run"].links) >= 20


def test_the_ops_example():
    names = run_example(ROOT / "docs/ops.md")
    assert names["index"].shape == (50, 10) and names["entities"].grad.abs().sum() > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
