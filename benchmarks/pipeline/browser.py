"""How quick the page is in Chromium.

    python benchmarks/pipeline/browser.py [--review RUN] [--report RUN]

The review is of zh_en, answered at once and then every half second, while the linker refits. A
question's time runs from the key to the first frame after it is drawn, with the answer on the disk
by then. The report is of generated people with over 500,000 links. Its time
runs from the start of loading to the first frame after all of it is drawn. Either run may be
given instead. It needs the `test` extra, and exits 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import people
from harness import data, fresh, header, row

import kgalign

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from browsing import Page, chromium

QUESTION_MS, REPORT_SECONDS = 100, 3
PEOPLE, ALONE, ANSWERS, OPENINGS = 525_000, 20_000, 100, 5

# Calls back with the page's clock, once the element is no longer busy and a frame has been drawn.
WHEN_DRAWN = """
const whenDrawn = (id, done) => {
  const element = document.getElementById(id);
  const check = () => {
    if (element.ariaBusy !== "false") return;
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now())));
  };
  const watcher = new MutationObserver(check);
  watcher.observe(element, { attributeFilter: ["aria-busy"] });
  check();
};
"""
TIME_KEYS = """
window.times = [];
addEventListener("keydown", (key) => whenDrawn("review", (now) => times.push(now - key.timeStamp)));
"""
TIME_SEARCH = """
const [query, done] = arguments, box = document.getElementById("search"), start = performance.now();
box.value = query;
box.dispatchEvent(new Event("input"));
whenDrawn("report", (now) => done(now - start));
"""


def align_zh_en(out: Path) -> None:
    kgalign.align(kgalign.load(data("dbp15k/zh_en"), seed_ratio=0.3), model="none", out=out)


def align_people(out: Path) -> None:
    people.write_job(PEOPLE, out.parent, ALONE)
    kgalign.align(kgalign.load(out.parent / "left.csv", out.parent / "right.csv"), out=out)


def time_questions(page: Page, run: Path, answers: Path, pause: float) -> tuple[list[float], int]:
    """Each question's milliseconds, and how many times the figures moved."""
    command = [sys.executable, "-m", "kgalign", "review", run, "--serve", "--out", answers]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.browser.get(server.stdout.readline().split()[1])
            page.until(lambda: page.texts("#review[aria-busy=false]"))
            page.run(WHEN_DRAWN + TIME_KEYS)
            figures = set()
            for number in range(ANSWERS):
                page.press("yn"[number % 2])
                page.until(lambda number=number: page.run("return times.length") > number)
                figures.add(tuple(page.texts("#progress p")[1:]))
                time.sleep(pause)
            return page.run("return times"), len(figures) - 1
        finally:
            server.terminate()


def time_report(page: Page, run: Path, path: Path) -> float:
    opened, start = kgalign.Run.open(run), time.perf_counter()
    path.write_text(opened.report(), encoding="utf-8")
    written, seconds = time.perf_counter() - start, []
    for _ in range(OPENINGS):
        page.browser.get("about:blank")
        page.browser.get(path.as_uri())
        drawn = page.browser.execute_async_script(f"{WHEN_DRAWN} whenDrawn('report', arguments[0])")
        seconds.append(drawn / 1000)
    queries = opened.links["left"][:2].to_pylist()
    searches = [page.browser.execute_async_script(WHEN_DRAWN + TIME_SEARCH, q) for q in queries]
    header(
        *("Links", "Entities", "Written, s", "MB", "Opens, median s", "Slowest"),
        *("First search, s", "Next"),
    )
    row(
        f"{len(opened.links):,}",
        f"{sum(opened.result.task.sizes):,}",
        f"{written:.0f}",
        f"{path.stat().st_size / 1e6:.0f}",
        *(f"{each:.1f}" for each in (np.median(seconds), max(seconds))),
        *(f"{each / 1000:.1f}" for each in searches),
    )
    print("\n".join(["", *page.texts("#omissions"), ""]))
    return max(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--review", type=Path)
    parser.add_argument("--report", type=Path)
    given, missed = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not given.review:
            fresh(align_zh_en, folder / "zh_en")
        if not given.report:
            fresh(align_people, folder / "people")
        print(f"Load before the start: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores\n")
        with chromium() as browser:
            page = Page(browser)
            browser.set_window_size(1280, 900)
            if (
                time_report(page, given.report or folder / "people", folder / "r.html")
                > REPORT_SECONDS
            ):
                missed.append("the report opens too slowly")
            header("Pause, s", "Refits seen", "Median, ms", "95th percentile", "Slowest")
            for pause in (0, 0.5):
                run, answers = given.review or folder / "zh_en", folder / f"{pause}.csv"
                times, refits = time_questions(page, run, answers, pause)
                quantiles = np.percentile(times, [50, 95, 100])
                row(str(pause), str(refits), *(f"{each:.0f}" for each in quantiles))
                if quantiles[1] > QUESTION_MS:
                    missed.append(f"questions come too slowly after a pause of {pause} s")
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
