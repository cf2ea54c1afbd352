"""A run's settings: the defaults, then a TOML file, then single keys."""

from __future__ import annotations

import math
import os
import tomllib
import typing
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Any, Literal

from kgalign.errors import InputError, check_choice
from kgalign.graph import SIGNALS
from kgalign.linker import MATCHERS, Matcher
from kgalign.models import MODELS
from kgalign.outside import Outside

_SHIPPED = Path(__file__).parent / "configs"
SECTIONS = {name: model.config for name, model in MODELS.items()}
SECTIONS |= {name: matcher.config for name, matcher in MATCHERS.items()}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_OURS = {"model": [*MODELS, "none"], "matcher": [*MATCHERS]}
_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True)
class Config:
    """Everything that decides a run's result, apart from its inputs."""

    model: str = "ibmea"
    matcher: str = "evidence"
    without: tuple[str, ...] = ()
    """The signals to leave out."""
    min_confidence: float = 0.5
    """Links below this confidence are left out of the alignment."""
    cardinality: Literal["auto", "one-to-one", "one-to-many", "many-to-one", "many-to-many"] = (
        "auto"
    )
    """How many links an entity may have. "one-to-many" lets a left one have several."""
    seed: int = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    sections: Mapping[str, Any] = field(default_factory=dict)
    """The settings of each model and matcher whose defaults were changed, under its name.
    One that was given as an object is here too, as an `Outside`."""
    types: tuple[str, ...] = ()
    """Link only entities of these classes or tables. The rest are still evidence."""

    def __post_init__(self) -> None:
        for role, names in _OURS.items():
            if not isinstance(self.sections.get(getattr(self, role)), Outside):
                check_choice(role, getattr(self, role), names)
        for signal in self.without:
            check_choice("signal", signal, SIGNALS)
        if self.model == "none" and self.matcher_entry.needs_model:
            raise InputError(
                f"The {self.matcher} matcher compares embeddings, so it needs a model. "
                "Choose a model, or the evidence matcher."
            )
        if "many" in self.cardinality and self.matcher in MATCHERS.keys() - {"evidence"}:
            raise InputError(
                f"The {self.matcher} matcher gives only one-to-one links. For duplicates, and to "
                "resolve sources, use the evidence matcher."
            )
        check_confidence(self.min_confidence)
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be between 0 and {2**32 - 1}, not {self.seed}.")

    @property
    def matcher_entry(self) -> Matcher:
        """What there is to know of the matcher before its code loads."""
        if isinstance(given := self.section(self.matcher), Outside):
            function = "kgalign.linker.outside:match"
            return Matcher(Outside, function, needs_model=False, signals=given.signals)
        return MATCHERS[self.matcher]

    def section(self, name: str) -> Any:
        """The settings of a model or a matcher."""
        return self.sections.get(name) or SECTIONS[name]()

    def to_dict(self) -> dict[str, Any]:
        """Every setting in force, in the shape of a configuration file."""
        general = {key: getattr(self, key) for key in _keys(Config)}
        in_use = [name for name in (self.model, self.matcher) if name != "none"]
        sections = {name: self.section(name) for name in in_use}
        return general | {
            name: dict(each.settings) if isinstance(each, Outside) else asdict(each)
            for name, each in sections.items()
        }


def make_config(
    base: Config | str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Config:
    """Apply `settings`, such as `{"ibmea.epochs": 200}`, to a `Config` or a TOML file.

    The file may also be the name of a shipped one. A value may be given as text, as it would be
    typed on the command line. `options` are top-level settings, where None means not given.
    Among them, the model and the matcher may be objects.
    """
    values: dict[str, Any] = {}
    outside = _take_objects(options)
    if isinstance(base, Config):
        values = {key: getattr(base, key) for key in _keys(Config)}
        for name, section in base.sections.items():
            if isinstance(section, Outside):
                outside.setdefault(name, section)
            else:
                values |= dotted({name: asdict(section)})
    elif base is not None:
        values = _read_file(Path(base))
    settings = _checked(settings or {})
    given = _checked({key: value for key, value in options.items() if value is not None})
    for key in given.keys() & settings.keys():
        if given[key] != settings[key]:
            raise InputError(f"{key} is given twice, as {given[key]!r} and {settings[key]!r}.")
    values |= settings | given

    general: dict[str, Any] = {}
    tables: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        name, _, setting = key.rpartition(".")
        (tables.setdefault(name, {}) if name else general)[setting] = value
    sections = {name: _section(name, tables[name]) for name in tables}
    return Config(**general, sections=sections | outside)


def _take_objects(options: dict[str, Any]) -> dict[str, Outside]:
    """The model and the matcher, if they are objects. Their names take their place."""
    found: dict[str, Outside] = {}
    for role in _OURS:
        if not isinstance(given := options.get(role), str | None):
            given = given if isinstance(given, Outside) else Outside.of(role, given)
            if given.name in {*SECTIONS, *_keys(Config), *found, "none"}:
                raise InputError(f"{given.name!r} is taken. Give the {role} another `name`.")
            options[role], found[given.name] = given.name, given
    return found


def recorded_config(record: Mapping[str, Any]) -> Config:
    """The reverse of `Config.to_dict`. A run also records how it was loaded, which is left out."""
    settings = {key: record[key] for key in record.keys() & {*_keys(Config), *SECTIONS}}
    outside = {
        role: Outside(record[role], record[record[role]])
        for role, names in _OURS.items()
        if record[role] not in names
    }
    return make_config(None, settings, **outside)


def shipped_configs() -> list[str]:
    """The names that stand for the configuration files inside the package."""
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def check_confidence(min_confidence: float) -> None:
    """Raise unless the threshold is a probability."""
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence must be between 0 and 1, not {min_confidence}.")


def _keys(cls: type) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    return {each.name: hints[each.name] for each in fields(cls) if each.name != "sections"}


def dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Mapping) and (value or key in SECTIONS):
            flat |= dotted(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _read_file(path: Path) -> dict[str, Any]:
    if not path.exists():
        if str(path) not in shipped_configs():
            shipped = ", ".join(shipped_configs())
            raise InputError(f"{path}: no such file. The shipped configurations are {shipped}.")
        path = _SHIPPED / f"{path}.toml"
    try:
        return _checked(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings under dotted keys, each known and of its declared type."""
    known = _keys(Config) | dotted({name: _keys(cls) for name, cls in SECTIONS.items()})
    checked = {}
    for key, value in dotted(settings).items():
        if key not in known:
            raise InputError(f"Unknown setting {key!r}. {_suggestion(key, known)}")
        try:
            checked[key] = _convert(value, known[key])
        except (ValueError, OverflowError):
            raise InputError(f"{key} must be {_describe(known[key])}, not {value!r}.") from None
    return checked


def _suggestion(key: str, known: Collection[str]) -> str:
    close = [each for each in known if each.endswith(f".{key}")] or get_close_matches(key, known, 1)
    if close:
        return f"Did you mean {' or '.join(close)}?"
    return "`kgalign config` lists the settings."


def _section(name: str, values: dict[str, Any]) -> Any:
    try:
        return SECTIONS[name](**values)
    except InputError as error:
        raise InputError(f"In the {name} settings: {error}") from error


def _convert(value: Any, kind: Any) -> Any:
    """`value` as the type `kind`, or a ValueError."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (UnionType, typing.Union):
        return None if value in (None, "none") else _convert(value, arguments[0])
    if origin is tuple:
        if isinstance(value, str):
            value = [item.strip(" \"'") for item in value.strip("[]").split(",") if item.strip()]
        if isinstance(value, list | tuple | set | frozenset):
            return tuple(_convert(item, arguments[0]) for item in value)
    elif origin is Literal:
        for choice in arguments:
            if str(value) == str(choice):
                return choice
    elif kind is bool:
        if str(value).lower() in _BOOLEANS:
            return _BOOLEANS[str(value).lower()]
    elif kind in (int, float):
        # Going through text refuses True as a number, and 2.5 as a whole one.
        if math.isfinite(number := kind(str(value))):
            return number
    elif isinstance(value, str | os.PathLike):
        return os.fspath(value)
    raise ValueError(value)


def _describe(kind: Any) -> str:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Literal:
        return f"one of {', '.join(map(str, arguments))}"
    if origin is tuple:
        return f"a list, each item {_describe(arguments[0])}"
    return f"{_describe(arguments[0])}, or none" if origin else _KINDS[kind]
