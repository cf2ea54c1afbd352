"""The command line: a thin layer over the Python API.

Each command imports what it needs when it runs, so that `--help` answers at once.
"""

import atexit
import gc
import io
import sys
import time
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import kgalign
from kgalign.cli import aligning, resolving, results, reviewing, setup, updating
from kgalign.errors import InputError
from kgalign.runtime import launcher

_SECONDS_TO_BE_STOPPED = 10
_PLAIN: dict[str, Any] = {"rich_markup_mode": None, "no_args_is_help": True}

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    **_PLAIN,
)
datasets = typer.Typer(help="List and download the public benchmarks.", **_PLAIN)

for command in (
    aligning.demo,
    aligning.inspect,
    aligning.align,
    resolving.resolve,
    updating.update,
    results.evaluate,
    results.explain,
    results.report,
    reviewing.review,
    results.export,
    setup.config,
    setup.info,
):
    app.command()(command)
datasets.command("list")(setup.list_datasets)
datasets.command()(setup.fetch)
app.add_typer(datasets, name="datasets")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"kgalign {kgalign.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Find the entities that two knowledge graphs share. Start with `kgalign demo`."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 2 for bad input, and 1 for a failure such as a full disk."""
    launcher.share_the_machine()
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="kgalign")
    except InputError as error:
        _fail(error, str(error), 2)
    except OSError as error:
        bad_path = FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        _fail(error, message, 2 if isinstance(error, bad_path) else 1)
    except MemoryError as error:
        _fail(error, f"Out of memory. {error}".rstrip(), 1)
    except ImportError as error:
        if error.name != "kgalign.ops":
            raise
        _fail(error, str(error), 1)
    except RuntimeError as error:
        if not isinstance(error, getattr(sys.modules.get("torch"), "OutOfMemoryError", ())):
            raise
        advice = "To go on without it, run the same command with --resume --device cpu."
        _fail(error, f"The GPU is out of memory. {advice}\n{error}", 1)


def _skip_last_collection() -> None:
    """It would walk all of torch's objects for nothing. Triton would list its own as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def _fail(error: Exception, message: str, status: int) -> None:
    from kgalign.runtime import progress

    if not launcher.is_first():
        # The first process nearly always has the same error. When it has said so and left, torchrun
        # stops the others. Leaving sooner would have it stopped before it could speak.
        time.sleep(_SECONDS_TO_BE_STOPPED)
    progress.error("\n".join([message, *getattr(error, "__notes__", ())]))
    sys.exit(status)
