"""Which format a file has, and what to do with one that is known but not read."""

import re
from typing import Literal

from kgalign.errors import InputError
from kgalign.io.files import File, first_bytes, format_suffix

Format = Literal["text", "Parquet", "JSON Lines", "JSON", "workbook", "RDF"]

RDF_SYNTAXES = {
    **dict.fromkeys([".nt", ".ntriples"], "N_TRIPLES"),
    **dict.fromkeys([".nq", ".nquads"], "N_QUADS"),
    **dict.fromkeys([".ttl", ".turtle", ".n3"], "TURTLE"),
    ".trig": "TRIG",
    **dict.fromkeys([".rdf", ".rdfs", ".owl", ".xml"], "RDF_XML"),
    **dict.fromkeys([".jsonld", ".json"], "JSON_LD"),
}
_FORMATS: dict[str, Format] = {
    **dict.fromkeys(RDF_SYNTAXES, "RDF"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt", ".edges", ".edgelist"], "text"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".jsonl", ".ndjson"], "JSON Lines"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    ".json": "JSON",
}

_ROBOT = "Convert it with ROBOT: robot convert --input FILE --output FILE.ttl"
_NETWORKX = "Export its nodes and edges as two CSV files in one folder, as Gephi and NetworkX can."
_TO_TURTLE = "Convert it to Turtle, as Apache Jena's riot can."
_TO_TABLE = "Load it with pandas or DuckDB, and save it as Parquet or CSV."
_EXPORT = "Export its tables as Parquet or CSV files in one folder."
_UNPACK = "Unpack it first, and give the file or the folder."
_XML_ROOT = rb"(?s)\s*(?:<[?!](?:[^>\[]|\[[^\]]*\])*+>\s*)*+<(?:\w+:)?"
_UNREAD: list[tuple[str, str, bytes | None, str]] = [
    # What it is, its extensions, how it starts, and what to do.
    ("OBO", ".obo", rb"\s*(format-version:|\[Term\])", _ROBOT),
    ("OWL/XML", ".owx", _XML_ROOT + rb"Ontology\s(?![^>]*:about)", _ROBOT),
    ("OWL functional syntax", ".ofn", rb"\s*(Prefix|Ontology)\(", _ROBOT),
    ("OWL Manchester syntax", ".omn", rb"\s*(Prefix: +\S*: +<|Ontology: +<)", _ROBOT),
    ("OBO Graphs JSON", "", rb'\s*\{\s*"graphs"\s*:\s*\[', _ROBOT),
    ("HDT", ".hdt", rb"\$HDT", "Convert it with hdt2rdf."),
    ("TriX", ".trix", _XML_ROOT + rb"(?i:trix)\b", _TO_TURTLE),
    ("RDF/JSON", ".rj", None, _TO_TURTLE),
    ("GraphML", ".graphml", _XML_ROOT + rb"graphml\b", _NETWORKX),
    ("GEXF", ".gexf", _XML_ROOT + rb"gexf\b", _NETWORKX),
    ("GML", ".gml", rb"\s*graph\s*\[", _NETWORKX),
    ("Graphviz", ".gv", rb"\s*(strict +)?(di)?graph\b[^\n,\t]*\{", _NETWORKX),
    (
        "NetworkX's edge list with a dict for each edge",
        "",
        rb"(#.*\n)*\S+ \S+ \{('\w+': .*)?\}\r?\n",
        "Write it with write_weighted_edgelist, or with data=False.",
    ),
    ("Pajek", ".paj", rb"\*(?i:vertices|network) ", _NETWORKX),
    ("Cypher", ".cypher .cql", None, "Load it into Neo4j, and export it with apoc.export.csv.all."),
    (
        "a SPARQL result",
        ".srx .srj",
        _XML_ROOT + rb'sparql\b|\s*\{\s*"head"\s*:\s*\{\s*"(vars|link)"',
        "Ask for the result as CSV.",
    ),
    ("an SQLite database", ".sqlite .sqlite3", rb"SQLite format 3\0", _EXPORT),
    ("a DuckDB database", ".duckdb", rb"(?s).{8}DUCK.\0", _EXPORT),
    ("an Access database", ".mdb .accdb", None, _EXPORT),
    ("an SQL dump", ".sql", rb"PGDMP", f"Load it into a database. {_EXPORT}"),
    ("Arrow IPC (Feather)", ".arrow .feather", rb"ARROW1\0", _TO_TABLE),
    ("Avro", ".avro", rb"Obj\x01", _TO_TABLE),
    ("ORC", ".orc", None, _TO_TABLE),
    ("a statistics package's file", ".sav .dta .sas7bdat .rds .rdata", None, _TO_TABLE),
    ("a pickle, which could run code", ".pkl .pickle", None, _TO_TABLE),
    ("a Numbers spreadsheet", ".numbers", None, "Export it as xlsx or CSV."),
    ("an archive", ".tar .tgz .7z .rar .lz4 .br .zip", rb"(?s).{257}ustar[\0 ]", _UNPACK),
    ("a web page", "", rb"(?i)\s*<(!doctype html|html)", "Download the file itself."),
    ("a PDF", "", rb"%PDF-", "Export the table from the program that made it."),
    ("a Git LFS pointer", "", rb"version https://git-lfs", "Run: git lfs pull"),
]
_MISNAMED = {
    rb"\x1f\x8b": ("gzip", ".gz"),
    rb"BZh\d1AY": ("bzip2", ".bz2"),
    rb"\xfd7zXZ": ("xz", ".xz"),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", ".zst"),
    rb"PAR1\x15": ("Parquet", ".parquet"),
    rb"PK\x03\x04": ("a workbook or a zip archive", ".xlsx or .zip"),
    rb"\xd0\xcf\x11\xe0": ("an Excel workbook", ".xls"),
}


def is_data(file: File) -> bool:
    """Whether a file's name is that of a graph or a table, be it one that we read or not."""
    suffix = format_suffix(file)
    return suffix in _FORMATS or any(suffix in suffixes.split() for _, suffixes, *_ in _UNREAD)


def format_of(file: File) -> Format:
    """What to read a file as. Raises for a format that we know and don't read."""
    suffix, start = format_suffix(file), first_bytes(file)
    format = _FORMATS.get(suffix, "text")
    if format in ("Parquet", "workbook"):
        return format
    for what, suffixes, signature, advice in _UNREAD:
        if suffix in suffixes.split() or (signature and re.match(signature, start)):
            raise InputError(f"{file}: this is {what}, which is not read. {advice}")
    for signature, (what, ending) in _MISNAMED.items():
        if re.match(signature, start):
            raise InputError(f"{file}: this looks like {what}. End its name in {ending}.")
    if format == "JSON":
        if re.search(rb'"@(context|graph|id)"\s*:', start):
            return "RDF"
        # An object that ends with its line, and another after it.
        return "JSON Lines" if re.match(rb"\s*\{[^\n]*\}\s*\n\s*\{", start) else "JSON"
    return format


def check_not_rdf(file: File) -> None:
    """Refuse a graph that its name calls a table."""
    if first_bytes(file).lstrip().startswith((b"<?xml", b"@prefix", b"@base")):
        raise InputError(f"{file}: this looks like RDF. End its name in .ttl or .rdf to say which.")
