"""Matchers turn embeddings and evidence into one-to-one links.

Importing this package loads the settings only, and not torch.
"""

from kgalign.matching.base import FrozenScores, Matcher, Matching
from kgalign.matching.settings import CslsConfig, GreedyConfig

__all__ = ["MATCHERS", "SCORES", "FrozenScores", "Matcher", "Matching"]

MATCHERS = {
    "csls": Matcher(CslsConfig, "kgalign.matching.nearest:match"),
    "greedy": Matcher(GreedyConfig, "kgalign.matching.nearest:match"),
}

SCORES = {
    "nearest": "kgalign.matching.nearest:NearestScores",
}
"""Each `FrozenScores` class, under its `kind`."""
