"""Files of links as tables, with no graphs to resolve them against."""

import pyarrow as pa

from kgalign.graph import SIDES
from kgalign.io import links
from kgalign.io.links import review
from kgalign.io.links.resolve import expanded
from kgalign.io.log import Log


def read_links(source):
    found = links.read_links(source, Log())
    return pa.table({side: expanded(found.rows[side], found.prefixes) for side in SIDES})


def read_review(source):
    return review.read_review(source, Log()).rows
