"""Arguments and options that several commands share."""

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


RunFolder = Annotated[Path, argument("RUN", "The folder that `kgalign align` wrote.")]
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


def parse_settings(assignments: list[str] | None) -> dict[str, str]:
    """Split each KEY=VALUE."""
    settings = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(
                f"--set takes KEY=VALUE, such as ibmea.epochs=200, not {assignment!r}."
            )
        settings[key.strip()] = value.strip()
    return settings
