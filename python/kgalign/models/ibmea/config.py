"""IBMEA's settings."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class IbmeaConfig:
    """IBMEA's settings."""

    epochs: int = 200
    learning_rate: float = 6e-3
    decoder: Literal["info_nce", "bernoulli"] = "info_nce"
    self_training: bool = True
