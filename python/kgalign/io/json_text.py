"""JSON, with its faults as messages."""

import json
from typing import Any

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.files import File, open_bytes
from kgalign.io.lines import not_text


def parse_json(text: str | bytes, file: File, line: int | None = None, **options: Any) -> Any:
    """`text` is the whole file, or one `line` of it. The options are those of `json.loads`."""
    where = f"{file}:{line}" if line else file
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise InputError(f"{file}:{line or error.lineno}: not valid JSON: {error.msg}.") from None
    except UnicodeDecodeError as error:
        lines_above = error.object.count(b"\n", 0, error.start)
        raise not_text(f"{file}:{lines_above + 1}") from None
    except RecursionError:
        raise limits.exceeded(where, limits.JSON_NESTING, "nested values") from None
    except ValueError:  # Python refuses integers of thousands of digits.
        raise InputError(f"{where}: it has a number that is too long.") from None


def read_json(file: File, **options: Any) -> Any:
    with open_bytes(file) as stream:
        return parse_json(stream.read(), file, **options)
