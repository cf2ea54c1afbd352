"""XML through expat, which decodes it, bounds its entities, and names the line of a fault."""

import io
from collections.abc import Iterator
from typing import Any, NoReturn
from xml.parsers import expat
from xml.sax.saxutils import XMLGenerator

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.files import File, open_bytes, read_blocks


def feed(path: File, parser: Any) -> Iterator[None]:
    """Give a file to an expat parser that has element handlers, pausing after each block."""
    start, end = parser.StartElementHandler, parser.EndElementHandler
    depth = last_tag = size = 0

    def where() -> str:
        return f"{path}:{parser.CurrentLineNumber}"

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, last_tag
        depth, last_tag = depth + 1, parser.CurrentByteIndex
        if depth + len(attributes) > limits.NESTING:
            limits.check_count(where(), depth, limits.NESTING, "nested elements")
            limits.check_count(where(), len(attributes), limits.NESTING, "XML attributes")
        start(tag, attributes)

    def leave(tag: str) -> None:
        nonlocal depth
        depth -= 1
        end(tag)

    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.buffer_text = parser.specified_attributes = True
    try:
        with open_bytes(path) as stream:
            for block in read_blocks(stream):
                parser.Parse(block)
                size += len(block)
                limits.check_count(where(), size - last_tag, limits.LINE_BYTES, "bytes an element")
                yield
        parser.Parse(b"", True)
    except InputError:
        raise
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        if cause == expat.errors.XML_ERROR_INVALID_TOKEN:
            cause = "a stray & or <, or text that is not in the file's declared encoding (or UTF-8)"
        raise InputError(f"{path}:{error.lineno}: not well-formed XML: {cause}.") from None
    except (LookupError, ValueError):
        raise InputError(f"{path}:1: its encoding is not read. Save the file as UTF-8.") from None


def plain_xml(path: File) -> Iterator[bytes]:
    """The document in UTF-8 with its entities spelt out, which is all that pyoxigraph is given."""
    parser: Any = expat.ParserCreate()
    text = io.StringIO()
    writer = XMLGenerator(text)

    def refuse(*_: object) -> NoReturn:
        raise InputError(
            f"{path}:{parser.CurrentLineNumber}: this refers to another file or address, "
            "which is never opened. Put its text in this file."
        )

    parser.StartElementHandler, parser.EndElementHandler = writer.startElement, writer.endElement
    parser.CharacterDataHandler = writer.characters
    # Expat would leave out, without a word, the entities that are defined elsewhere.
    parser.ExternalEntityRefHandler = parser.NotStandaloneHandler = refuse
    for _ in feed(path, parser):
        yield text.getvalue().encode()
        text.seek(0)
        text.truncate()
    yield text.getvalue().encode()
