"""Reading graphs, links, names and image vectors, and writing links."""

from kgalign.io.links import EXPORTS, ResolvedLinks, export_links, read_links, resolve_links
from kgalign.io.links.review import read_review, write_review
from kgalign.io.loading import load

__all__ = [
    "EXPORTS",
    "ResolvedLinks",
    "export_links",
    "load",
    "read_links",
    "read_review",
    "resolve_links",
    "write_review",
]
