"""A run's folder: one writer at a time, never half a run, and nothing else ever lost.

Whenever its writer is killed, the folder holds the run from before or the new one, whole. The new
run's files pass through three hidden folders, whose name says what is left to do with them.
"""

import errno
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kgalign.errors import InputError
from kgalign.runtime.atomic import flush, publish, scratch
from kgalign.runtime.locks import exclusive

RECORD = "run.json"
METRICS = "metrics.json"
REPORT = "report.html"
STATE = "state"
CHECKPOINT = "checkpoint"
JOB = "kgalign-job.json"
FORMAT = "kgalign-run"

_OWN = ".kgalign-"
_LOCK = f"{_OWN}lock"
_PARTIAL = f"{_OWN}partial"  # being written or deleted, and of no use to anyone else
_COMPLETE = f"{_OWN}complete"  # a whole run; what it replaces is being deleted
_ARRIVING = f"{_OWN}arriving"  # the files that have yet to move to their place
# What a run may hold that the run replacing it does not always bring along.
_OPTIONAL = (
    METRICS,
    REPORT,
    "correspondences.tsv",
    "clusters.tsv",
    "changes.tsv",
    "embeddings.safetensors",
    "weights.safetensors",
)


def is_run(folder: Path) -> bool:
    """Whether kgalign wrote this folder. Other programs write files called run.json, too."""
    try:
        return json.loads((folder / RECORD).read_bytes())["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return False


def is_unfinished(folder: Path) -> bool:
    """Whether a job has begun here and not ended. The run that it will replace may be here too."""
    return (folder / CHECKPOINT / JOB).exists()


@contextmanager
def claimed(folder: Path, *, overwrite: bool = False, resume: bool = False) -> Iterator[None]:
    """Be the only writer of the folder, which is made if need be, and removed if it stays empty."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} exists and is not a folder. Choose a new or empty folder.")
    with _locked(folder):
        _finish_move(folder)
        if is_unfinished(folder):
            if not (overwrite or resume):
                raise InputError(
                    f"{folder} holds an unfinished run. Add --resume to go on with it, or "
                    "--overwrite to start again."
                )
        elif is_run(folder):
            if not (overwrite or resume):
                raise InputError(
                    f"{folder} already holds a run. Choose another folder, or add --overwrite."
                )
            if overwrite and os.path.lexists(folder / CHECKPOINT):
                raise InputError(f"{folder / CHECKPOINT} is not kgalign's. Move it out of the way.")
        elif any(not entry.name.startswith(_OWN) for entry in folder.iterdir()):
            raise InputError(
                f"{folder} is not empty and is not a run. Choose a new or empty folder."
            )
        yield


@contextmanager
def new_run(folder: Path) -> Iterator[Path]:
    """Give an empty folder to fill, whose files become the claimed folder's run at the end."""
    with _draft(folder, _COMPLETE) as draft:
        yield draft
    _finish_move(folder)


@contextmanager
def new_checkpoint(folder: Path) -> Iterator[Path]:
    """Give an empty folder to fill, which replaces the claimed folder's checkpoint."""
    drop_checkpoint(folder)
    with _draft(folder, CHECKPOINT) as draft:
        yield draft


def drop_checkpoint(folder: Path) -> None:
    """Forget the claimed folder's unfinished job."""
    if is_unfinished(folder):
        _delete(folder / CHECKPOINT)


def recover(folder: Path) -> None:
    """Put a whole run in its place, if its writer was killed while doing so."""
    if (folder / _COMPLETE).exists() or (folder / _ARRIVING).exists():
        with _locked(folder):
            _finish_move(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Refuses if another process holds the folder."""
    lock = folder / _LOCK
    new_folders = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    with ExitStack() as undo:
        undo.callback(_remove_if_empty, new_folders)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            file = undo.enter_context(lock.open("a"))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise InputError(f"{folder}: can't write there: {error.strerror}.") from error
        advice = ""
        try:
            undo.enter_context(exclusive(file, wait=False))
            # A writer deletes the file as it leaves, and a lock on that one would bar nobody.
            alone = os.path.samestat(os.fstat(file.fileno()), lock.stat())
        except BlockingIOError as error:
            alone = False
            advice = f" If it has ended, delete {error.filename}." if error.filename else ""
        except FileNotFoundError:
            alone = False
        if not alone:
            raise InputError(
                f"Another process is writing to {folder}. Wait for it, or choose another folder."
                + advice
            )
        undo.callback(lock.unlink, missing_ok=True)
        yield


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _draft(folder: Path, name: str) -> Iterator[Path]:
    try:
        with scratch(folder / _PARTIAL) as draft:
            yield draft
            publish(draft, folder / name)
    except OSError as error:
        cause = f"can't write the run: {error.strerror or error}."
        raise OSError(error.errno, cause, str(folder)) from error


def _finish_move(folder: Path) -> None:
    """Every step can be repeated. The old record goes first, and the new one comes last."""
    complete, arriving = folder / _COMPLETE, folder / _ARRIVING
    shutil.rmtree(folder / _PARTIAL, ignore_errors=True)
    if complete.exists():
        for name in (RECORD, *os.listdir(complete), *_OPTIONAL):
            _delete(folder / name)
        drop_checkpoint(folder)
        flush(folder)
        complete.rename(arriving)
        flush(folder)
    if arriving.exists():
        for name in sorted(os.listdir(arriving), key=lambda name: name == RECORD):
            (arriving / name).rename(folder / name)
        arriving.rmdir()
        flush(folder)


def _delete(path: Path) -> None:
    """A folder leaves its place in one step."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path.rename(path.with_name(_PARTIAL)))
    else:
        path.unlink(missing_ok=True)
