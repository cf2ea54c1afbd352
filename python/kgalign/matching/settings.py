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
