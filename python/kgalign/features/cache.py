"""Vectors from pretrained models, kept in the user's cache so that they are computed once."""

import hashlib

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from kgalign.errors import InputError
from kgalign.io.files import cache_folder, write_atomically
from kgalign.runtime import progress
from kgalign.runtime.checkpoints.state import Arrays


class Cache:
    """One file of named arrays in the folder `kind`. `key` is all that decides their values."""

    def __init__(self, kind: str, *key: object) -> None:
        name = hashlib.sha256(repr([*key]).encode()).hexdigest()
        self._path = cache_folder(kind) / f"{name}.safetensors"

    def read(self) -> Arrays:
        """An absent or damaged cache is an empty one."""
        try:
            return load_file(self._path)
        except (OSError, SafetensorError):
            return {}

    def write(self, arrays: Arrays) -> None:
        """A cache that can't be written costs time later, and stops nothing now."""
        try:
            with write_atomically(self._path) as stream:
                stream.write(save(dict(arrays)))
        except InputError as error:
            progress.warn(f"the vectors are not cached. {error}")
