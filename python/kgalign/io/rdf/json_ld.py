"""Checking a JSON-LD document before pyoxigraph sees it, which opens no address but may crash."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kgalign.errors import InputError
from kgalign.io import limits
from kgalign.io.files import File
from kgalign.io.json_text import read_json

_SCHEMA_ORG = re.compile(r"https?://(www\.)?schema\.org(/(docs/jsonldcontext\.json(ld)?)?)?")
_SCHEMA_ORG_CONTEXT = {
    "@vocab": "http://schema.org/",
    "schema": "http://schema.org/",
    "id": "@id",
    "type": "@type",
}
"""Its terms are all in one namespace, so the commonest context on the web needs no fetching."""
_BYTES_A_STEP = 40
"""Counted for each term that another is defined by, which keeps a chain of them to a hundred."""


def self_contained(file: File) -> Iterator[bytes]:
    """The document, if it has all of its contexts inside it and is within the limits."""
    document = read_json(file)
    if not isinstance(document, dict | list):
        raise InputError(f"{file}: not valid JSON-LD: expected an object or an array.")
    _Checker(file).visit(document, 1)
    yield json.dumps(document).encode()


class _Checker:
    def __init__(self, file: File) -> None:
        self._file = file
        self._lengths: dict[str, int] = {}
        """At most how long each term's IRI is."""

    def visit(self, value: Any, depth: int) -> None:
        limits.check_count(self._file, depth, limits.JSON_NESTING, "nested values")
        if isinstance(value, dict):
            if "@context" in value:
                contexts = value["@context"]
                many = isinstance(contexts, list)
                value["@context"] = [*map(self._context, contexts if many else [contexts])]
            value = value.values()
        for item in value:
            if isinstance(item, dict | list):
                self.visit(item, depth + 1)

    def _context(self, context: Any) -> Any:
        address = context.get("@import") if isinstance(context, dict) else context
        if isinstance(context, str) and _SCHEMA_ORG.fullmatch(context):
            return _SCHEMA_ORG_CONTEXT
        if isinstance(address, str):
            raise InputError(
                f"{self._file}: its @context is at {address[:200]!r}, and no other file or address "
                "is ever opened. Put that context's text in place of its address."
            )
        if isinstance(context, dict):
            done: set[str] = set()
            for term in context:
                self._measure(term, context, done, 0)
        return context

    def _measure(self, term: str, context: dict[str, Any], done: set[str], above: int) -> int:
        """The parser follows terms that are defined by one another on its stack."""
        if term in context and term not in done:
            done.add(term)
            definition = context[term]
            parts = definition.values() if isinstance(definition, dict) else [definition]
            iris = [iri for iri in (term, *parts) if isinstance(iri, str)]
            own = _BYTES_A_STEP + max(map(len, iris))
            self._check(above + own)
            used = {word for iri in iris for word in (iri, iri.partition(":")[0])} - {term}
            below = (self._measure(word, context, done, above + own) for word in used)
            self._lengths[term] = own + max(below, default=0)
            self._check(self._lengths[term])
        return self._lengths.get(term, 0)

    def _check(self, length: int) -> None:
        limits.check_count(self._file, length, limits.NAME_BYTES, "bytes a term of the @context")
