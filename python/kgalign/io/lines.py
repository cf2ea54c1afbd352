"""A text file as blocks of lines."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.files import BlockStream, File, open_bytes, read_blocks

BLOCK_BYTES = 4 << 20


def not_text(where: object, encoding: str = "utf-8") -> InputError:
    return InputError(
        f"{where}: this is not {encoding.upper()} text. Save the file as UTF-8. (For a graph's "
        'table, a schema may name its encoding instead, as in: encoding = "windows-1252")'
    )


def _in_utf8(file: File, stream: BinaryIO, encoding: str) -> Iterator[bytes]:
    line = 1
    try:
        for text in codecs.iterdecode(read_blocks(stream), encoding):
            line += text.count("\n")
            yield text.encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise not_text(f"{file}:{line}", encoding) from None


def line_blocks(file: File, encoding: str = "utf-8", blocks: int = 1) -> Iterator[pa.StringArray]:
    """The file's lines with their line ends, in arrays of about so many times `BLOCK_BYTES`."""
    with open_bytes(file) as stream:
        if encoding != "utf-8":
            stream = io.BufferedReader(BlockStream(_in_utf8(file, stream, encoding)))
        rest, newline, number = b"", b"", 1
        while (fresh := stream.read(blocks * BLOCK_BYTES)) or rest:
            data = rest + fresh
            if not newline:  # Lines end in CR only where the file's start has no LF.
                newline = b"\n" if b"\n" in data else b"\r" if b"\r" in data[:-1] else b""
            ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(newline or b"\n")) + 1
            offsets = np.r_[0, ends if fresh else len(data)].astype(np.int32)
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
            lines = pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)
            rest = data[offsets[-1] :]
            try:
                str(memoryview(data)[: offsets[-1]], "utf-8")
            except UnicodeDecodeError as error:
                line = number + np.searchsorted(offsets, error.start, "right") - 1
                raise not_text(f"{file}:{line}") from None
            if number == 1 and b"\0" in data[:4]:  # UTF-16 with no mark is valid UTF-8.
                raise not_text(f"{file}:1")
            lengths = np.diff(offsets, append=len(data))
            where = f"{file}:{number + lengths.argmax()}"
            limits.check_count(where, int(lengths.max()), limits.LINE_BYTES, "bytes a line")
            number += len(lines)
            if codecs.BOM_UTF8[:1] in data:  # Files that were joined keep their marks.
                lines = pc.utf8_ltrim(lines, "\ufeff")
            if len(lines):
                yield lines


def joined(lines: pa.StringArray) -> bytes:
    """The text of some lines."""
    _, offsets, data = lines.buffers()
    ends = np.frombuffer(offsets, np.int32, len(lines) + 1, 4 * lines.offset)
    return data[int(ends[0]) : int(ends[-1])].to_pybytes()
