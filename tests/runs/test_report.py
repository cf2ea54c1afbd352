"""The report, in Chromium."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from command_line import FEW_ROUNDS, HOSTILE, edges, facts, named, succeed, write_rows

import kgalign
from kgalign.runs import report

STORED = Path(__file__).parent / "stored"
CITIES = ["Zürich", "Zürichsee", "Alt-Zürich", "Łódź", "São Paulo", "Kraków", "Malmö", "Genève"]


@pytest.fixture
def open_report(page, tmp_path):
    def open_report(run, folder="RUN", address=""):
        path = tmp_path / f"report-{len([*tmp_path.iterdir()])}.html"
        path.write_text(run.report(folder), encoding="utf-8")
        page.browser.get(path.as_uri() + address)
        page.until(lambda: page.texts("#report[aria-busy=false]"))
        return page

    return open_report


@pytest.fixture(scope="module")
def doubtful(run):
    """The run with confidences from 1 to 0, and no scores on test links."""
    links = run.result.proposals
    links = replace(links, confidence=np.linspace(1, 0, len(links.pairs), dtype=np.float32))
    return kgalign.Run(replace(run.result, proposals=links, metrics=None))


@pytest.fixture(scope="module")
def cities(tmp_path_factory):
    """Of two files. Zürich is a seed, and only the left has the last city."""
    folder = tmp_path_factory.mktemp("cities")
    for name, listed in (("atlas", CITIES), ("gazetteer", CITIES[:-1])):
        rows = [(f"{name[0]}{n}", city, f"code-{n * 7919}") for n, city in enumerate(listed)]
        write_rows(folder / f"{name}.csv", [("id", "name", "code"), *rows], ",")
    task = kgalign.load(folder / "atlas.csv", folder / "gazetteer.csv", links=[("a0", "g0")])
    return kgalign.align(task, model="none", settings=FEW_ROUNDS)


def listed(page, table="link"):
    return int(page.text(f"#{table}-pages span").rpartition(" of ")[2].replace(",", ""))


def test_the_charts_and_tables_are_drawn(open_report, run):
    page = open_report(run)
    assert page.texts("#tiles b")[0] == str(len(run.links))
    assert f"{run.metrics['links']['precision']:.1%}" in page.texts("#tiles b")
    assert "loss" in page.texts("#training h3")
    assert len(page.texts("#curve polyline")) == 2
    assert listed(page, "matched") == len(run.correspondences)
    assert page.texts("#omissions") == []

    page.find("#link-pages button:last-child").click()
    assert page.texts("#link-pages span") == [f"16–30 of {len(run.links)}"]


def test_the_threshold_says_what_an_export_would_hold(
    open_report, run, task, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    run.save("my run")
    page = open_report(run, "my run")
    page.find("#threshold").send_keys("\ue010", "\ue012")  # End, and one step to the left
    cut = run.with_min_confidence(0.99)
    estimate, test = cut.record["estimate"], cut.evaluate(task.test_links)["links"]
    rates = [f"{each[rate]:.1%}" for each in (estimate, test) for rate in ("precision", "recall")]
    assert len(cut.links) < len(run.links)
    assert page.texts("#cut b") == [str(len(cut.links)), *rates]
    assert listed(page) == len(cut.links)

    program, *arguments = shlex.split(page.text("#export code"))
    assert program == "kgalign"
    succeed(*arguments)
    assert len(Path("links.nt").read_text().splitlines()) == len(cut.links)

    page.find("#threshold-reset").click()
    assert (page.value("#threshold"), listed(page)) == ("0.5", len(run.links))


def test_a_point_shows_the_values_of_its_own_curve(open_report, run):
    curves = {
        "test": [{"threshold": 0.9, "precision": 0.95, "recall": r} for r in (0.3, 0.6)],
        "estimated": [{"threshold": 0.8, "precision": 0.951, "recall": r} for r in (0.305, 0.605)],
    }
    page = open_report(kgalign.Run(replace(run.result, curves=curves)))
    tooltips = []
    for line in ("first", "second"):
        for point in page.find(f"#curve polyline.{line}").get_dom_attribute("points").split():
            page.point("#curve", *map(float, point.split(",")))
            tooltips.append(page.text("#curve .tooltip"))
    assert tooltips == [
        "On test links, from 0.900 up: precision 95.0%, recall 30.0%",
        "On test links, from 0.900 up: precision 95.0%, recall 60.0%",
        "Estimated, from 0.800 up: precision 95.1%, recall 30.5%",
        "Estimated, from 0.800 up: precision 95.1%, recall 60.5%",
    ]


def test_the_keyboard_alone_reads_the_charts_and_opens_a_link(open_report, doubtful):
    page, confidence = open_report(doubtful), doubtful.result.proposals.confidence
    page.tab_to("#threshold")
    page.press("RIGHT")
    assert listed(page) == (confidence >= 0.51).sum()

    page.tab_to("#histogram")
    bins = []
    for _ in range(20):
        bins.append(int(page.text("#histogram .tooltip").split()[0]))
        page.press("RIGHT")
    assert bins == np.histogram(confidence, 20, (0, 1))[0].tolist()

    page.tab_to("#curve")
    page.press("END")
    last = doubtful.result.curves["test"][-1]
    assert page.text("#curve .tooltip").endswith(f"recall {last['recall']:.1%}")
    page.press("DOWN")
    assert page.text("#curve .tooltip").startswith("Estimated")

    page.tab_to("#links .link")
    page.press("ENTER")
    page.tab_to("#links summary")
    page.press("ENTER")
    assert page.until(lambda: page.texts("#links details .facts"))


def test_clearing_a_bar_brings_back_the_list_that_was_there(open_report, doubtful):
    page, confidence = open_report(doubtful), doubtful.result.proposals.confidence
    page.find("#histogram").send_keys("\ue011", "\ue007")  # Home, Enter
    assert (page.value("#scope"), listed(page)) == ("all", (confidence < 0.05).sum())
    page.find("#band").click()
    assert (page.value("#scope"), listed(page)) == ("kept", len(doubtful.links))


def test_after_back_the_controls_and_the_table_agree(open_report, doubtful, tmp_path):
    page = open_report(doubtful)

    def seen():
        controls = [page.value(f"#{name}") for name in ("search", "scope", "order", "threshold")]
        return (
            controls,
            page.texts("#links .link, #link-pages span"),
            page.texts("#entities .entity"),
        )

    steps = [seen()]
    for act in (
        lambda: page.choose("#scope", "unsure"),
        lambda: page.choose("#order", "worst"),
        lambda: page.find("#threshold").send_keys("\ue00e" * 2),  # Page Up
        lambda: page.type("#search", "left 1"),
    ):
        act()
        assert seen()[1] != steps[-1][1]
        steps.append(seen())
    (tmp_path / "elsewhere.html").write_text("<p>Another page")
    page.browser.get((tmp_path / "elsewhere.html").as_uri())
    for step in reversed(steps):
        page.browser.back()
        page.until(lambda: page.texts("#report[aria-busy=false]"))
        assert seen() == step


def test_an_edited_address_falls_back_on_the_defaults(open_report, run):
    page = open_report(run, address="#scope=x&threshold=7&band=99&status=x&source=9&format=x")
    assert (page.value("#scope"), listed(page)) == ("kept", len(run.links))
    assert listed(page, "entity") == sum(run.result.task.sizes)
    assert page.text("#export code").endswith("0.5 --format sameas --out links.nt")


def test_on_a_phone_nothing_overlaps_and_a_finger_reads_the_charts(open_report, phone, run):
    page = open_report(run)
    page.click_all("#links .link, #entities .entity")
    page.until(lambda: page.texts("#entities .facts"))
    assert page.run("return document.documentElement.scrollWidth") == 390
    assert page.overflowing() == []
    heights = (
        "return [...document.querySelectorAll('svg text')].map(e => e.getBoundingClientRect())"
    )
    assert min(box["height"] for box in page.run(heights)) >= 12

    best = (run.result.proposals.confidence >= 0.95).sum()
    corner = page.find("#histogram").size["width"] - 20, 100
    page.point("#histogram", *corner, tap=True)
    assert page.until(lambda: page.text("#histogram .tooltip")).startswith(f"{best} links with")
    assert not page.find("#band").is_displayed()
    page.point("#histogram", *corner, tap=True)
    page.until(page.find("#band").is_displayed)
    assert listed(page) == best


def test_a_link_can_be_found_and_opened(open_report, run):
    page, link = open_report(run), run.links.to_pylist()[20]
    page.paste("#search", f"{link['left'][7:].upper()} {link['right'][7:]}")
    (row,) = page.texts("#links .link")
    assert link["left"] in row and link["right"] in row

    page.find("#links .link").click()
    best, *others = run.explain(link["left"], count=4)[0].candidates
    (evidence,) = page.until(lambda: page.texts(".evidence:has(.facts)"))
    assert max(best.contributions, key=best.contributions.get) in evidence
    assert f"prior{best.contributions['prior']:+.1f}what a pair with no evidence" in evidence
    for edge in best.shared_neighbours[0]:
        assert (edge.neighbour.name or edge.neighbour.identifier) in evidence
    runners_up = page.texts("#links .candidates:nth-child(2) summary")
    assert len(runners_up) == 3
    for line, other in zip(runners_up, others, strict=True):
        assert other.partner.identifier in line and f"score {other.score:.1f}" in line
        assert ("linked to" in line) == (other.taken_by is not None)


def test_every_entity_has_its_status(open_report, doubtful, task):
    page, result = open_report(doubtful), doubtful.result
    kept, proposed = len(result.found()), len(result.proposals.pairs)
    counts = {"seed": len(task.seed_links), "linked": kept, "unsure": proposed - kept}
    counts["unlinked"] = task.sizes[0] - sum(counts.values())
    alone = np.setdiff1d(task.unlinked[0], result.proposals.pairs[:, 0])
    examples = [task.seed_links[0, 0], *result.proposals.pairs[[0, -1], 0], alone[0]]
    page.choose("#source", "0")
    for status, count in counts.items():
        page.choose("#status", status)
        assert (listed(page, "entity"), {*page.texts("#entities .badge")}) == (count, {status})
    page.choose("#status", "any")
    for status, entity in zip(counts, task.left.entities.take(examples).to_pylist(), strict=True):
        page.paste("#search", entity)
        assert page.texts("#entities .badge")[0] == status
        assert entity in page.texts("#entities td")[0]


def test_a_search_ignores_accents_and_puts_exact_matches_first(open_report, cities):
    page = open_report(cities)
    page.choose("#source", "0")
    for query, names in {
        "zurich": CITIES[:3],
        "LODZ": ["Łódź"],
        "paulo são": ["São Paulo"],
    }.items():
        page.type("#search", query)
        assert page.texts("#entities td:first-child > bdi") == names
    page.type("#search", "geneve")
    assert (page.texts("#entities .badge"), page.texts("#links .link")) == (["unlinked"], [])


def test_accepted_links_are_counted_once_and_an_update_keeps_its_sources_names(open_report, cities):
    review = pa.table({"left": ["a1", "a2"], "right": ["g1", "g3"], "decision": ["yes", "no"]})
    newer = cities.update(review=review)
    page = open_report(newer)
    tiles = {label: value for label, value, _ in page.figures("#tiles")}
    assert (tiles["Seed links"], tiles["Accepted in review"]) == ("1", "1")
    assert tiles["New links"] == str(len(newer.links) - 1)
    assert page.texts("#links th")[:2] == ["Left: atlas.csv", "Right: gazetteer.csv"]


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        (("/data/2020/shops.csv", "/data/2026/shops.csv"), ("2020/shops.csv", "2026/shops.csv")),
        (("dbp15k/zh_en", "dbp15k/zh_en"), ("zh.example.org", "example.org")),
        ((None, None), ("zh.example.org", "example.org")),
        ((None, "in/shops.csv"), ("", "shops.csv")),
    ],
)
def test_the_two_sides_have_short_labels_that_differ(paths, labels):
    examples = "http://zh.example.org/1", "http://example.org/1"
    assert tuple(report.summary._told_apart(paths, examples)) == labels


def test_the_links_that_no_test_link_judges_are_counted(open_report, run, task):
    metrics = run.evaluate(task.test_links[:30])
    page = open_report(kgalign.Run(replace(run.result, metrics=metrics)))
    assert f"; {metrics['links']['unjudged']} links could not be judged" in page.text("#tiles")


def test_a_correspondence_has_a_true_example_and_can_be_found(open_report, run, task):
    rows = report.parts_of(report.Basis(run.result), "RUN")["summary"]["correspondences"]
    for side, graph in enumerate((run.result.task.left, run.result.task.right)):
        identifiers = graph.entities.to_pylist()
        called = {
            i: name or i for i, name in zip(identifiers, graph.names.to_pylist(), strict=True)
        }
        true = {(called[head], label, called[tail]) for head, label, tail in edges(graph)}
        true |= {(called[owner], label, value) for owner, label, value in facts(graph)}
        for row in rows:
            subject, thing = row["example"][side][:: -1 if side and row["inverse"] else 1]
            assert (subject, row[("left", "right")[side]], thing) in true

    page, row = open_report(run), next(row for row in rows if row["kind"] == "relation")
    page.paste("#matched-search", f"{row['left']} {row['right']}")
    cells = page.texts("#matched tr:first-child td")
    assert " → ".join(row["example"][0]) in cells[0]
    assert cells[-1] == f"{row['support']} edges"
    page.paste("#matched-search", " ".join(row["example"][0]))
    assert cells[0] in page.texts("#matched td")


def test_a_large_report_is_packed_and_says_what_it_leaves_out(open_report, run, monkeypatch):
    monkeypatch.setattr(report.page, "_PLAIN_BYTES", 0)
    monkeypatch.setattr(report.catalogue, "MOST_DETAILED", 20)
    monkeypatch.setattr(report.catalogue, "MOST_RUNNERS_UP", 10)
    page, result = open_report(run), run.result
    assert len(page.texts("script[type='application/gzip']")) == 3
    links = len(result.proposals.pairs) + len(result.task.seed_links)
    assert f"the {links - 16} links least in doubt" in page.text("#omissions")
    assert "the weakest 6 runners-up" in page.text("#omissions")
    assert (listed(page), listed(page, "entity")) == (len(run.links), sum(result.task.sizes))

    page.click_all("#links .link:is(:first-child, :last-child)")
    assert page.until(lambda: page.texts("#links .opened:nth-child(2) .facts"))
    left, _ = named(result.task, result.proposals.pairs)[14]
    assert page.text("#links .opened code") == f"kgalign explain RUN {left}"


def test_awkward_text_stays_text(open_report, hostile_run):
    page = open_report(hostile_run, HOSTILE[0])
    assert set(page.texts("#links .identifier")) == set(HOSTILE[:-3])
    page.click_all("#links .link, #entities .entity")
    page.until(lambda: page.texts("#entities .facts"))
    assert {HOSTILE[0], f"1 {HOSTILE[1]}"} <= set(page.texts(".evidence bdi"))
    assert shlex.split(page.text("#export code"))[2] == HOSTILE[0]
    assert page.browser.title == "kgalign report"
    assert len(page.texts("script, img")) == 4


def test_a_run_without_confidence_or_test_links_has_a_report(open_report, task):
    page = open_report(kgalign.align(task.blind(), matcher="csls", settings={"ibmea.epochs": 1}))
    assert page.texts("#histogram-title") == ["Links by score"]
    assert page.texts("#curve svg") == []
    assert not page.find("#threshold").is_displayed()
    assert "confidence" not in page.text("#export code")
    assert page.texts("#facts dt")[-1] == "Version"


def test_a_run_without_links_lists_its_candidates(open_report, run):
    none = run.result.proposals.take(np.arange(0))
    result = replace(run.result, proposals=none, metrics=None, curves={"estimated": []})
    page = open_report(kgalign.Run(result))
    assert (page.texts("#cut b"), page.text("#link-pages span")) == (["0"], "No links")
    page.find("#entities .entity").click()
    assert page.until(lambda: page.texts("#entities details[open] .facts"))


@pytest.mark.parametrize("name", ["1-csls", "1-evidence", "2-resolve"])
def test_a_stored_run_has_a_report(open_report, name):
    run = kgalign.Run.open(STORED / name)
    page = open_report(run)
    assert listed(page) == len(run.links)
    page.paste("#search", run.links["left"][0].as_py())
    page.find("#entities .entity").click()
    assert page.until(lambda: page.texts("#entities details[open] .facts"))
    mates = run.explain(run.links["left"][0].as_py())[0].cluster
    assert len(page.texts("#entities .cluster li")) == len(mates)
