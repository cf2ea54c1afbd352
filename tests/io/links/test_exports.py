"""Each export is read back by a parser that had no part in writing it."""

from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pytest
import rdflib
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from spelling import pairs

from kgalign.errors import InputError
from kgalign.io import export_links, load

SUFFIXES = {"sameas": "nt", "sssom": "sssom.tsv", "oaei": "rdf"}
ALIGN = rdflib.Namespace("http://knowledgeweb.semanticweb.org/heterogeneity/alignment#")
IRIS = {
    "http://a.org/語?x=1&y='2'#z": "http://a.org/語?x=1&y='2'#z",
    "http://a.org/100%25/": "http://a.org/100%25/",
    "http://a.org": "http://a.org",
    "urn:isbn:1": "urn:isbn:1",
    'http://a.org/"Al"_5%': "http://a.org/%22Al%22_5%25",
    "http://a.org/> <e:p> <e:o> .": "http://a.org/%3E%20%3Ce:p%3E%20%3Ce:o%3E%20.",
}
TEXTS = [
    "007",
    "/m/01",
    '=HYPERLINK("x")',
    "<b>&amp;</b>]]>",
    "[red]\x1b[2J",
    "a\tb\nc",
    "אב 語",
    "a: b",
]


def parse_sameas(path):
    graph = rdflib.Graph().parse(path, format="nt")
    assert set(graph.predicates()) <= {rdflib.OWL.sameAs}
    return {(str(left), str(right)): None for left, _, right in graph}


def parse_oaei(path):
    graph = rdflib.Graph().parse(path, format="xml")
    links = {}
    for cell in graph.objects(predicate=ALIGN.map):
        left, right, relation, measure = (
            graph.value(cell, ALIGN[name]) for name in ("entity1", "entity2", "relation", "measure")
        )
        assert str(relation) == "="
        links[str(left), str(right)] = measure.toPython()
    return links


def parse_sssom(path):
    block = [line[1:] for line in path.read_text("utf-8").split("\n") if line.startswith("#")]
    metadata = yaml.safe_load("\n".join(block))
    assert {"mapping_set_id", "license"} <= metadata.keys()
    links = {}
    for row in pd.read_csv(path, sep="\t", skiprows=len(block)).to_dict("records"):
        left, predicate, right, _ = (
            metadata["curie_map"][prefix] + local
            for prefix, local in (curie.split(":", 1) for curie in list(row.values())[:4])
        )
        assert predicate == str(rdflib.OWL.sameAs)
        links[left, right] = row.get("confidence")
    return links


PARSERS = {"sameas": parse_sameas, "sssom": parse_sssom, "oaei": parse_oaei}


@pytest.fixture(params=SUFFIXES)
def kind(request):
    return request.param


@pytest.fixture
def path(kind, tmp_path):
    return tmp_path / f"links.{SUFFIXES[kind]}"


def test_iris_are_kept_or_mended(kind, path):
    links = pa.table({"left": list(IRIS), "right": ["e:b"] * 6, "confidence": [0.25] * 6})
    assert export_links(links, kind, path) == []
    confidence = None if kind == "sameas" else 0.25
    assert PARSERS[kind](path) == {(iri, "e:b"): confidence for iri in IRIS.values()}


def test_other_identifiers_go_after_a_base(kind, path):
    links = pa.table({"left": TEXTS, "right": TEXTS, "confidence": [float("nan")] * len(TEXTS)})
    export_links(links, kind, path, right_base="http://b.org/id/")
    assert {(unquote(left), unquote(right)) for left, right in PARSERS[kind](path)} == {
        ("urn:kgalign:left:" + text, "http://b.org/id/" + text) for text in TEXTS
    }


@settings(max_examples=8, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(["", "http://a/", "e:"]), st.text(min_size=1))))
def test_an_export_serves_as_links_for_the_same_graphs(kind, path, parts):
    names = [*IRIS, *TEXTS, *(f"{start}x{text}x" for start, text in parts)]
    graph = [(name, "r", name) for name in names]
    links = list(zip(names, reversed(names), strict=True))
    export_links(pa.table({"left": names, "right": names[::-1]}), kind, path)
    assert len(PARSERS[kind](path)) == len(set(links))
    assert pairs(load(graph, graph, links=path)) == set(links)


def test_links_to_blank_nodes_are_left_out_and_counted(kind, path):
    (aside,) = export_links(pa.table({"left": ["_:b"], "right": ["e:b"]}), kind, path)
    assert (aside.count, aside.example) == (1, "_:b e:b")
    assert PARSERS[kind](path) == {}


def test_bad_options_are_named(tmp_path):
    links = pa.table({"left": ["a"], "right": ["b"]})
    with pytest.raises(InputError, match="Choose from sameas, sssom, oaei"):
        export_links(links, "owl", tmp_path / "x")
    with pytest.raises(InputError, match="left base 'my ids' is not an IRI"):
        export_links(links, "sameas", tmp_path / "x", left_base="my ids")


OWL = "http://www.w3.org/2002/07/owl#"
DECLARED = [
    *(
        (f"http://a.org/{name}", str(rdflib.RDF.type), OWL + "Ontology")
        for name in ("base", "main")
    ),
    ("http://a.org/main", OWL + "imports", "http://a.org/base"),
]


@pytest.mark.parametrize(
    ("left", "more", "name"),
    [
        (["http://a.org/o#A", "http://a.org/o#B"], DECLARED, "http://a.org/main"),
        (["http://a.org/o#A", "http://a.org/o#B"], [], "http://a.org/o"),
        (["http://a.org/x/A", "http://a.org/y/B"], [], "http://a.org/"),
        (["http://a.org/A", "http://b.org/B"], [], "urn:kgalign:left:"),
        (["people/1", "people/2"], [], "urn:kgalign:left:"),
    ],
)
def test_an_oaei_alignment_names_both_ontologies(tmp_path, left, more, name):
    task = load([(left[0], "r", left[1]), *more], [("http://z.org/1", "r", "http://z.org/2")])
    links = pa.table({"left": left, "right": ["http://z.org/1", "http://z.org/2"]})
    export_links(links, "oaei", tmp_path / "a.rdf", graphs=(task.left, task.right))
    graph = rdflib.Graph().parse(tmp_path / "a.rdf", format="xml")
    names = [str(next(graph.objects(predicate=ALIGN[onto]))) for onto in ("onto1", "onto2")]
    assert names == [name, "http://z.org/"]


def test_an_export_is_compressed_as_it_is_named(tmp_path):
    export_links(pa.table({"left": ["e:a"], "right": ["e:b"]}), "sameas", tmp_path / "l.nt.zst")
    text = pa.input_stream(tmp_path / "l.nt.zst").read()
    assert text == f"<e:a> <{OWL}sameAs> <e:b> .\n".encode()
