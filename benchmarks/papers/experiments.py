"""Runs the trials behind a paper's tables, and writes the tables and plots."""

import argparse
import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from multiprocessing import get_context
from pathlib import Path
from statistics import mean, stdev
from types import SimpleNamespace
from typing import Any

import paper_data
import torch

import kgalign
from kgalign import models
from kgalign.config import make_config
from kgalign.features.descriptions import named
from kgalign.runtime import progress
from kgalign.runtime.devices import choose_device

Result = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """One model trained once. `settings` apply on top of `config`, a shipped configuration."""

    model: str
    dataset: str
    seed_ratio: float
    config: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    images: str | None = None
    """A kind of generated vectors, to use in place of the dataset's own."""
    timed: bool = False
    """Run with no other trial beside it."""
    seed: int = 0

    def setting(self, **settings: Any) -> "Trial":
        return replace(self, settings={**self.settings, **settings})


@dataclass(frozen=True)
class Table:
    """A row for each trial, averaged over `seeds` runs. A column is a dotted path in a result."""

    title: str
    rows: Mapping[str, Trial]
    columns: Mapping[str, str]
    seeds: int = 1
    plot: Callable[[Any, Mapping[str, list[Result]]], None] | None = None
    """Draws the rows' results on matplotlib axes."""

    def trials(self, row: str) -> list[Trial]:
        return [replace(self.rows[row], seed=seed) for seed in range(self.seeds)]


def run_trial(trial: Trial, folder: Path, device_name: str) -> Result:
    """Train, then score on the test pool. The seed also draws the split."""
    task = paper_data.load(trial.dataset, folder).split(trial.seed_ratio, trial.seed)
    if "names" not in trial.without:
        task = named(task)
    if trial.images:
        task = paper_data.with_generated_images(task, trial.images, trial.seed)
    config = make_config(trial.config, {trial.model: trial.settings}).section(trial.model)
    device = choose_device(device_name)
    options: dict[str, Any] = {"without": trial.without, "device": device, "seed": trial.seed}
    with progress.quiet():
        if trial.timed:  # loads the libraries and the kernels
            warm_up = replace(config, epochs=1)
            models.train(trial.model, task.blind(), task.seed_links, warm_up, **options)
        start = time.perf_counter()
        trained = models.train(trial.model, task.blind(), task.seed_links, config, **options)
        seconds = time.perf_counter() - start
    result = {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU",
        "seconds": seconds,
        "million_parameters": sum(weight.numel() for weight in trained.weights.values()) / 1e6,
        "history": trained.history,
        "last_epoch": trained.history[-1],
    }
    ready = SimpleNamespace(train=lambda *_, **__: trained)
    for matcher in ("csls", "greedy") if trial.model == "otea" else ("csls",):
        with progress.quiet():
            run = kgalign.align(task, model=ready, matcher=matcher, device=device.type)
        result[matcher] = run.metrics["test_pool"]
    return result


def main(description: str | None, tables: Mapping[str, Table]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds mmkg, dbp15k, wk3l-15k, ...")
    parser.add_argument("--out", type=Path, required=True, help="a folder for tables and plots")
    parser.add_argument("--only", nargs="+", choices=tables, default=[*tables])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--jobs", type=int, default=1, help="trials to run at once")
    parser.add_argument("--resume", action="store_true", help="keep the trials already in --out")
    arguments = parser.parse_args()
    chosen = {name: tables[name] for name in arguments.only}

    arguments.out.mkdir(parents=True, exist_ok=True)
    log = arguments.out / "trials.jsonl"
    if log.exists() and not arguments.resume:
        parser.error(f"{log} exists. Add --resume, or choose another --out.")
    results = dict(map(json.loads, log.read_text().splitlines())) if log.exists() else {}
    pending = {
        repr(trial): trial
        for table in chosen.values()
        for row in table.rows
        for trial in table.trials(row)
        if repr(trial) not in results and paper_data.is_at_hand(trial.dataset, arguments.data)
    }
    finished = _run_all([*pending.values()], arguments)
    for trial, result in progress.track(finished, "Trials", len(pending)):
        results[repr(trial)] = result
        with log.open("a") as stream:
            print(json.dumps([repr(trial), result]), file=stream)

    text = "\n".join(_write(name, table, results, arguments.out) for name, table in chosen.items())
    (arguments.out / "tables.md").write_text(text, encoding="utf-8")
    print(text)


def _run_all(trials: list[Trial], arguments: argparse.Namespace) -> Iterable[tuple[Trial, Result]]:
    where = arguments.data, arguments.device
    threads = max(torch.get_num_threads() // arguments.jobs, 1)
    with ProcessPoolExecutor(
        arguments.jobs, get_context("spawn"), torch.set_num_threads, (threads,)
    ) as pool:
        running = {pool.submit(run_trial, t, *where): t for t in trials if not t.timed}
        yield from ((running[future], future.result()) for future in as_completed(running))
    yield from ((trial, run_trial(trial, *where)) for trial in trials if trial.timed)


def _write(name: str, table: Table, results: Mapping[str, Result], out: Path) -> str:
    """Save the table's plot, and return the table as Markdown."""
    found = {
        row: [results[repr(trial)] for trial in table.trials(row)]
        for row in table.rows
        if all(repr(trial) in results for trial in table.trials(row))
    }
    lines = [f"## {table.title}", "", _line(["", *table.columns])]
    lines.append(_line(["---"] * (1 + len(table.columns))))
    for row, runs in found.items():
        lines.append(_line([row, *(_cell(runs, path) for path in table.columns.values())]))
    if found:
        devices = sorted({run["device"] for runs in found.values() for run in runs})
        lines += ["", f"Seeds a row: {table.seeds}. Run on {' and '.join(devices)}."]
    if absent := sorted({trial.dataset for row, trial in table.rows.items() if row not in found}):
        lines += ["", f"Not run, since the data is not at hand: {', '.join(absent)}."]
    if table.plot and found:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6, 4), layout="constrained")
        axes = figure.subplots()
        table.plot(axes, found)
        axes.set_title(table.title)
        axes.legend()
        figure.savefig(out / f"{name}.png", dpi=120)
        lines += ["", f"![{table.title}]({name}.png)"]
    return "\n".join(lines) + "\n"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(runs: list[Result], path: str) -> str:
    values = [value(run, path) for run in runs]
    digits = 1 if path in ("seconds", "million_parameters") else 3
    spread = f" ± {stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{mean(values):.{digits}f}{spread}"


def value(result: Any, path: str) -> Any:
    for key in path.split("."):
        result = result[key]
    return result


def sweep_plot(
    x_label: str, y_label: str, path: str, scale: str = "linear"
) -> Callable[[Any, Mapping[str, list[Result]]], None]:
    """Plots rows that are named "curve, x"."""

    def plot(axes: Any, found: Mapping[str, list[Result]]) -> None:
        curves: dict[str, dict[float, float]] = {}
        for row, runs in found.items():
            curve, _, x = row.rpartition(", ")
            curves.setdefault(curve, {})[float(x)] = mean(value(run, path) for run in runs)
        for curve, points in curves.items():
            axes.plot([*points], [*points.values()], marker="o", label=curve)
        axes.set(xlabel=x_label, ylabel=y_label, xscale=scale)

    return plot
