"""The commands about the installation: its versions, its settings and its data."""

import json
import platform
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import kgalign
from kgalign.cli.options import ConfigFile, Settings, argument, option, parse_settings

_LIBRARIES = ("torch", "numpy", "scipy", "pyarrow", "pyoxigraph")
_EXTRAS = {"sentence-transformers": "--text-model", "timm": "pictures", "h5py": ".h5 image vectors"}

DataFolder = Annotated[
    Path | None, option("FOLDER", "Where datasets are kept. Default: the user's cache.")
]


def info() -> None:
    """Show versions, and which kernels are in use and why."""
    from importlib import metadata

    from kgalign.cli import output

    rows = {"kgalign": kgalign.__version__}
    rows["python"] = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    for name in (*_LIBRARIES, *_EXTRAS):
        try:
            rows[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            rows[name] = "not installed" + (f" (for {_EXTRAS[name]})" if name in _EXTRAS else "")
    try:
        rows |= kgalign.ops.backend_info()
    finally:  # the versions matter most when the kernels don't load
        for name, value in rows.items():
            output.show(f"{name:<23}{value}")


def config(config_file: ConfigFile = None, settings: Settings = None) -> None:
    """Print every setting, as a file for --config."""
    from kgalign.config import SECTIONS, make_config

    chosen = make_config(config_file, parse_settings(settings))
    _print_table({key: value for key, value in chosen.to_dict().items() if key not in SECTIONS})
    for name in SECTIONS:
        print(f"\n[{name}]")
        _print_table(asdict(chosen.section(name)))


def _print_table(table: dict[str, Any]) -> None:
    for key, value in table.items():
        print(f"{key} = {json.dumps('none' if value is None else value, ensure_ascii=False)}")


def list_datasets(folder: DataFolder = None) -> None:
    """Show the benchmarks that can be fetched."""
    from kgalign.cli import output
    from kgalign.io import datasets

    width = max(map(len, datasets.CATALOGUE)) + 2
    for name, dataset in datasets.CATALOGUE.items():
        state = "  (fetched)" if datasets.is_fetched(name, folder) else ""
        output.show(f"{name:<{width}}{dataset.description}{state}")


def fetch(
    name: Annotated[str, argument("NAME", "A name from `kgalign datasets list`.")],
    folder: DataFolder = None,
) -> None:
    """Download and verify a benchmark, and print its folder."""
    from kgalign.cli import output
    from kgalign.io import datasets
    from kgalign.runtime import progress

    path = datasets.fetch(name, folder)
    progress.say(f"Please cite: {datasets.CATALOGUE[name].citation}")
    output.show(str(path))
