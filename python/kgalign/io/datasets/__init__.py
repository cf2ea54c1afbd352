"""The catalogue of public benchmarks, and their verified download."""

import hashlib
import os
import tomllib
from dataclasses import dataclass
from http.client import HTTPException
from importlib.resources import files
from pathlib import Path
from urllib.request import urlopen

from kgalign.errors import InputError, check_choice
from kgalign.io import limits
from kgalign.io.files import PathLike, cache_folder, write_atomically
from kgalign.runtime import atomic
from kgalign.runtime.progress import bar, track

_HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Dataset:
    description: str
    citation: str
    origin: str
    """The repository, the commit, and the folder in it."""
    files: dict[str, str]
    """Each file's git blob id, by its path in that folder."""


CATALOGUE = {
    name: Dataset(**entry)
    for name, entry in tomllib.loads(
        files(__name__).joinpath("catalogue.toml").read_text("utf-8")
    ).items()
}


def is_fetched(name: str, folder: PathLike | None = None) -> bool:
    """Whether all of a dataset's files are there. Only `fetch` checks what is in them."""
    target = _location(name, folder)
    return all((target / path).is_file() for path in CATALOGUE[name].files)


def fetch(name: str, folder: PathLike | None = None, *, mirror: str | None = None) -> Path:
    """Download a dataset into `folder`/`name`, and return that path.

    The dataset's folder appears only once every file is verified. Files that were verified before
    an interruption are not downloaded again, and a file that has been lost is restored.

    Args:
        name: A key of `CATALOGUE`.
        folder: By default, `kgalign/datasets` in the user's cache.
        mirror: An address to use in place of GitHub's; by default `$KGALIGN_MIRROR`, if set.
    """
    target = _location(name, folder)
    dataset = CATALOGUE[name]
    host = (mirror or os.environ.get("KGALIGN_MIRROR") or _HOST).rstrip("/")
    staging = target if target.exists() else target.with_name(f".{name}.partial")
    for path, blob_id in track(dataset.files.items(), f"Fetching {name}"):
        file = staging / path
        if not file.is_file():
            content = _download(f"{host}/{dataset.origin}/{path}", blob_id)
            with write_atomically(file) as stream:
                stream.write(content)
        elif _blob_id(file.read_bytes()) != blob_id:
            # Downloads never leave a wrong file, so this one may hold someone's own changes.
            raise InputError(
                f"{file} differs from the published file. Move or delete it, and fetch again."
            )
    if staging == target:
        return target
    try:
        atomic.publish(staging, target)
    except OSError as error:
        if not is_fetched(name, folder):  # Else another process has just done the same.
            raise InputError(f"{target}: cannot be written: {error.strerror}.") from None
    return target


def _location(name: str, folder: PathLike | None) -> Path:
    check_choice("dataset", name, CATALOGUE)
    return Path(folder or cache_folder("datasets")).expanduser() / name


def _download(url: str, blob_id: str) -> bytearray:
    content = bytearray()
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            size = int(response.headers.get("Content-Length", 0))
            with bar(url.rpartition("/")[2], size or None) as progress:
                while chunk := response.read(1 << 18):
                    content += chunk
                    progress.advance(len(chunk))
                    limits.check_count(url, len(content), limits.DOWNLOAD_BYTES, "bytes")
    except InputError:
        raise
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"{url}: the download failed: {error}. Fetch again to resume.") from None
    if len(content) < size:
        raise InputError(
            f"{url}: the download was cut off at {len(content):,} of {size:,} bytes. "
            "Fetch again to resume."
        )
    if _blob_id(content) != blob_id:
        raise InputError(f"{url}: this is not the published file: its checksum differs.")
    return content


def _blob_id(content: bytes | bytearray) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
