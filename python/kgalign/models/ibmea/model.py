"""IBMEA's network: an encoder for each modality that is present, and their fusion."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kgalign import ops
from kgalign.features.bags import attribute_bags, relation_bags
from kgalign.features.images import image_matrix
from kgalign.features.tokens import name_tokens, value_tokens
from kgalign.graph import Task
from kgalign.models.ibmea.encoders import BagEncoder, GraphEncoder, ImageEncoder
from kgalign.models.ibmea.settings import IbmeaConfig
from kgalign.models.ibmea.sums import AnchorEncoder, LinearBagEncoder, TokenEncoder

Gaussian = tuple[Tensor, Tensor]

_ROWS_A_BLOCK = 1 << 15


class Ibmea(nn.Module):
    """Entities are numbered through the left graph and on through the right. Images come last."""

    image_weight: Tensor

    def __init__(
        self, task: Task, config: IbmeaConfig, signals: Sequence[str], device: torch.device
    ) -> None:
        super().__init__()
        graphs = left, right = task.left, task.right
        self._count = count = left.num_entities + right.num_entities
        self._block = _ROWS_A_BLOCK if config.is_sampled(count) else count
        encoders: dict[str, nn.Module] = {}
        edges = np.empty((0, 2), np.int64)
        if "structure" in signals:
            edges = np.vstack([left.triples[:, ::2], right.triples[:, ::2] + left.num_entities])
        if "structure" in signals and config.graph_encoder == "anchors":
            encoders["structure"] = AnchorEncoder(task, config, "relations" in signals, device)
        elif "structure" in signals:
            adjacency = ops.Adjacency.from_edges(torch.from_numpy(edges).to(device), count)
            encoders["structure"] = GraphEncoder(adjacency, config)
        bag_encoder = LinearBagEncoder if config.bag_encoder == "linear" else BagEncoder
        for name, make_bags in (("relations", relation_bags), ("attributes", attribute_bags)):
            if name in signals:
                bags = make_bags(*graphs, config.bag_size)
                encoders[name] = bag_encoder(bags, config, device)
        for name, tokenise in (("values", value_tokens), ("names", name_tokens)):
            if name in signals:
                tokens = tokenise(*graphs)
                encoders[name] = TokenEncoder(tokens, left.num_entities, config, device)
        if "images" in signals:
            matrix = image_matrix(*graphs, edges if config.fill_images else edges[:0])
            vectors = torch.from_numpy(matrix).to(device)
            encoders["images"] = ImageEncoder(vectors, left.num_entities, config)
        self.encoders = nn.Module()  # a ModuleDict can't have the key "values"
        for name, encoder in encoders.items():
            self.encoders.add_module(name, encoder)
        self.fusion_logits = nn.Parameter(torch.zeros(len(encoders)))
        # The images' weight as validation links chose it, or 0 while they haven't.
        self.register_buffer("image_weight", torch.zeros(()))
        self.to(device)

    def forward(self, rows: Tensor) -> dict[str, Gaussian]:
        """Each modality's mean and log-variance for these entities."""
        return {name: encoder(rows) for name, encoder in self.encoders.named_children()}

    def all_means(self) -> list[Tensor]:
        """Each modality's mean for every entity, with no dropout."""
        self.eval()
        blocks = torch.arange(self._count, device=self.image_weight.device).split(self._block)
        means = [
            encoder.all_means()
            if isinstance(encoder, GraphEncoder | AnchorEncoder)
            else torch.cat([encoder(rows)[0] for rows in blocks])
            for encoder in self.encoders.children()
        ]
        self.train()
        return means

    def fuse_all(self, parts: Sequence[Tensor]) -> Tensor:
        """`fuse`, with temporaries that are no larger than a block."""
        fused = parts[0].new_empty(self._count, sum(part.shape[1] for part in parts))
        for out, *block in zip(*(each.split(self._block) for each in (fused, *parts)), strict=True):
            out.copy_(self.fuse(block))
        return fused

    def fuse(self, parts: Sequence[Tensor]) -> Tensor:
        """Join the first few modalities into unit vectors, each part as long as its weight."""
        weights = functional.normalize(self.fusion_logits[: len(parts)].softmax(0), dim=0)
        scaled = [
            part * (weight / part.norm(dim=1, keepdim=True).clamp(min=1e-12))
            for part, weight in zip(parts, weights, strict=True)
        ]
        return torch.cat(scaled, dim=1)

    @torch.no_grad()
    def apply_image_weight(self) -> None:
        """Make the images' part `image_weight` times as long as the other parts together."""
        if self.image_weight:
            rest = (2 * self.fusion_logits[:-1]).logsumexp(0) / 2
            self.fusion_logits[-1] = rest + self.image_weight.log()
