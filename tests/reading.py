"""Files of links as tables, with no graphs to resolve them against."""

from kgalign.io import links
from kgalign.io.links import review
from kgalign.io.log import Log


def read_links(source):
    return links.read_links(source, Log()).rows.select(["left", "right"])


def read_review(source):
    return review.read_review(source, Log()).rows
