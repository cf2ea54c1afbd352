"""Opening files, compressed or not, and writing them whole or not at all."""

import bz2
import codecs
import gzip
import hashlib
import io
import lzma
import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import IO, Any, BinaryIO

import pyarrow as pa

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.runtime import atomic

type PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Member:
    """A file inside a zip archive."""

    archive: zipfile.ZipFile
    info: zipfile.ZipInfo

    @property
    def name(self) -> str:
        return PurePosixPath(self.info.filename).name

    def open(self, mode: str) -> IO[bytes]:
        return self.archive.open(self.info)

    def __str__(self) -> str:
        return f"{self.archive.filename}/{self.info.filename}"


type File = Path | Member


def _open_zstd(file: BinaryIO, mode: str = "rb") -> Any:
    if mode == "rb":
        return pa.CompressedInputStream(file, "zstd")
    # Arrow closes what it writes to, and the file is not ours to close.
    borrowed = SimpleNamespace(write=file.write, flush=file.flush, close=file.flush, closed=False)
    return pa.CompressedOutputStream(pa.PythonFile(borrowed, "w"), "zstd")


_COMPRESSIONS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
    ".zstd": _open_zstd,
}
_BLOCK_BYTES = 1 << 20
_READ_AHEAD = 1 << 17  # the most that a decompressor has read and not yet unpacked
_ENCRYPTED = 1


def as_path(source: object) -> Path | None:
    """The path that `source` names, or None if it is something in memory."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def cache_folder(kind: str) -> Path:
    """`kgalign/KIND` in the user's cache."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kgalign", kind)


def _compression(name: str) -> Callable[..., Any] | None:
    return _COMPRESSIONS.get(Path(name).suffix.lower())


def _uncompressed(file: File) -> Path:
    return Path(Path(file.name).stem if _compression(file.name) else file.name)


def format_suffix(file: File) -> str:
    """The extension that tells the format: ".ttl" for "a.TTL.gz"."""
    return _uncompressed(file).suffix.lower()


def stem(file: File) -> str:
    """The name without the extensions for format and compression: "a" for "a.ttl.gz"."""
    return _uncompressed(file).stem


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


def is_bounded(info: zipfile.ZipInfo) -> bool:
    """With any other method than these, zipfile unpacks past the size that a member declares."""
    return info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def open_zip(path: Path) -> list[Member]:
    """The files of an archive, if it is safe to unpack them."""
    require_file(path)
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot be read as a zip archive: {error}.") from None
    infos = [info for info in archive.infolist() if not info.filename.endswith("/")]
    check_growth(path, sum(info.file_size for info in infos))
    if not all(map(is_bounded, infos)) or any(info.flag_bits & _ENCRYPTED for info in infos):
        raise InputError(f"{path}: it is encrypted, or not compressed by deflate. Unpack it first.")
    if sum(info.compress_size for info in infos) > path.stat().st_size:
        raise InputError(f"{path}: cannot be read as a zip archive: its files overlap.")
    return [Member(archive, info) for info in infos]


def most_bytes(file: File, stored: int | None = None) -> int:
    """How many bytes a file may stand for: all of it, or its first `stored` bytes."""
    if isinstance(file, Member):
        free = limits.FREE_BYTES // len(file.archive.infolist())
        return free + limits.GROWTH * file.info.compress_size
    return limits.FREE_BYTES + limits.GROWTH * (file.stat().st_size if stored is None else stored)


def check_growth(file: File, size: int, stored: int | None = None) -> None:
    """Refuse a file that stands for `size` bytes, if that is more than `most_bytes`."""
    if size > most_bytes(file, stored):
        raise InputError(
            f"{file}: it expands to over {limits.GROWTH} times its size, which is the limit. "
            "If it is genuine, save it again without compression or abbreviations."
        )


class BlockStream(io.RawIOBase):
    """A file whose contents are made as it is read. One read takes from one block at most."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._rest = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def read_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_BLOCK_BYTES), b"")


def _unpacked(file: File, stored: Any) -> Iterator[bytes]:
    unpack, size = _compression(file.name), 0
    for block in read_blocks(unpack(stored) if unpack else stored):
        size += len(block)
        if unpack:
            unused = _READ_AHEAD if stored.peek(1) else 0
            check_growth(file, size, max(stored.tell() - unused, 0))
        yield block


@contextmanager
def open_bytes(file: File) -> Iterator[BinaryIO]:
    """Read a file's contents, decompressed, from after its byte-order mark."""
    if isinstance(file, Path):
        require_file(file)
    try:
        with file.open("rb") as stored:
            stream: Any = stored
            if isinstance(file, Member) or _compression(file.name):
                stream = io.BufferedReader(BlockStream(_unpacked(file, stored)))
            if stream.peek(3).startswith(codecs.BOM_UTF8):
                stream.read(3)
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{file}: cannot be read: {error}.") from None


@contextmanager
def open_seekable(file: File) -> Iterator[BinaryIO]:
    """For formats that are read out of order. A compressed file is held in memory."""
    with open_bytes(file) as stream:
        yield stream if stream.seekable() else io.BytesIO(stream.read())


def first_bytes(file: File) -> bytes:
    """Enough of a file's start to tell which of two formats it has."""
    with open_bytes(file) as stream:
        return stream.read(1 << 16)


def sha256(file: File) -> str:
    stream: Any
    with file.open("rb") as stream:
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
        with atomic.replacing(target) as draft, draft.open("wb") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from None


def write_text(path: PathLike, pieces: Iterable[str]) -> None:
    """Write UTF-8 atomically, compressed if the name says so."""
    compress = _compression(os.fspath(path))
    with (
        write_atomically(path) as file,
        compress(file, "wb") if compress else nullcontext(file) as stream,
    ):
        for piece in pieces:
            stream.write(piece.encode())
