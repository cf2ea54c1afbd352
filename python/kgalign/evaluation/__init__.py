"""Scoring a run against reference links. This is the only place that reads test links."""

from kgalign.evaluation.metrics import link_metrics, precision_recall_curve, rank_metrics
from kgalign.evaluation.protocols import Metrics, evaluate, judge

__all__ = ["Metrics", "evaluate", "judge", "link_metrics", "precision_recall_curve", "rank_metrics"]
