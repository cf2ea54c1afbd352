import pytest
from reading import read_links
from spelling import edges, load_left, set_aside, values

from kgalign.errors import InputError
from kgalign.io import rdf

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
