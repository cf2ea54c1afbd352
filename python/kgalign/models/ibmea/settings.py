"""IBMEA's settings."""

from dataclasses import dataclass
from typing import Literal

from kgalign.models.settings import TrainingConfig


@dataclass(frozen=True)
class IbmeaConfig(TrainingConfig):
    """IBMEA's settings. The paper's own are in configs/ibmea-paper.toml."""

    epochs: int = 24
    check_every: int = 3
    pseudo_links: Literal["mutual", "assigned"] = "assigned"
    batch_size: int = 1536
    """The most links in a step."""
    learning_rate: float = 0.035
    momentum: float = 0.5
    """AdamW's first beta."""
    warm_up: float = 0.1
    """The share of the epochs over which the learning rate rises."""
    final_rate_share: float = 0.8
    """The share of the learning rate that is left at the end of its fall."""
    weight_decay: float = 0.01
    max_gradient_norm: float = 0.1

    graph_encoder: Literal["anchors", "attention"] = "anchors"
    """Spread the links through gates on the relations, or attend over a learned entity table."""
    graph_size: int = 256
    """The width of the anchors or the entity table, and of the graph layers."""
    dropout: float = 0.0
    """The dropout rate on the anchors or the entity table."""
    residual: float = 1.0
    """How much of the first graph layer's output is added to the second's."""
    graph_variance: Literal["shared", "separate"] = "shared"
    """With attention: whether the variance reads the mean's layers, or has two of its own."""
    sampling: Literal["auto", "always", "never"] = "auto"
    """Whether a step reads sampled neighbours only. "auto": when a layer passes 256 MB."""
    fanout: int = 16
    """The most neighbours that an entity has in such a step."""
    literals: bool = True
    """Whether values and names are modalities too."""
    feature_size: int = 128
    """The width of each other modality."""
    bag_encoder: Literal["linear", "relu"] = "linear"
    """One layer on the tf-idf of an entity's relations or attributes, or two on their counts."""
    bag_size: int = 4000
    """How many of the commonest relations, and of the commonest attributes, an encoder sees."""
    initial_noise: float = 0.135
    """The standard deviation of every modality before training."""
    fill_images: bool = False
    """Give an entity with no image the mean of its neighbours' images, and not no image at all."""
    image_dropout: float = 0.5
    image_anchor: float = 2.0
    """The weight of an image's principal components, beside 1 for what its encoder learns."""
    image_weight: Literal["validation", "training"] = "validation"
    """The links on which the images' weight in the fused vector is fitted."""

    decoder: Literal["info_nce", "bernoulli"] = "info_nce"
    temperature: float = 0.1
    beta_structure: float = 1e-4
    beta_relations: float = 1e-3
    beta_attributes: float = 1e-4
    beta_values: float = 1e-4
    beta_names: float = 1e-4
    beta_images: float = 1e-3
    hybrid_weight: float = 3.0
    """The weight of the Multi-Similarity loss on the fused vectors."""
    hybrid_base: float = 0.4
    """The cosine above which that loss pushes a wrong pair apart."""
    precision: Literal["bfloat16", "float32"] = "bfloat16"
    """Of the products inside the contrastive losses. Sums are always float32."""

    @property
    def signals(self) -> tuple[str, ...]:
        literals = ("values", "names") if self.literals else ()
        return ("structure", "relations", "attributes", *literals, "images")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("batch_size", "learning_rate", "max_gradient_norm", "temperature")
        self._require_positive("graph_size", "feature_size", "bag_size", "initial_noise", "fanout")
        self._require_below_one("warm_up", "dropout", "image_dropout", "momentum", "hybrid_base")

    def is_sampled(self, num_entities: int) -> bool:
        """By size and not by free memory, so that a seed gives the same result on any machine."""
        large = 4 * num_entities * self.graph_size > 256 << 20
        return self.sampling == "always" or (self.sampling == "auto" and large)
