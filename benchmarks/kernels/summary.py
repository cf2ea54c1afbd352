"""The table and chart of a benchmark run. `python summary.py RUN.json` writes them again."""

import json
import math
import platform
import re
import statistics
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import torch
from cases import OURS

from kgalign import ops


def machine(device: str) -> str:
    if device == "cuda":
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    kernels = ops.backend_info()["cpu kernels"].split()[0]
    threads = torch.get_num_threads()
    return f"{threads} {platform.machine()} threads, {kernels} kernels, torch {torch.__version__}"


class Comparison(NamedTuple):
    """One of our timings, and its peers' in the same mode, with the fastest first."""

    label: str
    ours: dict
    peers: list[dict]

    @property
    def ratio(self) -> float:
        return self.peers[0]["seconds"] / self.ours["seconds"] if self.peers else math.nan


def comparisons(results: dict, replayed: bool) -> Iterator[Comparison]:
    timings = [timing for timing in results["timings"] if timing["replayed"] == replayed]
    for case, group in groupby(timings, lambda timing: timing["case"]):
        by_name = sorted(group, key=lambda timing: timing["name"])
        peers = [timing for timing in by_name if not timing["name"].startswith(OURS)]
        peers.sort(key=lambda timing: timing["seconds"])
        for ours in (timing for timing in by_name if timing["name"].startswith(OURS)):
            option = ours["name"].removeprefix(OURS).strip()
            yield Comparison(f"{case}, {option}" if option else case, ours, peers)


def _milliseconds(timing: dict) -> str:
    value = timing["seconds"] * 1000
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _share(ours: dict, ceilings: dict[str, float]) -> str:
    product = "bfloat16" if "bf16" in ours["name"] else "float32"
    floors = {"copy": ours["bytes"] / ceilings["copy"], product: ours["flops"] / ceilings[product]}
    limit = max(floors, key=floors.__getitem__)
    return f"{floors[limit] / ours['seconds']:.0%} of {limit}"


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def table(results: dict) -> str:
    """A row for each case, with its replay as a CUDA graph beside it if there was one."""
    ceilings = results["ceilings"]
    graphs = {each.label: each for each in comparisons(results, replayed=True)}
    header = ["Op and size", "ms", "Peers, ms", "Ratio", "Peak MB, ours / peer's", "Ceiling"]
    rows = []
    for each in comparisons(results, replayed=False):
        row = [
            each.label,
            _milliseconds(each.ours),
            "; ".join(f"{peer['name']}: {_milliseconds(peer)}" for peer in each.peers),
            f"{each.ratio:.1f}×",
            " / ".join(f"{timing['peak'] / 1e6:,.0f}" for timing in [each.ours, *each.peers[:1]]),
            _share(each.ours, ceilings),
        ]
        if graph := graphs.get(each.label):
            row += [_milliseconds(graph.ours), f"{graph.ratio:.1f}×", _share(graph.ours, ceilings)]
        rows.append(row)
    return (
        f"{results['machine']}. Ceilings: copy {ceilings['copy'] / 1e9:,.0f} GB/s, float32"
        f" {ceilings['float32'] / 1e9:,.0f} and bfloat16 {ceilings['bfloat16'] / 1e9:,.0f}"
        " GFLOP/s.\n\n"
    ) + _markdown(header + ["As a graph: ms", "Ratio", "Ceiling"] * bool(graphs), rows)


def spread(results: dict) -> str:
    """Each op's lowest, median and highest ratio, over its sizes and both modes."""
    ratios: dict[str, list[float]] = {}
    for replayed in (False, True):
        for each in comparisons(results, replayed):
            op = re.sub(r"-\d+$", "-k", each.label.split()[0])
            ratios.setdefault(op, []).append(each.ratio)
    rows = [
        [op, f"{min(found):.2f}×", f"{statistics.median(found):.1f}×", f"{max(found):.1f}×"]
        for op, found in ratios.items()
    ]
    return _markdown(["Op", "Lowest", "Median", "Highest"], rows)


def chart(results: dict, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    ratios = {each.label: each.ratio for each in comparisons(results, False) if each.peers}
    figure = Figure((7.5, 1 + 0.24 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(ratios), list(ratios.values()), color="#2a6f97")
    axes.bar_label(bars, fmt="%.1f×", padding=3)
    axes.axvline(1, color="#999", linewidth=1)
    axes.margins(x=0.15, y=0.01)
    axes.set_title(results["machine"].rpartition(",")[0], size=10)
    axes.set_xlabel("speed over the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kgalign"}):
        figure.savefig(path, metadata={"Date": None})


def write(results: dict, path: Path) -> None:
    """Write the timings to `path`, and the tables and the chart beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results))
    path.with_suffix(".md").write_text(f"{table(results)}\n{spread(results)}", encoding="utf-8")
    chart(results, path.with_suffix(".svg"))


if __name__ == "__main__":
    write(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[1]))
