"""Links as owl:sameAs and its kin: read from any RDF syntax, written as N-Triples."""

from collections.abc import Iterator

import pyarrow as pa

from kgalign.errors import InputError
from kgalign.graph import SetAside
from kgalign.io.files import File
from kgalign.io.links.base import NAMESPACES, Alignment, LinkRows, about_sameness
from kgalign.io.log import Log
from kgalign.io.rdf import read_rdf

_SCHEMA = pa.schema(dict.fromkeys(["left", "right", "predicate"], pa.string()))


def read(path: File, log: Log) -> LinkRows:
    batches, statements = [about_sameness(str(path), _SCHEMA.empty_table(), log)], 0
    for (subjects, predicates, objects), values in read_rdf(path, log):
        rows = pa.table([subjects, objects, predicates], schema=_SCHEMA)
        batches.append(about_sameness(str(path), rows, log))
        statements += len(rows) + len(values[0])
        if len(values[0]):
            example = " ".join(column[0].as_py() for column in values[:3])
            log.set_aside(SetAside(str(path), "attribute triples", len(values[0]), example))
    links = pa.concat_tables(batches)
    if statements and not len(links):
        raise InputError(f"{path}: none of its {statements:,} statements is an owl:sameAs link.")
    return LinkRows(str(path), links, symmetric=True)


def write(alignment: Alignment) -> Iterator[str]:
    for link in alignment.links:
        prefix, _, name = link.predicate.partition(":")
        yield f"<{link.left}> <{NAMESPACES[prefix]}{name}> <{link.right}> .\n"
