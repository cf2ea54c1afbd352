"""Reading one graph, from whichever kind of source the user has."""

import os

from kgalign.errors import InputError
from kgalign.graph import GraphBuilder, KnowledgeGraph, Side
from kgalign.io import rdf, triples
from kgalign.io.files import as_path, first_bytes, format_suffix
from kgalign.io.layouts import mmkg
from kgalign.io.layouts.base import build
from kgalign.io.log import Log
from kgalign.io.tables import Source


def read_graph(source: Source, attributes: Source | None, side: Side, log: Log) -> KnowledgeGraph:
    """Read an RDF file, a table of triples or an MMKG folder, with attribute triples beside it."""
    builder = GraphBuilder(side)
    path = as_path(source)
    sort_out = None
    if path and os.path.isdir(path):
        mmkg.add_graph(path, builder, log)
    elif path and format_suffix(path) in rdf.SYNTAXES:
        rdf.add_rdf(path, builder, log)
    elif path and first_bytes(path).lstrip().startswith((b"<?xml", b"@prefix", b"@base")):
        raise InputError(f"{path}: this looks like RDF. End its name in .ttl or .rdf to say which.")
    else:
        sort_out = triples.add_mixed_triples(source, builder, log, guess=attributes is None)

    if (beside := as_path(attributes)) and format_suffix(beside) in rdf.SYNTAXES:
        rdf.add_rdf(beside, builder, log, anonymous="anonymous-beside")
    elif attributes is not None:
        triples.add_attribute_triples(attributes, builder, log)

    graph = build(builder, log, sort_out)
    if not graph.num_entities:
        raise InputError(f"{path or f'the {side} table'}: the graph is empty: it has no triples.")
    return graph
