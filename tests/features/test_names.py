from dataclasses import replace

import pyarrow as pa
import pytest

from kgalign.features.descriptions import named
from kgalign.features.names import all_names, entity_names
from kgalign.features.text import Characters, rarity, tfidf, word_counts
from kgalign.features.values import normalise
from kgalign.graph import GraphBuilder
from kgalign.io import load

LABEL = "http://www.w3.org/2000/01/rdf-schema#label"


def graph_of(identifiers, labels=()):
    builder = GraphBuilder("left")
    builder.add_entities(pa.array(identifiers))
    for entity, value, language in labels:
        cells = (pa.array([text], pa.string()) for text in (entity, LABEL, value, None, language))
        builder.add_literals(*cells)
    return builder.build()[0]


def names_of(graph):
    return dict(zip(graph.entities.to_pylist(), entity_names(graph).to_pylist(), strict=True))


@pytest.mark.parametrize(
    "expected",
    [
        {
            "http://dbpedia.org/resource/AC/DC": "AC/DC",
            "http://dbpedia.org/resource/U2": "U2",
            "http://dbpedia.org/resource/S%C3%A3o_Paulo": "São Paulo",
            "http://dbpedia.org/resource/1998_FIFA_World_Cup": "1998 FIFA World Cup",
            "_:node": None,
        },
        {"http://example.org/onto#NewYork": "New York", "ex:Paris": "Paris"},
        {"rené d'anjou": "rené d'anjou", "star wars: a new hope": "star wars: a new hope"},
    ],
)
def test_readable_identifiers_are_names(expected):
    assert names_of(graph_of(list(expected))) == expected


@pytest.mark.parametrize(
    "identifiers",
    [
        ["http://www.wikidata.org/entity/Q42", "http://www.wikidata.org/entity/Q7186"],
        ["/m/0mndw", "/m/03qd_", "/m/025sf0_", "/m/0m__z"],
        ["17", "007", "9"],
        ["entity_1", "entity_2", "blood sample 1", "blood sample 2"],
        ["urn:uuid:6e8bc430-9c3a-11d9-9669-0800200c9a66"],
    ],
)
def test_opaque_and_serial_identifiers_are_not(identifiers):
    assert set(names_of(graph_of(identifiers)).values()) == {None}


def test_a_names_file_outranks_labels_and_labels_outrank_identifiers():
    labels = [("Ay", "Eh", "de"), ("Ay", "Label", "en"), ("Bee", " ", None), ("Sea", "Old", None)]
    graph = graph_of(["Ay", "Bee", "Sea"], labels)
    listed = ["Listed" if entity == "Sea" else None for entity in graph.entities.to_pylist()]
    assert names_of(replace(graph, names=pa.array(listed))) == {
        "Ay": "Label",
        "Bee": "Bee",
        "Sea": "Listed",
    }


def by_characters(texts):
    return Characters.fit(texts, (2, 3))[1]


def by_words(texts):
    counts, _ = word_counts(texts)
    return tfidf(counts, rarity(counts))


@pytest.mark.parametrize("vectors_of", [by_characters, by_words])
def test_similar_texts_have_similar_vectors(vectors_of):
    texts = normalise(pa.array(["Émile Zola", "ZOLA, Emile", "Emile Ajar", "北京", None]))
    vectors = vectors_of(texts)
    cosines = (vectors @ vectors.T).toarray()
    assert cosines[0, 0] == pytest.approx(1) == cosines[3, 3]
    assert cosines[0, 1] > 0.75 > cosines[0, 2] > 0.1
    assert not cosines[0, 3] and not cosines[4].any()


def test_a_name_is_joined_from_its_parts():
    row = {"id": "q7", "first": "Ada", "last": "Lovelace", "born": "1815"}
    assert named(load([row], [row])).left.names.to_pylist() == ["Ada Lovelace"]


def test_every_label_counts_once_with_the_main_one_first_and_a_placeholder_is_none():
    labels = [("q1", "Köln", "de"), ("q1", "Cologne", "en"), ("q1", "COLOGNE", "fr")]
    graph = graph_of(["q1", "q2"], [*labels, ("q2", "nan", None)])
    names = all_names(replace(graph, names=entity_names(graph)))
    assert names.typed.to_pylist() == ["Cologne", "Köln"] and len(set(names.entity)) == 1


@pytest.mark.parametrize("texts", [["C", "C++", "C#"], ["A", "A+", "A-"], ["-5 dB", "5 dB"]])
def test_signs_and_symbols_are_kept(texts):
    assert len(set(normalise(pa.array(texts)).to_pylist())) == len(texts)
