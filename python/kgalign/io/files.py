"""Opening files, compressed or not, and writing them whole or not at all."""

import bz2
import codecs
import gzip
import hashlib
import io
import lzma
import os
import secrets
import shutil
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from kgalign.errors import InputError
from kgalign.io import limits

PathLike: TypeAlias = str | os.PathLike[str]

_COMPRESSIONS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_BLOCK_BYTES = 1 << 20


def as_path(source: object) -> Path | None:
    """The path that `source` names, or None if it is something in memory."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def cache_folder(kind: str) -> Path:
    """`kgalign/KIND` in the user's cache."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kgalign", kind)


def format_suffix(path: Path) -> str:
    """The extension that tells the format: ".ttl" for "a.TTL.gz"."""
    if path.suffix.lower() in _COMPRESSIONS:
        path = path.with_suffix("")
    return path.suffix.lower()


def find_files(folder: Path, *patterns: str) -> list[Path]:
    """The files that match any of the patterns, compressed or not. Hidden files don't count."""
    endings = ("", *_COMPRESSIONS)
    found = (path for name in patterns for end in endings for path in folder.glob(name + end))
    return sorted({path for path in found if path.is_file() and not path.name.startswith(".")})


def find_file(folder: Path, pattern: str) -> Path:
    """The file that a layout cannot do without."""
    if found := find_files(folder, pattern):
        return found[0]
    raise InputError(f"{folder}: the file {pattern} is missing.")


def require_file(path: Path) -> None:
    try:
        mode = path.stat().st_mode
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", str(error))
        raise InputError(f"{path}: {cause[:1].lower()}{cause[1:]}.") from None
    if not stat.S_ISREG(mode):
        raise InputError(f"{path}: expected a file, but this is a folder, a pipe or a device.")


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._rest = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def as_stream(blocks: Iterable[bytes]) -> io.BufferedReader:
    """A file whose contents are made as it is read."""
    return io.BufferedReader(_Blocks(blocks))


def read_blocks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: stream.read(_BLOCK_BYTES), b"")


def _unpacked(path: Path, file: BinaryIO, unpack: Callable[..., Any]) -> Iterator[bytes]:
    stream = unpack(file)
    for block in read_blocks(stream):
        limits.check_growth(path, stream.tell(), file.tell())
        yield block


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Read a file's contents, decompressed, from after its byte-order mark."""
    require_file(path)
    unpack = _COMPRESSIONS.get(path.suffix.lower())
    try:
        with path.open("rb") as file:
            stream = as_stream(_unpacked(path, file, unpack)) if unpack else file
            if stream.peek(3).startswith(codecs.BOM_UTF8):
                stream.read(3)
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: cannot be read: {error}.") from None


@contextmanager
def open_seekable(path: Path) -> Iterator[BinaryIO]:
    """For formats that are read out of order. A compressed file is held in memory."""
    with open_bytes(path) as stream:
        yield stream if stream.seekable() else io.BytesIO(stream.read())


def first_bytes(path: Path) -> bytes:
    """Enough of a file's start to tell which of two formats it has."""
    with open_bytes(path) as stream:
        return stream.read(1 << 16)


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def write_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the result there only if the block succeeds."""
    target = Path(path).expanduser()
    try:
        if target.parent == Path("/dev") or (target.exists() and not target.is_file()):
            with target.open("ab") as stream:  # Such as /dev/stdout, which must not be replaced.
                yield stream
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{secrets.token_hex(8)}.partial")
        try:
            with partial.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, partial)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from None


def write_text(path: PathLike, pieces: Iterable[str]) -> None:
    """Write UTF-8 atomically, compressed if the name says so."""
    compress = _COMPRESSIONS.get(Path(path).suffix.lower())
    with (
        write_atomically(path) as file,
        compress(file, "wb") if compress else nullcontext(file) as stream,
    ):
        stream.writelines(piece.encode() for piece in pieces)
