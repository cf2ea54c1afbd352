"""Putting a run's files in place without ever leaving half a run, or losing anything else."""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kgalign.errors import InputError

RECORD = "run.json"
METRICS = "metrics.json"
REPORT = "report.html"
STATE = "state"
FORMAT = "kgalign-run"

_STAGING = ".kgalign-partial-"
# What a run may hold that the run replacing it does not always bring along.
_OPTIONAL = (
    METRICS,
    REPORT,
    "correspondences.tsv",
    "embeddings.safetensors",
    "weights.safetensors",
)


def is_run(folder: Path) -> bool:
    """Whether kgalign wrote this folder. Other programs write files called run.json, too."""
    try:
        return json.loads((folder / RECORD).read_bytes())["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return False


def check_destination(folder: Path, overwrite: bool = False) -> None:
    """Raise unless a run can be saved as `folder`. Call this before the work, not only after."""
    if is_run(folder):
        if not overwrite:
            raise InputError(
                f"{folder} already holds a run. Choose another folder, or add --overwrite."
            )
    elif folder.is_dir():
        if any(not entry.name.startswith(_STAGING) for entry in folder.iterdir()):
            raise InputError(
                f"{folder} is not empty and is not a run. Choose a new or empty folder."
            )
    elif os.path.lexists(folder):
        raise InputError(f"{folder} exists and is not a folder. Choose a new or empty folder.")
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        os.rmdir(tempfile.mkdtemp(prefix=_STAGING, dir=nearest))
    except OSError as error:
        raise InputError(f"{folder}: can't write in {nearest}: {error.strerror}.") from error


@contextmanager
def staged(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Give an empty folder to fill, whose files become `folder` if the block ends well.

    A new folder appears in one rename. An existing one stays where it is, since it may be a mount
    point or hold the user's own files, and is not a run while its files are being swapped.
    """
    check_destination(folder, overwrite)
    exists = folder.exists()
    staging = (folder if exists else folder.parent) / f"{_STAGING}{uuid.uuid4().hex}"
    staging.mkdir(parents=True)
    try:
        yield staging
        for path in staging.rglob("*"):
            _flush(path)
        check_destination(folder, overwrite)
        if exists:
            _swap(staging, folder)
        else:
            staging.rename(folder)
        _flush(folder if exists else folder.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _swap(staging: Path, folder: Path) -> None:
    """Move the old run's files out, its record first, and the new run's in, its record last."""
    incoming = sorted((path.name for path in staging.iterdir()), key=lambda name: name == RECORD)
    replaced = staging / "replaced"
    replaced.mkdir()
    moves = [
        (folder / name, replaced / name)
        for name in dict.fromkeys([RECORD, *incoming, *_OPTIONAL])
        if os.path.lexists(folder / name)
    ]
    moves += [(staging / name, folder / name) for name in incoming]
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if not os.path.lexists(source):
                target.rename(source)
        raise


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
