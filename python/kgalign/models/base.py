"""What every model returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from kgalign.runtime.checkpoints.state import Arrays


@dataclass(frozen=True)
class Embeddings:
    """Both graphs' entities in one space, to be compared by cosine.

    ``reverse`` is the space for right-to-left queries, where a model has one of its own.
    """

    left: Tensor  # [left entities, d], float32
    right: Tensor  # [right entities, d], float32
    reverse: Embeddings | None = None

    def to_arrays(self) -> Arrays:
        """`left` and `right`, with `reverse.left` and `reverse.right` if there are two spaces."""
        reverse = self.reverse.to_arrays() if self.reverse else {}
        arrays = {"left": self.left.numpy(force=True), "right": self.right.numpy(force=True)}
        return arrays | {f"reverse.{side}": vectors for side, vectors in reverse.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, device: torch.device) -> Embeddings:
        import torch

        def space(prefix: str, reverse: Embeddings | None = None) -> Embeddings:
            left, right = (torch.from_numpy(arrays[prefix + side]) for side in ("left", "right"))
            return cls(left.to(device), right.to(device), reverse)

        return space("", space("reverse.") if "reverse.left" in arrays else None)


@dataclass(frozen=True)
class Trained:
    """A trained model. The embeddings stay on the training device."""

    embeddings: Embeddings
    weights: dict[str, Tensor]  # contiguous and on the CPU, ready for safetensors
    history: list[dict[str, float]]  # a row an epoch; checked epochs have more keys than others
    signals: tuple[str, ...]  # those of kgalign.graph.SIGNALS that the model used
