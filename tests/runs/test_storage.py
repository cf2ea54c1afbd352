from dataclasses import replace

import pytest

import kgalign
from kgalign.features.descriptions import named
from kgalign.runs.storage import read_graph, write_graph

NAMING = {"surname": "part of a name", "given": "part of a name", "label": "value"}


@pytest.fixture
def folder(tmp_path):
    graph = named(kgalign.synthetic_pair(10)).left
    write_graph(replace(graph, naming=NAMING, tables={"people": "people/"}), tmp_path / "left")
    return tmp_path / "left"


def test_a_stored_graph_keeps_its_naming_in_order_and_its_tables(folder):
    graph = read_graph(folder)
    assert list(graph.naming.items()) == list(NAMING.items())
    assert graph.tables == {"people": "people/"}


def test_the_schema_may_be_absent_but_not_damaged(folder):
    (folder / "schema.json").write_text("[]")
    with pytest.raises(kgalign.InputError, match=r"schema\.json is damaged"):
        read_graph(folder)
    (folder / "schema.json").unlink()
    assert read_graph(folder).naming == {}
