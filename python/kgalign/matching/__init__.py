"""Matchers turn embeddings and evidence into one-to-one links.

Importing this package loads the settings only, and not torch.
"""

from kgalign.matching.base import FrozenScores, Matcher, Matching
from kgalign.matching.settings import CslsConfig, EvidenceConfig, GreedyConfig, SinkhornConfig

__all__ = ["MATCHERS", "SCORES", "FrozenScores", "Matcher", "Matching"]

MATCHERS = {
    "evidence": Matcher(
        EvidenceConfig,
        "kgalign.matching.evidence.matcher:match",
        needs_model=False,
        signals=("structure", "relations", "attributes", "values", "names"),
        calibrated=True,
    ),
    "sinkhorn": Matcher(SinkhornConfig, "kgalign.matching.sinkhorn:match", calibrated=True),
    "csls": Matcher(CslsConfig, "kgalign.matching.nearest:match"),
    "greedy": Matcher(GreedyConfig, "kgalign.matching.nearest:match"),
}

SCORES = {
    "assigned": "kgalign.matching.assignment:AssignedScores",
    "nearest": "kgalign.matching.nearest:NearestScores",
}
"""Each `FrozenScores` class, under its `kind`."""
