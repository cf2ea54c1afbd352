"""A model or a matcher from outside the package, which `align` was given as an object."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from kgalign.errors import InputError, check_choice
from kgalign.graph import SIGNALS

_METHODS = {"model": "train", "matcher": "match"}


@dataclass(frozen=True)
class Outside:
    """It stands in a `Config` where the settings of one of ours would."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What the run records of it, and what a resumed job must repeat."""
    signals: tuple[str, ...] = SIGNALS
    given: Any = None
    """The object itself, which a stored run does not keep."""

    @classmethod
    def of(cls, role: str, given: object) -> Self:
        """Check an object that is to be the "model" or the "matcher"."""
        if isinstance(given, type):
            raise InputError(f"The {role} is a class. Give an object of it: {given.__name__}().")
        name = str(getattr(given, "name", type(given).__name__))
        if not callable(getattr(given, _METHODS[role], None)):
            raise InputError(
                f"The {role} must be a name, or an object with a `{_METHODS[role]}` method, which "
                f"{name} lacks."
            )
        signals = tuple(getattr(given, "signals", SIGNALS))
        for signal in signals:
            check_choice("signal", signal, SIGNALS)
        try:
            settings = json.loads(json.dumps(dict(getattr(given, "settings", {})), allow_nan=False))
        except (TypeError, ValueError) as error:
            raise InputError(f"{name}.settings must be a dict that JSON holds: {error}") from error
        return cls(name, settings, signals, given)

    def call(self, role: str, *arguments: Any, **options: Any) -> Any:
        """Call its `train` or its `match`."""
        if self.given is None:
            raise InputError(f"{self.name} was given as an object. Give it to `align` again.")
        return getattr(self.given, _METHODS[role])(*arguments, **options)
