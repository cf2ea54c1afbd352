"""Schemas as TOML: what `kgalign inspect` writes, and what `--left-schema` reads."""

import codecs
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, cast

from kgalign.errors import InputError
from kgalign.io.cells import Part
from kgalign.io.files import as_path, open_bytes
from kgalign.io.inference.layout import distinct_names
from kgalign.io.lines import not_text
from kgalign.io.schema import (
    LITERALS,
    RELATION_ROLES,
    ROLES,
    UNSURE,
    Choices,
    Column,
    TableChoices,
)
from kgalign.io.tables import SourceLike, TextTable
from kgalign.runtime.progress import printable

_ALL_ROLES = tuple(dict.fromkeys(role for roles in ROLES.values() for role in roles))
_SETTINGS: dict[str, type] = {
    **dict.fromkeys(["encoding", "delimiter", "quote", "rows", "prefix", "literals"], str),
    **dict.fromkeys(["names", "key"], list),
    "header": int,
    "columns": Mapping,
}
_KINDS = {str: "text", list: "a list of names", int: "a line's number, or 0", Mapping: "a table"}
_SAMPLES, _SAMPLE_CHARACTERS = 3, 40


def read_choices(source: SourceLike | None, called: str = "the schema") -> Choices:
    """A schema from a TOML file or a dict. Anything that it leaves out, or has as "?", is open."""
    if source is None:
        return Choices()
    content, origin = source, called
    if path := as_path(source):
        origin = str(path)
        try:
            with open_bytes(path) as stream:
                content = tomllib.load(stream)
        except UnicodeError:
            raise not_text(path) from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path}: not valid TOML: {error}.") from None
    content = dict(_typed(content, Mapping, origin, "it"))
    tables = _typed(content.pop("tables", {}), Mapping, origin, "`tables`")
    relations = _typed(content.pop("relations", {}), Mapping, origin, "`relations`")
    for name, role in relations.items():
        _check_among(role, (*RELATION_ROLES, UNSURE), f"{origin}: the relation {name!r}", "role")
    chosen: dict[str | None, TableChoices] = {
        name: _table(_typed(table, Mapping, origin, f"the table {name!r}"), f"{origin}, {name!r}")
        for name, table in tables.items()
    }
    settled = {name: role for name, role in relations.items() if role != UNSURE}
    return Choices(origin, chosen | {None: _table(content, origin)}, settled)


def _typed(value: Any, kind: type, where: str, what: str) -> Any:
    fits = isinstance(value, kind) and not isinstance(value, bool)
    if not fits or (kind is list and not all(isinstance(item, str) for item in value)):
        raise InputError(f"{where}: {what} must be {_KINDS[kind]}, not {value!r:.80}.")
    return value


def _check_among(given: object, known: Collection[str], where: str, what: str) -> None:
    if not isinstance(given, str) or given not in known:
        close = get_close_matches(str(given), known, 1)
        names = ", ".join(name for name in known if name != UNSURE)
        advice = f"Did you mean {close[0]}?" if close else f"Choose from {names}."
        raise InputError(f"{where}: unknown {what} {given!r:.80}. {advice}")


def _table(content: Mapping[str, Any], where: str) -> TableChoices:
    table = {key: value for key, value in content.items() if value != UNSURE}
    if isinstance(table.get("key"), str):
        table["key"] = [table["key"]]
    for key, value in table.items():
        _check_among(key, _SETTINGS, where, "setting")
        _typed(value, _SETTINGS[key], where, f"`{key}`")
    _check_among(table.get("rows", "ignored"), (*ROLES, "ignored"), where, "kind of rows")
    _check_among(table.get("literals", "plain"), LITERALS, where, "spelling of literals")
    delimiter, quote = table.get("delimiter", ","), table.get("quote", "")
    if not delimiter or {"\r", "\n", quote} & set(delimiter):
        raise InputError(f"{where}: `delimiter` can't be {delimiter!r}.")
    if not re.fullmatch(r"[!-~]?", quote):
        raise InputError(f'{where}: `quote` must be one ASCII mark, or "" for none, not {quote!r}.')
    if "encoding" in table:
        try:
            b"\0".decode(table["encoding"], "ignore")  # This refuses codecs that aren't for text.
            table["encoding"] = codecs.lookup(table["encoding"]).name
        except (LookupError, ValueError):
            raise InputError(f"{where}: unknown encoding {table['encoding']!r}.") from None
    if keys := [name for name, role in table.get("columns", {}).items() if role == "key"]:
        table["key"] = keys
        table["columns"] = {n: role for n, role in table["columns"].items() if role != "key"}
    if "columns" in table:
        for name in _SETTINGS.keys() & table["columns"].keys():
            role = table["columns"][name]
            if not isinstance(role, Mapping) and role not in (*_ALL_ROLES, UNSURE):
                raise InputError(
                    f"{where}: {role!r} is no role. The setting `{name}` goes above [columns]."
                )
        columns = {
            name: _column(value, f"{where}: the column {name!r}")
            for name, value in table["columns"].items()
        }
        table["columns"] = {
            name: column for name, column in columns.items() if column.role != UNSURE
        }
    return cast(TableChoices, table)


def _column(content: Any, where: str) -> Column:
    settings = {"role": "value", **content} if isinstance(content, Mapping) else {"role": content}
    for key, value in settings.items():
        _check_among(key, list(Column.__annotations__), where, "setting")
        _typed(value, str, where, f"`{key}`")
    _check_among(settings.get("role"), (*_ALL_ROLES, UNSURE), where, "role")
    if settings.get("table") == UNSURE:
        del settings["table"]
    return Column(**settings)


def comment(text: str) -> str:
    return f"# {printable(text)}".rstrip()


def table_lines(part: Part, is_alone: bool) -> Iterator[str]:
    """One table's schema, with samples of its columns."""
    schema, table, layout = part.schema, part.table, part.schema.layout
    path = "" if is_alone else f"tables.{_key(table.stem)}"
    if path:
        yield f"[{path}]  {comment(table.name)}"
    yield f"rows = {_value(schema.rows)}  # {', '.join(ROLES)} or ignored"
    if schema.rows == "ignored":
        return
    if isinstance(table, TextTable):
        for setting in ("encoding", "delimiter", "quote"):
            yield f"{setting} = {_value(getattr(layout.dialect, setting))}"
    preview = table.preview(layout.dialect)
    if table.has_header is None:
        yield f"header = {layout.header or 0}  # its line, or 0 for none"
    header = [""] * len(layout.names) if layout.header is None else preview.rows[layout.header]
    if layout.names != distinct_names(header):
        yield f"names = {_value(layout.names)}"
    if schema.has_entities:
        key = UNSURE if schema.key is None else schema.key
        yield f"key = {_value(key)}  # [] numbers the rows from 1"
        yield f"prefix = {_value(schema.prefix)}  # stands before the key in an identifier"
    if schema.rows not in (UNSURE, "edges"):
        yield f"literals = {_value(schema.literals)}  # {', '.join(LITERALS)}"

    roles = ROLES.get(schema.rows, _ALL_ROLES)
    yield f"\n[{path and path + '.'}columns]  # {', '.join(roles)}"
    places = {name: place for place, name in enumerate(layout.names)}
    for name in dict.fromkeys([*(schema.key or ()), *schema.named("name"), *layout.names]):
        samples = sampled(preview.column(places[name], layout.header))
        if name not in schema.columns and name in (schema.key or ()):
            yield comment(f"{name} is the key: {samples}")
            continue
        column = schema.columns.get(name, Column(UNSURE if schema.rows == UNSURE else "ignored"))
        settings = {key: value for key, value in vars(column).items() if value is not None}
        yield setting_line(name, settings if len(settings) > 1 else column.role, samples)


def setting_line(name: str, value: object, remark: str) -> str:
    return f"{_key(name)} = {_value(value)}  {comment(remark) if remark else ''}".rstrip()


def sampled(cells: list[str]) -> str:
    """A few distinct cells, cut short."""
    return ", ".join(
        _value(cell if len(cell) <= _SAMPLE_CHARACTERS else cell[: _SAMPLE_CHARACTERS - 3] + "...")
        for cell in list(dict.fromkeys(cells))[:_SAMPLES]
    )


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    """TOML, in which nothing that a terminal would act on stands unescaped."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    marks = {'"': '\\"', "\\": "\\\\", "\t": "\\t", "\n": "\\n"}
    escaped = (marks.get(c) or (c if printable(c) == c else f"\\u{ord(c):04x}") for c in str(value))
    return f'"{"".join(escaped)}"'
