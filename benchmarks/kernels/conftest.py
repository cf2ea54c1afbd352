"""Options, the list of contenders, and the closing table."""

import functools
import sys
from itertools import product
from pathlib import Path

import pytest
import torch

sys.path.insert(0, str(Path(__file__).parent))

import attention_cases
import ceilings
import contrastive_cases
import gaussian_cases
import relational_cases
import search_cases
import summary
import transe_cases
from cases import MODES, Case, Contenders

MODULES = [
    gaussian_cases,
    transe_cases,
    search_cases,
    attention_cases,
    relational_cases,
    contrastive_cases,
]
MOST_CONTENDERS = 5


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--device", default="cpu", choices=["cpu", "cuda"])
    parser.addoption("--grid", action="store_true", help="odd sizes, in place of the usual ones")
    parser.addoption("--without", default="", help="leave out contenders, such as compile,FAISS")
    parser.addoption("--seconds", type=float, default=0.2, help="spent on each turn")
    parser.addoption("--turns", type=int, help="of each contender: 3, or 1 on a GPU")
    parser.addoption("--out", type=Path, help="a folder for the table, its data and a chart")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    option = metafunc.config.getoption
    cases = [case for m in MODULES for case in (m.GRID if option("grid") else m.HEADLINE)]
    modes = MODES[option("device")]
    # Contenders take turns, so that a slow spell of the machine does not fall on one alone.
    turns = option("turns") or (3 if option("device") == "cpu" else 1)
    entries = list(product(cases, range(turns), range(MOST_CONTENDERS), modes))
    # Once glibc has kept memory, it goes on reusing some, so all fresh timings come first.
    entries.sort(key=lambda entry: entry[-1] == "reused")
    names = [f"{case} #{i} {mode}, turn {turn}" for case, turn, i, mode in entries]
    metafunc.parametrize("contender", entries, ids=names, indirect=True)


@functools.lru_cache(maxsize=1)
def contenders_of(case: Case, device: str) -> Contenders:
    torch.manual_seed(0)
    torch.compiler.reset()
    if device == "cuda":  # the default stream can't be captured
        torch.cuda.synchronize()
        torch.cuda.set_stream(torch.cuda.Stream())
    return case.build(device)


@pytest.fixture
def contender(request: pytest.FixtureRequest) -> dict:
    (case, _, index, mode), option = request.param, request.config.getoption
    contenders = list(contenders_of(case, option("device")).items())
    if index >= len(contenders):
        pytest.skip("no more contenders")
    name, work = contenders[index]
    if any(word and word in name for word in option("without").split(",")):
        pytest.skip("left out")
    sizes = {"bytes": case.bytes, "flops": case.flops}
    return {"case": str(case), "name": name, "work": work, "mode": mode, **sizes}


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    best: dict[tuple[str, ...], dict] = {}
    for turn in config._benchmarksession.benchmarks:
        if turn.stats:
            timing = {**turn.extra_info, "seconds": turn.stats.median / turn.extra_info["calls"]}
            key = timing["case"], timing["name"], timing["mode"]
            best[key] = min(best.get(key, timing), timing, key=lambda each: each["seconds"])
    timings = list(best.values())
    if not timings:
        return
    device, out = config.getoption("device"), config.getoption("out")
    results = {"machine": summary.machine(device), "ceilings": ceilings.measure(device)}
    results["timings"] = timings
    terminalreporter.write_line(f"\n{summary.table(results)}")
    if out:
        name = f"{device}-grid" if config.getoption("grid") else device
        summary.write(results, out / f"{name}.json")
