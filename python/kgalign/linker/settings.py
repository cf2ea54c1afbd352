"""The matchers' settings."""

from dataclasses import dataclass

from kgalign.errors import InputError


@dataclass(frozen=True)
class GreedyConfig:
    """Mutual nearest neighbours by cosine."""

    candidates: int = 10
    """How many candidates the run keeps for each entity."""

    def __post_init__(self) -> None:
        if self.candidates < 1:
            raise InputError("candidates must be at least 1")


@dataclass(frozen=True)
class CslsConfig(GreedyConfig):
    """Mutual nearest neighbours by CSLS, which marks down entities that are near to everything."""

    k: int = 3
    """How many neighbours measure an entity's hubness."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.k < 1:
            raise InputError("k must be at least 1")


@dataclass(frozen=True)
class SinkhornConfig(GreedyConfig):
    """Joint assignment on the embeddings' cosines."""

    held_back: float = 0.1
    """The share of the seed links that fits the scores and the confidence, and not the model."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.held_back <= 0.5:
            raise InputError("held_back must be above 0 and at most 0.5")


@dataclass(frozen=True)
class EvidenceConfig(SinkhornConfig):
    """Joint assignment on neighbours, values, names and the embeddings, in rounds."""

    held_back: float = 0.4
    rounds: int = 16
    """The most rounds before the model is trained. They end once the links stop growing."""
    final_rounds: int = 16
    """The most rounds after the held-back links are given back."""
    text_model: str | None = None
    """A sentence-transformers model for the names: its name on the hub, or a folder."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("rounds", "final_rounds"):
            if getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1")
