"""The table and chart of a benchmark run. `python summary.py CHART.svg RUN.json...` redraws one."""

import json
import platform
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import torch
from cases import OURS

from kgalign import ops


def machine(device: str) -> str:
    if device == "cuda":
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    kernels = ops.backend_info()["cpu kernels"].split()[0]
    threads = torch.get_num_threads()
    return f"{threads} {platform.machine()} threads, {kernels} kernels, torch {torch.__version__}"


def comparisons(results: dict) -> Iterator[tuple[str, dict, list[dict]]]:
    """A label, one of our timings, and its peers' with the fastest first."""
    for case, group in groupby(results["timings"], lambda timing: timing["case"]):
        timings = sorted(group, key=lambda timing: (timing["replayed"], timing["name"]))
        for ours in (timing for timing in timings if timing["name"].startswith(OURS)):
            peers = [
                timing
                for timing in timings
                if not timing["name"].startswith(OURS) and timing["replayed"] == ours["replayed"]
            ]
            notes = [ours["name"].removeprefix(OURS).strip(), "graph" * ours["replayed"]]
            label = ", ".join(filter(None, [case, *notes]))
            yield label, ours, sorted(peers, key=lambda timing: timing["seconds"])


def _milliseconds(timing: dict) -> str:
    value = timing["seconds"] * 1000
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _share(ours: dict, ceilings: dict[str, float]) -> str:
    product = "bfloat16" if "bf16" in ours["name"] else "float32"
    floors = {"copy": ours["bytes"] / ceilings["copy"], product: ours["flops"] / ceilings[product]}
    limit = max(floors, key=floors.__getitem__)
    return f"{floors[limit] / ours['seconds']:.0%} of {limit}"


def table(results: dict) -> str:
    ceilings = results["ceilings"]
    lines = [
        f"{results['machine']}. Ceilings: copy {ceilings['copy'] / 1e9:,.0f} GB/s, float32"
        f" {ceilings['float32'] / 1e9:,.0f} and bfloat16 {ceilings['bfloat16'] / 1e9:,.0f}"
        " GFLOP/s.",
        "",
        "| Op and size | ms | Peers, ms | Ratio | Peak MB, ours / peer's | Ceiling |",
        "|---|--:|---|--:|--:|---|",
    ]
    for label, ours, peers in comparisons(results):
        cells = [
            label,
            _milliseconds(ours),
            "; ".join(f"{peer['name']}: {_milliseconds(peer)}" for peer in peers),
            f"{peers[0]['seconds'] / ours['seconds']:.1f}×" if peers else "",
            " / ".join(f"{timing['peak'] / 1e6:,.0f}" for timing in [ours, *peers[:1]]),
            _share(ours, ceilings),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def chart(runs: list[dict], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    ratios = [
        {
            label: peers[0]["seconds"] / ours["seconds"]
            for label, ours, peers in comparisons(results)
            if peers and not ours["replayed"]
        }
        for results in runs
    ]
    labels = list(dict.fromkeys(label for run in ratios for label in run))
    figure = Figure((4 + 3.5 * len(runs), 1 + 0.28 * len(labels)), layout="constrained")
    panels = figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
    for axes, results, run in zip(panels, runs, ratios, strict=True):
        bars = axes.barh(list(run), list(run.values()), color="#2a6f97")
        axes.bar_label(bars, fmt="%.1f×", padding=3)
        axes.axvline(1, color="#999", linewidth=1)
        axes.margins(x=0.15, y=0.01)
        axes.set_title(results["machine"].rpartition(",")[0], size=10)
        axes.set_xlabel("speed over the fastest peer")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kgalign"}):
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    chart([json.loads(Path(name).read_text()) for name in sys.argv[2:]], Path(sys.argv[1]))
