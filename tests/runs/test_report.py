"""The report, in Chromium."""

import os
import shutil

import pytest
from command_line import HOSTILE

import kgalign

FLAGS = [
    "--headless",
    "--window-size=1280,2400",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and chromedriver):
        pytest.skip("needs chromium and chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield driver


class Page:
    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def click_all(self, selector):
        script = "document.querySelectorAll(arguments[0]).forEach(e => e.click())"
        self.browser.execute_script(script, selector)


@pytest.fixture
def open_report(browser, tmp_path):
    def open_report(run):
        (tmp_path / "report.html").write_text(run.report(), encoding="utf-8")
        browser.get((tmp_path / "report.html").as_uri())
        return Page(browser)

    yield open_report
    # A script error, or anything that the page's policy had to block, would be logged.
    assert browser.get_log("browser") == []


def test_the_charts_and_tables_are_drawn(open_report, run):
    page = open_report(run)
    assert page.texts("#tiles b")[0] == str(len(run.links))
    assert f"{run.metrics['links']['precision']:.1%}" in page.texts("#tiles b")
    assert "loss" in page.texts("#training h3")
    assert len(page.texts("#curve polyline")) == 2
    bins = [int(tooltip.split()[0]) for tooltip in page.texts("#histogram title")]
    assert sum(bins) == len(run.result.proposals.pairs)
    assert page.texts("#matched-pages span")[0].endswith(f"of {len(run.correspondences)}")

    page.find("#link-pages button:last-child").click()
    assert page.texts("#link-pages span") == [f"16–30 of {len(run.links)}"]
    page.find("#histogram .target:last-child").click()
    assert page.texts("#link-pages span") == [f"1–15 of {bins[-1]}"]


def test_a_link_can_be_found_and_opened(open_report, run):
    page, link = open_report(run), run.links.to_pylist()[20]
    page.find("#search").send_keys(f"{link['left'][7:].upper()} {link['right'][7:]}")
    (row,) = page.texts("#links .link")
    assert link["left"] in row and link["right"] in row

    page.find("#links .link").click()
    best = run.explain(link["left"])[0].candidates[0]
    (evidence,) = page.texts(".evidence")
    assert max(best.contributions, key=best.contributions.get) in evidence
    for edge in best.shared_neighbours[0]:
        assert (edge.neighbour.name or edge.neighbour.identifier) in evidence


def test_awkward_text_stays_text(open_report, hostile_run):
    page = open_report(hostile_run)
    page.click_all("#links .link")
    assert set(page.texts("#links .identifier")) == set(HOSTILE[:-3])
    assert {HOSTILE[0], f"1 {HOSTILE[1]}"} <= set(page.texts(".evidence bdi"))
    assert page.browser.title == "kgalign report"
    assert len(page.texts("script, img")) == 3


def test_a_run_without_confidence_or_test_links_has_a_report(open_report, task):
    page = open_report(kgalign.align(task.blind(), matcher="csls", settings={"ibmea.epochs": 1}))
    assert page.texts("#histogram-title") == ["Scores"]
    assert page.texts("#curve svg") == []
    assert page.texts("#facts dt")[-1] == "Version"
