"""IBMEA's network: an encoder for each modality that is present, and their fusion."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kgalign import ops
from kgalign.features.bags import attribute_bags, relation_bags
from kgalign.features.images import image_matrix
from kgalign.graph import Task
from kgalign.models.ibmea.config import IbmeaConfig
from kgalign.models.ibmea.encoders import Bags, FeatureEncoder, GraphEncoder, Vectors


class Ibmea(nn.Module):
    """Entities are numbered through the left graph and on through the right."""

    def __init__(
        self, task: Task, config: IbmeaConfig, signals: Sequence[str], device: torch.device
    ) -> None:
        super().__init__()
        graphs = left, right = task.left, task.right
        self.encoders = nn.ModuleDict()
        edges = np.empty((0, 2), np.int64)
        if "structure" in signals:
            edges = np.vstack([left.triples[:, ::2], right.triples[:, ::2] + left.num_entities])
            count = left.num_entities + right.num_entities
            adjacency = ops.Adjacency.from_edges(
                torch.from_numpy(edges).to(device), count, self_loops=config.self_loops
            )
            self.encoders["structure"] = GraphEncoder(adjacency, count, config)
        if "relations" in signals:
            bags = Bags(
                relation_bags(*graphs, config.bag_size, config.log_counts, config.directed), device
            )
            self.encoders["relations"] = FeatureEncoder(bags, config)
        if "attributes" in signals:
            bags = Bags(attribute_bags(*graphs, config.bag_size), device)
            self.encoders["attributes"] = FeatureEncoder(bags, config)
        if "images" in signals:
            vectors = Vectors(image_matrix(*graphs, edges), device)
            self.encoders["images"] = FeatureEncoder(vectors, config)
        self.fusion_logits = nn.Parameter(torch.zeros(len(self.encoders)))
        self.to(device)

    def forward(self, rows: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
        """Each modality's mean and log-variance for these entities."""
        return {name: encoder(rows) for name, encoder in self.encoders.items()}

    def fuse(self, parts: Sequence[Tensor]) -> Tensor:
        """Join the modalities' vectors into unit vectors, each part as long as its weight."""
        weights = functional.normalize(self.fusion_logits.softmax(0), dim=0)
        return torch.cat(
            [
                part * (weight * part.square().sum(1, keepdim=True).clamp(min=1e-24).rsqrt())
                for part, weight in zip(parts, weights, strict=True)
            ],
            dim=1,
        )
