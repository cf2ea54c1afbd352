"""The predicates of exported links."""

import csv

import pyarrow as pa
import pytest
import rdflib
import yaml
from command_line import named
from rdflib import OWL, RDF, SKOS

from kgalign.io import export_links, load

ENDS = [("ann", "ann"), ("Person", "Person"), ("knows", "knows"), ("Town", "oslo")]
PAIRS = [(f"http://l.example/{left}", f"http://r.example/{right}") for left, right in ENDS]
EXPECTED = [OWL.sameAs, OWL.equivalentClass, OWL.equivalentProperty, SKOS.exactMatch]


@pytest.fixture
def export(tmp_path):
    graphs = [tmp_path / "l.ttl", tmp_path / "r.ttl"]
    for path in graphs:
        path.write_text(
            f"@prefix : <http://{path.stem}.example/> . "
            f":ann a :Person . :oslo a :Town . :knows a <{RDF.Property}> ."
        )
    task = load(*graphs)
    links = pa.table(list(zip(*PAIRS, strict=True)), ["left", "right"])

    def export(format, name):
        export_links(links, format, tmp_path / name, graphs=(task.left, task.right))
        read_back = load(*graphs, links=tmp_path / name).seed_links
        assert sorted(named(task, read_back)) == sorted(PAIRS)
        return (tmp_path / name).read_text()

    return export


def test_n_triples_have_the_predicate_for_each_kind(export):
    graph = rdflib.Graph().parse(data=export("sameas", "links.nt"), format="nt")
    assert [next(graph.predicates(*map(rdflib.URIRef, pair))) for pair in PAIRS] == EXPECTED


def test_sssom_declares_the_prefix_of_each_predicate(export):
    lines = export("sssom", "links.tsv").splitlines()
    prefixes = yaml.safe_load("\n".join(line[1:] for line in lines if line[0] == "#"))["curie_map"]
    rows = csv.DictReader((line for line in lines if line[0] != "#"), delimiter="\t")
    names = (row["predicate_id"].split(":") for row in rows)
    assert [rdflib.URIRef(prefixes[prefix] + name) for prefix, name in names] == EXPECTED


def test_oaei_has_one_relation_for_all(export):
    assert export("oaei", "links.rdf").count("<relation>=</relation>") == 4
