"""IBMEA's settings."""

from dataclasses import dataclass
from typing import Literal

from kgalign.models.config import TrainingConfig


@dataclass(frozen=True)
class IbmeaConfig(TrainingConfig):
    """IBMEA's settings. The paper's own are in configs/ibmea-paper.toml."""

    epochs: int = 200
    check_every: int = 10
    batch_size: int = 3000
    """The links in a step. An epoch is one step."""
    learning_rate: float = 6e-3
    warm_up: float = 0.2
    """The share of the epochs over which the learning rate rises."""
    weight_decay: float = 0.01
    max_gradient_norm: float = 0.1

    graph_size: int = 300
    """The width of the entity table and of the attention layers."""
    feature_size: int = 100
    """The width of the relation, attribute and image modalities."""
    bag_size: int = 1000
    """How many of the commonest relations, and of the commonest attributes, an encoder sees."""
    dropout: float = 0.45
    """The dropout rate on the entity table."""
    graph_variance: Literal["shared", "separate"] = "shared"
    """Whether the graph's variance reads the mean's attention layers, or has two of its own."""
    initial_noise: float = 0.135
    """The standard deviation of every modality before training."""
    fusion: Literal["validation", "training"] = "training"
    """The links on which the modalities' weights are fitted."""

    decoder: Literal["info_nce", "bernoulli"] = "info_nce"
    temperature: float = 0.1
    beta_structure: float = 1e-4
    beta_relations: float = 1e-3
    beta_attributes: float = 1e-4
    beta_images: float = 1e-3
    hybrid_weight: float = 3.0
    """The weight of the Multi-Similarity loss on the fused vectors."""
    precision: Literal["bfloat16", "float32"] = "bfloat16"
    """Of the products inside the contrastive losses. Sums are always float32."""

    # EXPERIMENT
    concat: int = 0
    skip: float = 0.0
    layers: int = 2
    heads: int = 2
    log_counts: bool = True
    directed: bool = True
    ms_alpha: float = 5.0
    ms_beta: float = 40.0
    ms_base: float = 0.5
    cosine_length: float = 1.5
    stable: bool = True
    self_loops: bool = True
    graph_nce: float = 1.0
    feature_nce: float = 1.0
    init: float = 1.0
    elu: bool = True
    release: float = 1.0
    hidden_dropout: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("batch_size", "learning_rate", "max_gradient_norm", "temperature")
        self._require_positive("graph_size", "feature_size", "bag_size", "initial_noise")
        self._require_below_one("warm_up", "dropout")
