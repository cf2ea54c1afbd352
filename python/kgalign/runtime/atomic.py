"""Writing a file or a folder so that it appears whole or not at all, even if the power fails."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A folder that may be written but not listed, and a file system that can't flush folders.
_CANNOT_FLUSH = (errno.EACCES, errno.EINVAL)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, with the name of `path`. If the block succeeds, it becomes that file.

    A symbolic link is followed, and a file that is replaced keeps its permissions.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch(target.with_name(f".kgalign-{secrets.token_hex(8)}"), mode=0o700) as folder:
        yield (draft := folder / path.name)
        if target.exists():
            shutil.copymode(target, draft)
        publish(draft, target)


@contextmanager
def scratch(folder: Path, mode: int = 0o777) -> Iterator[Path]:
    """Make a folder for drafts, and delete whatever is left of it at the end."""
    try:
        folder.mkdir(mode, exist_ok=True)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def publish(draft: Path, target: Path) -> None:
    """Move a finished file or folder to its place, once all of it is on the disk."""
    for path in (*draft.rglob("*"), draft):
        flush(path)
    draft.rename(target)
    flush(target.parent)


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if not (error.errno in _CANNOT_FLUSH and path.is_dir()):
            raise
