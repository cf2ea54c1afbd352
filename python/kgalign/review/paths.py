"""Where a review's files go, and the command that makes a run of them."""

from pathlib import Path
from shlex import join


def beside(folder: Path, ending: str) -> Path:
    """A path that is named after a run, and is outside its folder."""
    folder = folder.resolve() if folder.name in ("", "..") else folder
    return folder.with_name(f"{folder.name}-{ending}")


def reviewed(folder: Path) -> Path:
    return beside(folder, "reviewed")


def update_command(folder: Path, answers: Path) -> str:
    files = map(str, (folder, "--review", answers, "--out", reviewed(folder)))
    return join(["kgalign", "update", *files])
