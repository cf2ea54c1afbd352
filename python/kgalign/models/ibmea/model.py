"""IBMEA's network: an encoder for each modality that is present, and their fusion."""

import math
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
from kgalign.models.ibmea.encoders import BagEncoder, GraphEncoder, ImageEncoder


class Ibmea(nn.Module):
    """Entities are numbered through the left graph and on through the right. Images come last."""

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
            adjacency = ops.Adjacency.from_edges(torch.from_numpy(edges).to(device), count)
            self.encoders["structure"] = GraphEncoder(adjacency, config)
        for name, make_bags in (("relations", relation_bags), ("attributes", attribute_bags)):
            if name in signals:
                bags = make_bags(*graphs, config.bag_size)
                self.encoders[name] = BagEncoder(bags, config, device)
        if "images" in signals:
            matrix = image_matrix(*graphs, edges if config.fill_images else edges[:0])
            vectors = torch.from_numpy(matrix).to(device)
            self.encoders["images"] = ImageEncoder(vectors, left.num_entities, config)
        self.fusion_logits = nn.Parameter(torch.zeros(len(self.encoders)))
        self.to(device)

    def forward(self, rows: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
        """Each modality's mean and log-variance for these entities."""
        return {name: encoder(rows) for name, encoder in self.encoders.items()}

    def fuse(self, parts: Sequence[Tensor]) -> Tensor:
        """Join the first few modalities into unit vectors, each part as long as its weight."""
        weights = functional.normalize(self.fusion_logits[: len(parts)].softmax(0), dim=0)
        scaled = [
            part * (weight / part.norm(dim=1, keepdim=True).clamp(min=1e-12))
            for part, weight in zip(parts, weights, strict=True)
        ]
        return torch.cat(scaled, dim=1)

    @torch.no_grad()
    def set_image_weight(self, weight: float) -> None:
        """Make the images' part `weight` times as long as the other parts together."""
        self.fusion_logits[-1] = (2 * self.fusion_logits[:-1]).logsumexp(0) / 2 + math.log(weight)
