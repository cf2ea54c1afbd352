"""Driving pyoxigraph: past the bad lines of a dump, and short of the nesting that crashes it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from kgalign.errors import InputError
from kgalign.graph import SetAside
from kgalign.io import limits
from kgalign.io.files import BlockStream, File, open_bytes
from kgalign.io.log import Log
from kgalign.runtime import progress

_OPENING = re.compile(rb"(?=<<\()")
_PIECE_BYTES = 1 << 16
"""A piece with a bad line is parsed again, in halves, so pieces are small."""
_BAD_SHARE = 0.01
"""Real dumps have far fewer bad lines. With more, the format or the encoding is wrong."""
_FEW_LINES, _BAD_SHARE_OF_FEW = 10, 0.25
"""In a small file, one slip is already more than that share."""
_LINES_TO_GIVE_UP = 1000
_LINES_SHOWN = 3


def cause_of(error: SyntaxError) -> str:
    return re.sub(r"^Parser error [^:]*: ", "", error.msg)[:300]


def parse(
    file: File, blocks: Iterable[bytes], syntax: Any, base: str | None = None
) -> Iterator[Any]:
    """The quads in some text. Deeply nested triples overflow the parser's stack.

    Brackets in comments and literals make the depth hard to count. But no quad comes out until the
    nesting closes, so it is enough to count the opening ones that went in since the last did.
    """
    import pyoxigraph as ox

    opened = 0

    def counted() -> Iterator[bytes]:
        nonlocal opened
        for block in blocks:
            for piece in _OPENING.split(block) if b"<<(" in block else [block]:
                # A block may also start in the middle of the brackets.
                opened += piece.startswith((b"<<(", b"<(", b"("))
                limits.check_count(file, opened, limits.NESTING, "nested triples")
                yield piece

    for quad in ox.parse(BlockStream(counted()), syntax, base_iri=base, lenient=True):  # type: ignore[arg-type]
        opened = 0
        yield quad


def parse_lines(file: File, syntax: Any, log: Log) -> Iterator[Any]:
    """The quads of N-Triples or N-Quads. A few bad lines are set aside, and many are an error."""
    return chain.from_iterable(_parse_pieces(file, syntax, log))


def _parse_pieces(file: File, syntax: Any, log: Log) -> Iterator[list[Any]]:
    import pyoxigraph as ox

    good, bad, number = 0, 0, 1
    faults: list[tuple[int, str, str]] = []

    def sound_quads(text: bytes, first: int, count: int) -> list[Any]:
        """The quads of `count` lines. If any is bad, each half is tried on its own."""
        nonlocal bad
        try:
            nests = b"<<(" in text
            quads = list(
                parse(file, [text], syntax) if nests else ox.parse(text, syntax, lenient=True)
            )
            # The lenient parser lets an IRI that is never closed run on into the next line.
            if count <= 1 or len(quads) >= count or not any(map(_spans_lines, quads)):
                return quads
        except SyntaxError as error:
            if count <= 1:
                if (bad := bad + 1) <= _LINES_SHOWN:
                    faults.append(
                        (first, cause_of(error), text[:200].decode(errors="replace").strip())
                    )
                return []
        lines = text.splitlines(keepends=True)
        half = len(lines) // 2
        above = sound_quads(b"".join(lines[:half]), first, half)
        return above + sound_quads(b"".join(lines[half:]), first + half, len(lines) - half)

    for piece in filter(None, _pieces(file)):
        count = (piece.count(b"\n") or piece.count(b"\r")) + (not piece.endswith((b"\n", b"\r")))
        quads = sound_quads(piece, number, count)
        good, number = good + len(quads), number + count
        if bad > max(_LINES_TO_GIVE_UP, good):
            break
        yield quads

    if not bad:
        return
    first, cause, text = faults[0]
    if bad > (good + bad) * (_BAD_SHARE_OF_FEW if bad <= _FEW_LINES else _BAD_SHARE):
        raise InputError(
            f"{file}:{first}: not valid {syntax.name}: {cause}. {bad:,} of the first "
            f"{good + bad:,} statements are bad, which is too many to set aside."
        )
    reason = f"lines that are not valid {syntax.name}"
    log.set_aside(SetAside(str(file), reason, bad, f"line {first}: {text}"))
    shown = (f"\n  line {line}: {cause}: {text!r}" for line, cause, text in faults)
    progress.warn(f"set aside from {file}: {bad:,} {reason}.{''.join(shown)}")


def _spans_lines(quad: Any) -> bool:
    from pyoxigraph import NamedNode

    return any(type(term) is NamedNode and "\n" in term.value for term in quad)


def _pieces(file: File) -> Iterator[bytes]:
    """Whole lines. A piece ends where a statement does, if it can: some literals have breaks."""
    with open_bytes(file) as stream:
        rest = b""
        while fresh := stream.read(max(_PIECE_BYTES, len(rest))):
            data = rest + fresh
            ends = ((data.rfind(mark), len(mark)) for mark in (b".\n", b".\r\n", b"\n", b"\r"))
            end = next((start + length for start, length in ends if start >= 0), 0)
            yield data[:end]
            rest = data[end:]
            limits.check_count(file, len(rest), limits.LINE_BYTES, "bytes a line")
        yield rest
