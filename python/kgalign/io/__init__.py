"""Reading graphs, links, names and image vectors, and writing links."""

from kgalign.io.inspection import inspect
from kgalign.io.links import EXPORTS, export_links, resolve_links
from kgalign.io.links.review import write_review
from kgalign.io.loading import load

__all__ = ["EXPORTS", "export_links", "inspect", "load", "resolve_links", "write_review"]
