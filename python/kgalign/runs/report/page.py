"""The page itself: its markup, style and scripts in one document.

The run's text reaches the page only as JSON, which the scripts put into text nodes. The page's
content security policy admits its own style and script by their hashes, and nothing else.
"""

import base64
import gzip
import hashlib
from importlib.resources import files
from string import Template
from typing import Any

from kgalign.runs.report.encoding import as_json

# They share one scope, in this order.
_REPORT = (
    *("dom", "format", "state", "tables", "charts", "catalogue", "search", "evidence", "pairs"),
    *("overview", "threshold", "entities", "links", "correspondences", "report"),
)
_PLAIN_BYTES = 4_000_000  # a larger part is compressed; a smaller one stays open to grep
_COMPRESSION = 4  # gzip's default takes several times as long, for a few percent


def static_page(parts: dict[str, Any]) -> str:
    """The report, with these parts of its data inside it."""
    data = "\n".join(_embedded(name, part) for name, part in parts.items())
    return _page((*_REPORT, "embedded"), "'none'", data)


def served_page() -> str:
    """The review and the report, which ask the server for their data."""
    return _page((*_REPORT, "server", "question", "review"), "'self'", _asset("review.html"))


def _page(scripts: tuple[str, ...], connections: str, body: str) -> str:
    style = _asset("style.css")
    script = "\n".join(_asset(f"scripts/{name}.js") for name in scripts)
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}; "
        f"connect-src {connections}; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'"
    )
    page = Template(_asset("page.html"))
    return page.substitute(policy=policy, style=style, script=script, body=body)


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _embedded(name: str, part: Any) -> str:
    text, kind = as_json(part), "json"
    if len(text) > _PLAIN_BYTES:
        packed = gzip.compress(text.encode(), _COMPRESSION, mtime=0)
        text, kind = base64.b64encode(packed).decode(), "gzip"
    return f'<script id="{name}-data" type="application/{kind}">{text}</script>'
