"""OTEA's settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OteaConfig:
    """OTEA's settings."""

    epochs: int = 150
    dimension: int = 100
    dual: bool = True
    self_training: bool = True
