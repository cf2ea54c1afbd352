"""A folder of numbered checkpoints, each of which appears whole or not at all."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from kgalign.errors import InputError
from kgalign.runtime import atomic, progress
from kgalign.runtime.checkpoints import state

_NAME = re.compile(r"(\d+)-(.+)\.safetensors")
_DRAFT = "draft"  # a folder, because safetensors writes through temporary files of its own


class Checkpoint(NamedTuple):
    number: int
    name: str
    path: Path


def listed(folder: Path) -> list[Checkpoint]:
    """The folder's checkpoints, oldest first."""
    matches = ((_NAME.fullmatch(path.name), path) for path in folder.glob("*"))
    return sorted(Checkpoint(int(found[1]), found[2], path) for found, path in matches if found)


def latest(folder: Path) -> dict[str, Checkpoint]:
    """The newest checkpoint of each name."""
    return {each.name: each for each in listed(folder)}


def write(folder: Path, name: str, content: dict[str, Any]) -> None:
    """Add a checkpoint. The one that it supersedes stays until the next write, as a spare."""
    kept = latest(folder)
    arrays = state.flatten(content | {"beside": list(kept)})
    for spare in {*listed(folder)} - {*kept.values()}:
        spare.path.unlink()
    number = 1 + max((each.number for each in kept.values()), default=0)
    try:
        with atomic.scratch(folder / _DRAFT) as draft:
            state.write_checked(arrays, draft / name)
            atomic.publish(draft / name, folder / f"{number:06}-{name}.safetensors")
    except OSError as error:
        size = sum(array.nbytes for array in arrays.values())
        cause = f"can't write a checkpoint of {size / 1e6:,.1f} MB: {error.strerror}."
        raise OSError(error.errno, cause, str(folder)) from error


def read(path: Path) -> dict[str, Any]:
    """What was written, and under `beside` the names that had a checkpoint at the time."""
    try:
        return state.unflatten(state.read_checked(path))
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from error


def repair(folder: Path) -> None:
    """Go back to the last moment whose checkpoints are all sound, and warn of any that is not.

    Later checkpoints go too, since they may rest on the one that was lost.
    """
    names = latest(folder).keys()
    sound: set[Checkpoint] = set()
    while unchecked := {*latest(folder).values()} - sound:
        oldest = min(unchecked)
        try:
            _check(oldest.path, names)
            sound.add(oldest)
        except InputError as error:
            for each in reversed(listed(folder)):
                if each.number >= oldest.number:
                    each.path.unlink()
            start = "an earlier checkpoint" if listed(folder) else "the start"
            progress.warn(f"{error} Going on from {start}.")


def _check(path: Path, names: Collection[str]) -> None:
    for name in read(path)["beside"]:
        if name not in names:
            raise InputError(f"{path} needs the checkpoint called {name}, which is missing.")
