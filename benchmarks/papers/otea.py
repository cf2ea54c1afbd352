"""OTEA's experiments (Pei et al., 2019): python benchmarks/papers/otea.py DATA --out FOLDER"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from experiments import Result, Table, Trial, main, sweep_plot
from paper_data import DATASETS

HITS_AT_10 = "csls.left_to_right.hits@10"
SCORES = {
    "Hits@1 →": "csls.left_to_right.hits@1",
    "Hits@5 →": "csls.left_to_right.hits@5",
    "MRR →": "csls.left_to_right.mrr",
    "Hits@1 ←": "csls.right_to_left.hits@1",
    "Hits@5 ←": "csls.right_to_left.hits@5",
    "MRR ←": "csls.right_to_left.mrr",
    "Hits@1 →, no CSLS": "greedy.left_to_right.hits@1",
}
BRIEF = {name: SCORES[name] for name in ("Hits@1 →", "Hits@1 ←", "MRR →")}

NAMES = ["DBP15K zh_en", *(name for name in DATASETS if name.startswith("WK3l"))]
DEFAULTS = {name: Trial("otea", name, 0.3) for name in NAMES}
PLAIN = {name: trial.setting(self_training=False) for name, trial in DEFAULTS.items()}
PAPER = {name: replace(trial, config="otea-paper") for name, trial in DEFAULTS.items()}
EN_FR = "WK3l-15k en_fr"
VARIANTS: dict[str, dict[str, Any]] = {
    "OTEA": {},
    "no duality": {"dual": False},
    "no regulariser": {"regulariser": 0.0},
    "no group-level loss": {"group_batches": 0},
    "MTransE": {"dual": False, "regulariser": 0.0, "group_batches": 0},
}


def ablations(title: str, trials: Mapping[str, Trial]) -> Table:
    rows = {
        f"{name}, {variant}": trial.setting(**settings)
        for name, trial in trials.items()
        for variant, settings in VARIANTS.items()
    }
    return Table(title, rows, BRIEF)


def plot_orthogonality(axes: Any, found: Mapping[str, list[Result]]) -> None:
    for index, (row, (run,)) in enumerate(found.items()):
        for side, style, label in (("left", "-", row), ("right", ":", None)):
            gaps = [epoch[f"{side}_orthogonality_gap"] for epoch in run["history"]]
            axes.plot(range(1, len(gaps) + 1), gaps, style, color=f"C{index}", label=label)
    axes.set(xlabel="epoch", ylabel="‖MMᵀ − I‖ (dotted: right to left)")


TABLES = {
    "defaults": Table("The defaults, with self-training", DEFAULTS, SCORES, seeds=3),
    "plain": Table("Algorithm 1 alone, otherwise the defaults", PLAIN, SCORES, seeds=3),
    "paper": Table("The paper's settings", PAPER, SCORES),
    "ablations": ablations("Parts of the objective, with the paper's settings", PAPER),
    "plain-ablations": ablations("Parts of the objective, Algorithm 1 alone", PLAIN),
    "seed-ratio": Table(
        "Seed ratio, Algorithm 1 alone",
        {
            f"{name}, {ratio}": replace(PLAIN[name], seed_ratio=ratio)
            for name in (EN_FR, "WK3l-60k en_fr")
            for ratio in (0.1, 0.3, 0.5, 0.7)
        },
        {"Hits@10 →": HITS_AT_10, **BRIEF},
        plot=sweep_plot("share of the links that are seeds", "Hits@10", HITS_AT_10),
    ),
    "dimension": Table(
        "Dimension, Algorithm 1 alone",
        {f"{EN_FR}, {size}": PLAIN[EN_FR].setting(dimension=size) for size in (50, 100, 200, 300)},
        {"Hits@10 →": HITS_AT_10, **BRIEF},
        plot=sweep_plot("dimension", "Hits@10", HITS_AT_10),
    ),
    "orthogonality": Table(
        "The mappings' distance from orthogonal",
        {
            f"{name}, {variant}": PAPER[name].setting(**VARIANTS[variant])
            for name in (EN_FR, "WK3l-15k en_de")
            for variant in ("OTEA", "no regulariser")
        },
        {
            "Final ‖MMᵀ − I‖ →": "last_epoch.left_orthogonality_gap",
            "Final ‖MMᵀ − I‖ ←": "last_epoch.right_orthogonality_gap",
        },
        plot=plot_orthogonality,
    ),
    "time": Table(
        f"Training time on {EN_FR}, with the paper's settings",
        {
            variant: replace(PAPER[EN_FR].setting(**VARIANTS[variant]), timed=True)
            for variant in ("OTEA", "MTransE")
        },
        {"Seconds": "seconds", **BRIEF},
    ),
}

if __name__ == "__main__":
    main(__doc__, TABLES)
