"""Arguments and options that several commands share."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from kgalign.errors import InputError


def option(metavar: str, help: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def argument(metavar: str, help: str) -> Any:
    """A positional argument."""
    return typer.Argument(metavar=metavar, help=help, show_default=False)


RunFolder = Annotated[Path, argument("RUN", "The folder that `kgalign align` or `resolve` wrote.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is at --out.")]
Resume = Annotated[
    bool, typer.Option("--resume", help="Go on with this same job at --out, from where it stopped.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ConfigFile = Annotated[
    Path | None,
    option("FILE.toml", "Settings, or the name of a shipped file such as ibmea-paper.", "--config"),
]
Settings = Annotated[
    list[str] | None,
    option("KEY=VALUE", "One setting, such as ibmea.epochs=200. See `kgalign config`.", "--set"),
]
Device = Annotated[str | None, option("auto|cpu|cuda", "Where to compute. Default: auto.")]
Seed = Annotated[int | None, option("N", "Fixes every random choice. Default: 0.")]
Threshold = Annotated[
    float | None, option("P", "Keep the links with at least this confidence. Default: the run's.")
]


NewRun = Annotated[Path, option("RUN", "The folder to write: new, or empty.")]
KnownLinks = Annotated[Path | None, option("FILE", "Pairs that are known to be the same, or not.")]
Reviews = Annotated[
    list[Path] | None, option("FILE", "A filled-in file from `kgalign review`. Repeatable.")
]
Model = Annotated[
    str | None, option("ibmea|otea|none", "What learns the embeddings. Default: ibmea.")
]
Without = Annotated[
    list[str] | None,
    option("A,B", "Leave out structure, relations, attributes, values, names or images."),
]
MinConfidence = Annotated[
    float | None, option("P", "Keep the links with at least this confidence. Default: 0.5.")
]
Types = Annotated[
    list[str] | None,
    option("A,B", "Link only entities of these classes or tables. The rest are still evidence."),
]
TextModel = Annotated[
    str | None, option("NAME", "A sentence-transformers model that compares names too.")
]
LeftSchema = Annotated[
    Path | None, option("FILE", "How to read LEFT: an edited file from `kgalign inspect`.")
]
RightSchema = Annotated[Path | None, option("FILE", "The same, for RIGHT.")]
LeftAttributes = Annotated[Path | None, option("FILE", "LEFT's values, in a table.")]
RightAttributes = Annotated[Path | None, option("FILE", "The same, for RIGHT.")]
Schemas = Annotated[
    list[str] | None,
    option("[SOURCE=]FILE", "How to read one source, or all: from `kgalign inspect`.", "--schema"),
]
NoMemoryCheck = Annotated[
    bool, typer.Option("--no-memory-check", help="Start a job that seems too large to fit.")
]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show warnings, but no progress.")]


def parse_schemas(assignments: list[str] | None, sources: Collection[str]) -> dict[str, str]:
    """The file for each source that has one. A later one overrules an earlier one."""
    schemas: dict[str, str] = {}
    for assignment in assignments or ():
        source, equals, file = assignment.rpartition("=")
        schemas |= dict.fromkeys([source] if equals else sources, file)
    return schemas


def parse_settings(assignments: list[str] | None, text_model: str | None = None) -> dict[str, str]:
    """Split each KEY=VALUE."""
    settings = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(
                f"--set takes KEY=VALUE, such as ibmea.epochs=200, not {assignment!r}."
            )
        settings[key.strip()] = value.strip()
    return settings | ({} if text_model is None else {"evidence.text_model": text_model})


def as_typed(text: str) -> str:
    """An argument as UTF-8. Under an ASCII locale, Python leaves its other bytes undecoded."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
