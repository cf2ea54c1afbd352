"""The settings that every model shares."""

import math
from dataclasses import dataclass, fields
from typing import Literal, get_args

from kgalign.errors import InputError


@dataclass(frozen=True)
class TrainingConfig:
    """How long to train, and what to do at the checks between epochs."""

    epochs: int = 120
    check_every: int = 6
    """Epochs between checks. A check scores the validation links and renews the pseudo-links."""
    self_training: bool = True
    """Also train on the pseudo-links that each check finds among the unlinked entities."""
    pseudo_links: Literal["mutual", "assigned"] = "mutual"
    """Mutual nearest neighbours at two checks running, or the likely pairs of an assignment."""
    self_training_start: float = 0.1
    """The share of the epochs that comes before the first search for pseudo-links."""
    patience: int = 0
    """Stop after this many checks with no better validation MRR, and keep the best. 0: never."""
    validation_share: float = 0.1
    """The share of the seeds to hold out, if validation links are needed and the task has none."""

    @property
    def signals(self) -> tuple[str, ...]:
        """Those of `kgalign.graph.SIGNALS` that the model can use with these settings."""
        return ("structure",)

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, int | float) and not 0 <= value < math.inf:
                raise InputError(f"{field.name} must be finite and 0 or more, not {value}")
            if (choices := get_args(field.type)) and value not in choices:
                raise InputError(f"{field.name} must be one of {', '.join(choices)}, not {value!r}")
        self._require_positive("epochs", "check_every")
        self._require_below_one("self_training_start", "validation_share")

    def _require_positive(self, *names: str) -> None:
        for name in names:
            if getattr(self, name) == 0:
                raise InputError(f"{name} must be above 0")

    def _require_below_one(self, *names: str) -> None:
        for name in names:
            if getattr(self, name) >= 1:
                raise InputError(f"{name} must be below 1, not {getattr(self, name)}")
