"""Writing a command's --out."""

import filecmp
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kgalign.errors import InputError
from kgalign.runtime import atomic


@contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Give a draft to write, which becomes `path` unless that would lose what is there."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out the name of a file.")
    if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
        yield path
        return
    with atomic.replacing(path) as draft:
        yield draft
        occupied = path.exists() and path.stat().st_size > 0
        if occupied and not overwrite and not filecmp.cmp(draft, path, shallow=False):
            raise InputError(f"{path} already exists. Choose another name, or add --overwrite.")
