"""IBMEA's experiments (Su et al., 2024): python benchmarks/papers/ibmea.py DATA --out FOLDER"""

from dataclasses import replace

from experiments import Table, Trial, main, sweep_plot
from paper_data import IMAGES

MODALITIES = ("structure", "relations", "attributes", "images")
HITS_AT_1 = "csls.left_to_right.hits@1"
SCORES = {
    "Hits@1": HITS_AT_1,
    "Hits@10": "csls.left_to_right.hits@10",
    "MRR": "csls.left_to_right.mrr",
}
NO_BOTTLENECK = {f"beta_{modality}": 0.0 for modality in MODALITIES}

LITERALS = ("values", "names")  # which the paper does not read
MMKG = {
    name: Trial("ibmea", name, 0.2, without=LITERALS) for name in ("FB15K-DB15K", "FB15K-YAGO15K")
}
ATTRIBUTED = {
    name: Trial("ibmea", name, 0.3, without=LITERALS)
    for name in (f"DBP15K {pair}" for pair in ("zh_en", "ja_en", "fr_en"))
}
DEFAULTS = MMKG | {
    name: replace(trial, without=(*LITERALS, "attributes")) for name, trial in ATTRIBUTED.items()
}
HEADLINE = DEFAULTS["FB15K-DB15K"]
PICTURED = replace(HEADLINE, images="informative, half missing")
PAPER = replace(HEADLINE, config="ibmea-paper", timed=True)

TABLES = {
    "defaults": Table("The defaults, without names and values", DEFAULTS, SCORES, seeds=3),
    "signals": Table(
        "Further signals",
        {f"{name}, values": replace(trial, without=("names",)) for name, trial in MMKG.items()}
        | {f"{name}, attributes": trial for name, trial in ATTRIBUTED.items()}
        | {
            f"{name}, names": replace(trial, without=("attributes",))
            for name, trial in ATTRIBUTED.items()
        },
        SCORES,
    ),
    "paper": Table(
        "The paper's settings",
        {name: replace(trial, config=PAPER.config) for name, trial in DEFAULTS.items()}
        | {
            f"{name}, attributes": replace(trial, config=PAPER.config)
            for name, trial in ATTRIBUTED.items()
        }
        | {
            PAPER.dataset: PAPER,
            f"{PAPER.dataset}, no bottleneck": replace(PAPER, timed=False).setting(**NO_BOTTLENECK),
            f"{PAPER.dataset}, noise images": replace(PAPER, images="noise"),
        },
        SCORES,
    ),
    "images": Table(
        "Generated image vectors, on FB15K-DB15K",
        {"the dataset's own, if any": HEADLINE}
        | {kind: replace(HEADLINE, images=kind) for kind in IMAGES},
        SCORES,
    ),
    "seed-ratio": Table(
        "Seed ratio",
        {
            f"{name}, {ratio}": replace(trial, seed_ratio=ratio)
            for name, trial in MMKG.items()
            for ratio in (0.2, 0.5, 0.8)
        },
        SCORES,
        plot=sweep_plot("share of the links that are seeds", "Hits@1", HITS_AT_1),
    ),
    "ablations": Table(
        "Each part left out or replaced, on FB15K-DB15K",
        {"the defaults": HEADLINE}
        | {
            f"no {modality}": replace(HEADLINE, without=(*LITERALS, modality))
            for modality in MODALITIES[:3]
        }
        | {
            "no bottleneck": HEADLINE.setting(**NO_BOTTLENECK),
            "no hybrid term": HEADLINE.setting(hybrid_weight=0.0),
            "no self-training": HEADLINE.setting(self_training=False),
            "mutual neighbours as pseudo-links": HEADLINE.setting(pseudo_links="mutual"),
            "Bernoulli decoder": HEADLINE.setting(decoder="bernoulli"),
            "half of the images missing": PICTURED,
            "the same, filled from neighbours": PICTURED.setting(fill_images=True),
            "the same, with no anchor": PICTURED.setting(image_anchor=0.0),
            "noise images, their weight fitted on the training links": replace(
                HEADLINE.setting(image_weight="training"), images="noise"
            ),
        },
        SCORES,
    ),
    "beta": Table(
        "Every modality's beta at once, on FB15K-DB15K",
        {
            f"beta, {beta}": HEADLINE.setting(**dict.fromkeys(NO_BOTTLENECK, beta))
            for beta in (1e-3, 1e-2, 1e-1)
        },
        SCORES,
        plot=sweep_plot("beta", "Hits@1", HITS_AT_1, scale="log"),
    ),
    "sampling": Table(
        "Neighbour-sampled steps, on DBP15K zh_en",
        {
            "the whole graph": DEFAULTS["DBP15K zh_en"],
            "sampled": DEFAULTS["DBP15K zh_en"].setting(sampling="always"),
        },
        SCORES,
    ),
    "cost": Table(
        "Parameters and training time, on FB15K-DB15K",
        {
            "the defaults": replace(HEADLINE, timed=True),
            "the paper's settings": PAPER,
            "the paper's settings, noise images": replace(PAPER, images="noise"),
        },
        {"Parameters (millions)": "million_parameters", "Seconds": "seconds", **SCORES},
    ),
}

if __name__ == "__main__":
    main(__doc__, TABLES)
