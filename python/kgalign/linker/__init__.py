"""Matchers turn embeddings and evidence into links.

Importing this package loads the settings only, and not torch.
"""

from kgalign.linker.base import FrozenScores, Matcher, Matching
from kgalign.linker.settings import CslsConfig, EvidenceConfig, GreedyConfig, SinkhornConfig

__all__ = ["MATCHERS", "SCORES", "FrozenScores", "Matcher", "Matching"]

MATCHERS = {
    "evidence": Matcher(
        EvidenceConfig,
        "kgalign.linker.matchers:match_on_evidence",
        needs_model=False,
        signals=("structure", "relations", "attributes", "values", "names"),
        calibrated=True,
    ),
    "sinkhorn": Matcher(
        SinkhornConfig, "kgalign.linker.matchers:match_on_embeddings", calibrated=True
    ),
    "csls": Matcher(CslsConfig, "kgalign.linker.nearest:match"),
    "greedy": Matcher(GreedyConfig, "kgalign.linker.nearest:match"),
}

SCORES = {
    "assigned": "kgalign.linker.frozen:AssignedScores",
    "nearest": "kgalign.linker.nearest:NearestScores",
}
"""Each `FrozenScores` class, under its `kind`."""
