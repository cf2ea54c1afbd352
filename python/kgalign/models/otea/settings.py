"""OTEA's settings."""

from dataclasses import dataclass

from kgalign.models.settings import TrainingConfig


@dataclass(frozen=True)
class OteaConfig(TrainingConfig):
    """OTEA's settings. The paper's own are in configs/otea-paper.toml."""

    check_every: int = 8
    self_training_start: float = 0.25
    dimension: int = 192
    dual: bool = True
    """Learn a mapping and a critic in each direction, and not from left to right alone."""

    margin: float = 0.75
    negatives: int = 4
    """Corrupted triples for each true one."""
    triple_batch: int = 8192
    triple_rate: float = 1.5e-3

    link_weight: float = 2.5
    """The paper's alpha 1: the weight of the entity-level loss, which is summed over a batch."""
    regulariser: float = 0.025
    """The paper's alpha: the weight of the mappings' L2,1 norms. 0 leaves the term out."""
    link_batch: int = 1024
    link_passes: int = 2
    """Passes over the links in an epoch."""
    link_rate: float = 0.015

    group_batches: int = 1
    """Updates of the critics, and of what they judge, in an epoch. 0 leaves the term out."""
    group_batch: int = 1024
    group_rate: float = 5e-5
    critic_size: int = 500
    critic_clip: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("dimension", "margin", "negatives", "triple_batch", "triple_rate")
        self._require_positive("link_weight", "link_batch", "link_passes", "link_rate")
        self._require_positive("group_batch", "group_rate", "critic_size", "critic_clip")
