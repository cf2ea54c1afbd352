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

MMKG = {name: Trial("ibmea", name, 0.2) for name in ("FB15K-DB15K", "FB15K-YAGO15K")}
BILINGUAL = [f"DBP15K {pair}" for pair in ("zh_en", "ja_en", "fr_en")]
DEFAULTS = MMKG | {name: Trial("ibmea", name, 0.3) for name in BILINGUAL}
HEADLINE = DEFAULTS["FB15K-DB15K"]
PICTURED = replace(HEADLINE, images="informative, half missing")
PAPER = replace(HEADLINE, config="ibmea-paper", timed=True)

TABLES = {
    "defaults": Table("The defaults", DEFAULTS, SCORES, seeds=3),
    "paper": Table(
        "The paper's settings",
        {name: replace(trial, config=PAPER.config) for name, trial in DEFAULTS.items()}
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
        seeds=3,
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
    "modalities": Table(
        "Each modality left out, on FB15K-DB15K with generated images for half of the entities",
        {"all four": PICTURED}
        | {f"no {modality}": replace(PICTURED, without=(modality,)) for modality in MODALITIES},
        SCORES,
    ),
    "ablations": Table(
        "Parts of the objective, on FB15K-DB15K",
        {
            "the defaults": HEADLINE,
            "no bottleneck": HEADLINE.setting(**NO_BOTTLENECK),
            "no hybrid term": HEADLINE.setting(hybrid_weight=0.0),
            "no self-training": HEADLINE.setting(self_training=False),
            "Bernoulli decoder": HEADLINE.setting(decoder="bernoulli"),
            "half of the images missing": PICTURED,
            "the same, filled from neighbours": PICTURED.setting(fill_images=True),
            "the same, with no anchor": PICTURED.setting(image_anchor=0.0),
            "noise images": replace(HEADLINE, images="noise"),
            "noise images, no bottleneck": replace(
                HEADLINE.setting(**NO_BOTTLENECK), images="noise"
            ),
            "noise images, their weight fitted on the training links": replace(
                HEADLINE.setting(image_weight="training"), images="noise"
            ),
        },
        SCORES,
    ),
    "beta": Table(
        "Each modality's beta, on FB15K-DB15K",
        {
            f"{modality}, {beta}": (PICTURED if modality == "images" else HEADLINE).setting(
                **{f"beta_{modality}": beta}
            )
            for modality in MODALITIES
            for beta in (1e-4, 1e-3, 1e-2, 1e-1)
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
        seeds=3,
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
