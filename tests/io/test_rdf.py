import gzip
import json

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reading import read_links
from spelling import edges, load_left, set_aside, values

from kgalign.errors import InputError
from kgalign.io import rdf
from kgalign.io.rdf import parsing

XSD = "http://www.w3.org/2001/XMLSchema#"
TURTLE = """@prefix : <e:> .
:a :says "chat"@FR, 007, "", \"\"\"two
lines\"\"\" ; :has [ :code "x" ], _:kept .
"""


def xml(text, prologue='<?xml version="1.0"?>'):
    return (
        f'{prologue}\n<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="e:">\n'
        f'<r:Description r:about="e:a"><says>{text}</says></r:Description>\n</r:RDF>'
    )


@pytest.mark.parametrize("text", [TURTLE, "\ufeff" + TURTLE])
def test_literals_and_blank_nodes(write, monkeypatch, text):
    monkeypatch.setattr(rdf, "_BATCH_CHARACTERS", 1)
    graph = load_left(write("a.ttl", text)).left
    assert edges(graph) == {("e:a", "e:has", "_:anonymous-1"), ("e:a", "e:has", "_:kept")}
    assert values(graph, "datatype", "language") == {
        ("e:a", "e:says", "chat", None, "fr"),
        ("e:a", "e:says", "007", XSD + "integer", None),
        ("e:a", "e:says", "", None, None),
        ("e:a", "e:says", "two\nlines", None, None),
        ("_:anonymous-1", "e:code", "x", None, None),
    }


def test_two_files_do_not_share_anonymous_nodes(write):
    path = write("a.ttl", '[] <e:code> "x" .')
    assert load_left(path, attributes=(path, None)).left.num_entities == 2


def test_iris_stay_as_spelt(write):
    graph = load_left(write("a.nt", '<e:"Al"_%c3> <p> <e:語> .\n')).left
    assert edges(graph) == {('e:"Al"_%c3', "p", "e:語")}


def test_triples_about_triples_are_set_aside(write):
    task = load_left(write("a.ttl", "<e:a> <e:p> <e:b>, <<( <e:a> <e:p> <e:b> )>> ."))
    assert set_aside(task) == {"triples about triples": 1}


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("windows-1252", "café €"), ("utf-16", "語")],
)
def test_xml_is_read_in_the_encoding_that_it_declares(write, encoding, text):
    content = xml(text, f'<?xml version="1.0" encoding="{encoding}"?>').encode(encoding)
    assert values(load_left(write("a.rdf", content)).left) == {("e:a", "e:says", text)}


def test_xml_entities_defined_in_the_file_are_expanded(write):
    path = write("a.owl", xml("&word;", '<!DOCTYPE r:RDF [<!ENTITY word "hello">]>'))
    assert values(load_left(path).left) == {("e:a", "e:says", "hello")}


@pytest.mark.parametrize(
    "doctype",
    [
        '[<!ENTITY word SYSTEM "{text}">]',
        '[<!ENTITY % more SYSTEM "{dtd}"> %more;]',
        'SYSTEM "{dtd}"',
    ],
)
@pytest.mark.parametrize("place", ["file", "server"])
def test_xml_opens_no_other_file_or_address(write, server, doctype, place):
    content = {"text": b"secret", "dtd": b'<!ENTITY word "secret">'}
    server.files |= {f"/{name}": data for name, data in content.items()}
    places = {
        name: write(name, data).as_uri() if place == "file" else f"{server.address}/{name}"
        for name, data in content.items()
    }
    prologue = f"<!DOCTYPE r:RDF {doctype.format(**places)}>"
    with pytest.raises(InputError, match=r"a\.rdf"):
        load_left(write("a.rdf", xml("&word;", prologue)))
    cell = '<Cell><entity1 resource="a"/><entity2 resource="b"/><relation>=&word;</relation></Cell>'
    # The secret would turn "=" into another relation, and so lose the link.
    assert len(read_links(write("links.rdf", f"{prologue}<Alignment>{cell}</Alignment>"))) == 1
    assert server.requests == []


def test_xml_entities_cannot_grow_without_bound(write):
    nested = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    prologue = f'<!DOCTYPE r:RDF [<!ENTITY e0 "{"ha" * 500}">{nested}]>'
    with pytest.raises(InputError, match=r"a\.rdf:3: .*amplification"):
        load_left(write("a.rdf", xml("&e9;", prologue)))
    unused = load_left(write("a.rdf", xml("text", prologue)))
    assert values(unused.left) == {("e:a", "e:says", "text")}


def test_labels_of_blank_nodes_in_n_triples_stay(write):
    label = "_:" + "ab" * 16
    assert edges(load_left(write("a.nt", f"{label} <p> <b> .")).left) == {(label, "p", "b")}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.nt", "<e:a> <e:p> <e:b> .\n<e:a> <e:p> .\n", "a.nt:2: not valid N-Triples"),
        ("a.nt", "<e:a> <e:p> <e:b .\n<e:a> <e:p> <e:c> .\n", r"a.nt:\d: not valid N-Triples"),
        ("a.nt", '<e:a> <e:p> "é" .\n'.encode("cp1252"), "a.nt:1: .*UTF-8"),
        ("a.ttl", "\n\n<e:a> ex:p 1 .", "a.ttl:3: .*prefix ex: has not been declared"),
        ("a.ttl", TURTLE[:-10], "a.ttl:3: not valid Turtle"),
        ("a.ttl", "@prefix : <e:> .", "the graph is empty"),
        ("a.ttl.gz", TURTLE, "a.ttl.gz: cannot be read"),
        ("a.rdf", xml("a & b"), "a.rdf:3: not well-formed XML"),
        ("a.rdf", xml("cut off")[:-8], "a.rdf:4: not well-formed XML"),
        ("a.rdf", xml("é").encode("cp1252"), "a.rdf:3: .*declared encoding"),
        ("a.rdf", xml("", '<?xml version="1.0" encoding="hex"?>'), "encoding is not read"),
        ("a.rdf", xml("", '<?xml version="1.0" encoding="shift_jis"?>'), "Save the file as UTF-8"),
        ("a.xml", "<graph>text</graph>", "a.xml: not valid RDF/XML"),
    ],
    ids=lambda value: "",
)
def test_faults_are_named(write, name, content, message):
    with pytest.raises(InputError, match=message):
        load_left(write(name, content))


GOOD = [f'<e:a{n}> <e:p> "value {n}" .\n' for n in range(30)]
BAD = [
    "<e:x> <e:p> <http://a/?q=one,\\ntwo> .\n",
    '<e:x> <e:p> "never closed .\n',
    '<e:x> <e:p> "an "inner" quote" .\n',
    "<e:x> <e:p> <e:no-dot>\n",
    "<e:x> <e:p> <e:a> <e:b> <e:c> .\n",
    "<e:cut off\n",
    '<e:x> <e:p> "caf\udce9" .\n',
]


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(st.integers(0, 30), st.sampled_from(BAD)), min_size=1, max_size=3),
    st.sampled_from(["a.nt", "a.nq"]),
    st.integers(16, 2000),
)
def test_a_few_bad_lines_cost_no_good_ones(write, capsys, slips, name, piece):
    lines = list(GOOD)
    for place, line in slips:
        lines.insert(place, line)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "_PIECE_BYTES", piece)
        task = load_left(write(name, "".join(lines).encode(errors="surrogateescape")))
    assert values(task.left) == {(f"e:a{n}", "e:p", f"value {n}") for n in range(30)}
    assert not edges(task.left)
    (aside,) = task.summary.set_aside
    first = next(number for number, line in enumerate(lines, start=1) if line in BAD)
    assert aside.count == len(slips) and aside.example.startswith(f"line {first}: <e:")
    assert f"line {first}: " in capsys.readouterr().err


def test_many_bad_lines_are_an_error(write):
    with pytest.raises(InputError, match=r"a.nt:31: not valid N-Triples: .* 20 of the first 620"):
        load_left(write("a.nt", "".join([*GOOD, BAD[0]] * 20)))


def test_a_line_break_inside_a_literal_is_let_pass(write):
    graph = load_left(write("a.nt", '<e:a> <e:p> "two\nlines" .\n')).left
    assert values(graph) == {("e:a", "e:p", "two\nlines")}


def test_relative_iris_stay_as_spelt_wherever_the_file_lies(write):
    tails = ["b", "../c", "../../d", "/e", "//host/f", "#g"]
    text = "@prefix : <#> .\n:a :p " + ", ".join(f"<{tail}>" for tail in tails) + " ."
    assert edges(load_left(write("a.ttl", text)).left) == {("#a", "#p", tail) for tail in tails}


def test_a_folder_s_files_have_their_own_blank_nodes_and_relative_iris(write):
    write("dump/a.ttl", "<#me> <e:knows> <more/b.ttl#me>, _:x, [] .")
    write("dump/more/b.ttl", "<#me> <e:knows> _:x, [] .")
    write("dump/README.txt", "A dump.")
    write("dump/.hidden.nt", "Not RDF.")
    task = load_left(write("dump/c.nt", "<e:c> <e:knows> _:x .").parent)
    assert {(head, tail) for head, _, tail in edges(task.left)} == {
        *(("a.ttl#me", tail) for tail in ("more/b.ttl#me", "_:a.ttl/x", "_:a.ttl/anonymous-1")),
        *(("more/b.ttl#me", f"_:more/b.ttl/{label}") for label in ("x", "anonymous-1")),
        ("e:c", "_:c.nt/x"),
    }
    assert set_aside(task) == {"files that are not tables or RDF": 1}


@pytest.mark.parametrize("name", ["a.jsonld", "a.json"])
@pytest.mark.parametrize("context", [{"@vocab": "http://schema.org/"}, "https://schema.org"])
def test_json_ld(write, name, context):
    node = {"@id": "e:a", "name": {"@value": "Ann", "@language": "en"}, "knows": {"@id": "e:b"}}
    graph = load_left(write(name, json.dumps({"@context": context, "@graph": [node]}))).left
    assert edges(graph) == {("e:a", "http://schema.org/knows", "e:b")}
    assert values(graph, "language") == {("e:a", "http://schema.org/name", "Ann", "en")}


@pytest.mark.parametrize("place", ["file", "server"])
def test_json_ld_opens_no_other_file_or_address(write, server, place):
    server.files["/context"] = content = b'{"@context": {"@vocab": "e:"}}'
    address = write("c", content).as_uri() if place == "file" else f"{server.address}/context"
    scoped = {"p": {"@id": "e:p", "@context": address}}
    for context in (address, [{}, address], {"@import": address}, scoped):
        with pytest.raises(InputError, match=r"a.jsonld: its @context is at .* ever opened"):
            load_left(write("a.jsonld", json.dumps({"@context": context, "p": 1})))
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.obo", "format-version: 1.2\n\n[Term]\nid: A:1\n", "OBO.*robot convert"),
        ("a.txt", "format-version: 1.2\n", "OBO"),
        ("a.owl", '<?xml version="1.0"?>\n<!-- x -->\n<Ontology xmlns="e:">', "OWL/XML.*robot"),
        ("a.owl", "Prefix(:=<e:>)\nOntology(<e:o>)", "OWL functional syntax"),
        ("a.owl", "Prefix: : <e:>\nOntology: <e:o>", "Manchester"),
        ("a.json", '{"graphs": [{"nodes": []}]}', "OBO Graphs"),
        ("a.xml", '<?xml version="1.0"?><graphml xmlns="e:"/>', "GraphML.*two CSV files"),
        ("a.hdt", "$HDT", "HDT.*hdt2rdf"),
        ("a.db", "SQLite format 3\0", "SQLite.*Export its tables"),
        ("a.tar.gz", gzip.compress(b""), "an archive.*Unpack"),
        ("a.nt", gzip.compress(b""), "looks like gzip. End its name in .gz"),
        ("a.ttl", "<!DOCTYPE html><html>", "a web page"),
        ("a.csv", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.jsonld", '{"@id": "e:a",\n"e:p": }', "a.jsonld:2: not valid JSON"),
        ("a.nt.zst", pa.compress(b"<a> <p> <b> .", "zstd", True)[:-3], "cannot be read"),
        ("a.zip", "PK", "cannot be read as a zip archive"),
    ],
    ids=lambda value: "",
)
def test_formats_that_are_not_read_are_named(write, name, content, message):
    with pytest.raises(InputError, match=message):
        load_left(write(name, content))
