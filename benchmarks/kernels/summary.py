"""The table and chart of a benchmark run. `python summary.py RUN.json` writes them again."""

import json
import math
import platform
import re
import statistics
import sys
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import torch
from cases import MODES, OURS

from kgalign import ops


def machine(device: str) -> str:
    if device == "cuda":
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    kernels = ops.backend_info()["cpu kernels"].split()[0]
    threads = torch.get_num_threads()
    cores = f"{threads} {platform.machine()} thread{'s' * (threads > 1)}"
    return f"{cores}, {kernels} kernels, torch {torch.__version__}"


class Comparison(NamedTuple):
    """One of our timings, and its peers' in the same mode, with the fastest first."""

    label: str
    ours: dict
    peers: list[dict]

    @property
    def ratio(self) -> float:
        return self.peers[0]["seconds"] / self.ours["seconds"] if self.peers else math.nan


def _in_mode(results: dict, mode: str) -> Iterator[Comparison]:
    timings = [timing for timing in results["timings"] if timing["mode"] == mode]
    for case, group in groupby(timings, lambda timing: timing["case"]):
        by_name = sorted(group, key=lambda timing: timing["name"])
        peers = [timing for timing in by_name if not timing["name"].startswith(OURS)]
        peers.sort(key=lambda timing: timing["seconds"])
        for ours in (timing for timing in by_name if timing["name"].startswith(OURS)):
            option = ours["name"].removeprefix(OURS).strip()
            yield Comparison(f"{case}, {option}" if option else case, ours, peers)


def comparisons(results: dict) -> list[list[Comparison]]:
    """For each row, its comparison in each mode, with the one that favours us least first."""
    rows: dict[str, list[Comparison]] = {}
    for mode in chain(*MODES.values()):
        for each in _in_mode(results, mode):
            rows.setdefault(each.label, []).append(each)
    return [sorted(modes, key=lambda each: each.ratio) for modes in rows.values()]


def _milliseconds(timing: dict) -> str:
    value = timing["seconds"] * 1000
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _share(ours: dict, ceilings: dict[str, float]) -> str:
    product = "bfloat16" if "bf16" in ours["name"] and "bfloat16" in ceilings else "float32"
    floors = {"copy": ours["bytes"] / ceilings["copy"], product: ours["flops"] / ceilings[product]}
    limit = max(floors, key=floors.__getitem__)
    return f"{floors[limit] / ours['seconds']:.0%} of {limit}"


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def table(results: dict) -> str:
    """A row for each case, in the mode that favours it least."""
    ceilings, rows = results["ceilings"], []
    for modes in comparisons(results):
        least = modes[0]
        # Peaks are measured only where memory is not kept for reuse.
        plain = next((each for each in modes if each.ours["mode"] in ("fresh", "called")), least)
        rows.append(
            [
                least.label,
                _milliseconds(least.ours),
                "; ".join(f"{peer['name']}: {_milliseconds(peer)}" for peer in least.peers),
                f"{least.ratio:.1f}× {least.ours['mode']}",
                "".join(f"{each.ratio:.1f}×" for each in modes[1:]),
                " / ".join(f"{each['peak'] / 1e6:,.0f}" for each in [plain.ours, *plain.peers[:1]]),
                _share(least.ours, ceilings),
            ]
        )
    rates = ", ".join(
        f"{name} {rate / 1e9:,.0f} {'GB/s' if name == 'copy' else 'GFLOP/s'}"
        for name, rate in ceilings.items()
    )
    header = ["Op and size", "ms", "Peers, ms", "Ratio", "Other mode", "Peak MB, ours / peer's"]
    return f"{results['machine']}. Ceilings: {rates}.\n\n{_markdown([*header, 'Ceiling'], rows)}"


def spread(results: dict) -> str:
    """Each op's lowest, median and highest ratio over its sizes, each in its worse mode."""
    ratios: dict[str, list[float]] = {}
    for least, *_ in comparisons(results):
        op = re.sub(r"-\d+$", "-k", least.label.split()[0])
        ratios.setdefault(op, []).append(least.ratio)
    rows = [
        [op, f"{min(found):.2f}×", f"{statistics.median(found):.1f}×", f"{max(found):.1f}×"]
        for op, found in ratios.items()
    ]
    return _markdown(["Op", "Lowest", "Median", "Highest"], rows)


def chart(results: dict, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    ratios = {each.label: each.ratio for each, *_ in comparisons(results) if each.peers}
    figure = Figure((7.5, 1 + 0.24 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(ratios), list(ratios.values()), color="#2a6f97")
    axes.bar_label(bars, fmt="%.1f×", padding=3)
    axes.axvline(1, color="#999", linewidth=1)
    axes.margins(x=0.15, y=0.01)
    axes.set_title(results["machine"].rpartition(",")[0], size=10)
    axes.set_xlabel("speed over the fastest peer, in the less favourable mode")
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
