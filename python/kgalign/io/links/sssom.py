"""SSSOM/TSV: a table of prefixed names, under a commented YAML block that defines the prefixes."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import SIDES
from kgalign.graph.sorting import common_prefix
from kgalign.io import limits
from kgalign.io.files import open_bytes
from kgalign.io.links.base import NAMESPACES, Alignment
from kgalign.io.log import Log
from kgalign.io.rows import Rows, with_cells
from kgalign.io.tables import Table, TextTable
from kgalign.io.terms import is_empty, matches

_SEMAPV = "https://w3id.org/semapv/vocab/"
# What a namespace must cover: the host, and everything up to the last character outside ASCII.
# sssom-py drops a row whose prefixed name has such a character, and encoding changes the IRI.
_STEM = re.compile(r".*[^\x00-\x7f]|[^:]*:(?://[^/]*/)?")


def interpret(table: Rows, rows: pa.Table, log: Log) -> pa.Table:
    """Apply what SSSOM adds to a table of links: negation, and rows that record no match."""
    absent = np.any([matches(rows[side], "^sssom:NoTermFound$") for side in SIDES], axis=0)
    rows = log.drop(table.name, rows, absent, "rows that record no match")
    if "modifier" not in rows.column_names:
        return rows
    denied = pc.if_else(rows["same"], False, None)  # To doubt a denial is not to affirm.
    return with_cells(rows, "same", pc.if_else(is_empty(rows["modifier"]), rows["same"], denied))


def read_prefixes(table: Rows, log: Log) -> dict[str, str]:
    """The `curie_map`: from the block above the table, or else from `NAME.sssom.yml` beside it."""
    import yaml

    above = table.table.preview(table.layout.dialect).preamble
    # A spreadsheet pads the block's lines with tabs.
    block: Any = "\n".join(line[1:].rstrip() for line in above if line.startswith("#"))
    where, what = table.name, "the # lines are"
    if "curie_map" not in block and (beside := _metadata_file(table.table)):
        with open_bytes(beside) as stream:
            block = stream.read(limits.LINE_BYTES + 1)
        limits.check_count(beside, len(block), limits.LINE_BYTES, "bytes of metadata")
        log.read(beside, "SSSOM metadata", {"bytes": len(block)})
        where, what = str(beside), "this is"
    try:
        metadata = yaml.load(block, yaml.BaseLoader)  # This loader builds only text and containers.
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{where}: {what} not SSSOM's YAML: {cause}.") from None
    prefixes = metadata.get("curie_map", {}) if isinstance(metadata, dict) else {}
    if not isinstance(prefixes, dict) or not all(isinstance(iri, str) for iri in prefixes.values()):
        raise InputError(f"{where}: `curie_map` must map each prefix to an IRI.")
    return prefixes


def _metadata_file(table: Table) -> Path | None:
    if not isinstance(table, TextTable) or not isinstance(table.file, Path):
        return None
    names = (table.stem + suffix for suffix in (".yml", ".yaml"))
    return next(filter(os.path.isfile, map(table.file.with_name, names)), None)


def write(alignment: Alignment) -> Iterator[str]:
    links = alignment.links
    used = sorted({"owl", *(link.predicate.partition(":")[0] for link in links)})
    prefixes = {NAMESPACES[prefix]: prefix for prefix in used} | {_SEMAPV: "semapv"}
    curies = _abbreviate([link.left for link in links], "left", prefixes)
    curies |= _abbreviate([link.right for link in links], "right", prefixes)
    rated = any(link.confidence is not None for link in links)
    header = ["subject_id", "predicate_id", "object_id", "mapping_justification", "confidence"]
    rows = [header] + [
        [
            curies[link.left],
            link.predicate,
            curies[link.right],
            "semapv:CompositeMatching",
            "" if link.confidence is None else f"{link.confidence:.6f}",
        ]
        for link in links
    ]
    table = "".join("\t".join(row if rated else row[:-1]) + "\n" for row in rows)
    digest = hashlib.sha256((repr(prefixes) + table).encode()).hexdigest()[:32]

    yield "#curie_map:\n"
    for namespace, prefix in prefixes.items():
        yield f"#  {prefix}: {json.dumps(namespace, ensure_ascii=False)}\n"
    yield f"#mapping_set_id: https://w3id.org/sssom/mappings/{digest}\n"
    yield "#license: https://w3id.org/sssom/license/unspecified\n"
    yield "#mapping_tool: kgalign\n"
    yield table


def _abbreviate(iris: list[str], side: str, prefixes: dict[str, str]) -> dict[str, str]:
    """Each IRI's prefixed name. Adds to `prefixes` the longest namespace of each host's IRIs."""
    by_stem = defaultdict(list)
    for iri in iris:
        by_stem[_STEM.findall(iri)[0]].append(iri)
    curies: dict[str, str] = {}
    for number, (stem, group) in enumerate(by_stem.items(), start=1):
        shared = common_prefix([iri[:-1] for iri in group])
        namespace = max(stem, shared[: max(map(shared.rfind, "/#:")) + 1], key=len)
        prefix = prefixes.setdefault(namespace, side if number == 1 else f"{side}{number}")
        curies |= {iri: f"{prefix}:{iri[len(namespace) :]}" for iri in group}
    return curies
