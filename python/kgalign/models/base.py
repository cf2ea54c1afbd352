"""What every model returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Embeddings:
    """Both graphs' entities in one space, to be compared by cosine.

    ``reverse`` is the space for right-to-left queries, where a model has one of its own.
    """

    left: Tensor  # [left entities, d], float32
    right: Tensor  # [right entities, d], float32
    reverse: Embeddings | None = None


@dataclass(frozen=True)
class Trained:
    """A trained model. The embeddings stay on the training device."""

    embeddings: Embeddings
    weights: dict[str, Tensor]  # contiguous and on the CPU, ready for safetensors
    history: list[dict[str, float]]  # a row an epoch; checked epochs have more keys than others
    signals: tuple[str, ...]  # those of kgalign.graph.SIGNALS that the model used
