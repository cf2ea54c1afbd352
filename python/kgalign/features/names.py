"""What entities are called: by a names file, by their labels, or by readable identifiers."""

from collections.abc import Callable
from typing import NamedTuple, cast
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.features.values import is_placeholder, normalise
from kgalign.graph import Indices, KnowledgeGraph
from kgalign.graph.ontology import BLANK_NODE
from kgalign.graph.rows import row_order
from kgalign.io.inference import words
from kgalign.io.terms import LABEL, among, mask, matches

SYNONYM = (
    r"(?i)(^|[/#:._ ])(alias(es)?|aka|also_?known_?as|(has_?)?\w*synonyms?"
    r"|(name|title|label)[_:]\w\w"
    r"|(has|alt|alternate|alternative|hidden|other|former|short|long|official|common|preferred"
    r"|variant|nick|birth|display|original|native|legal|trade|web)[_ ]?(name|title|label)s?"
    r"(For\w+)?)>?$"
)
"""The attributes that hold further names. A father's or an employer's name is not one."""
STEP = " > "
"""Joins the path to a value of a folded node, as in `address > city`."""

# A scheme and a path, or a prefix such as `wd:`. The lazy path of the first form keeps a name
# with a slash in it, such as `resource/AC/DC`, in one piece.
_NAMESPACE = r"^(?:\w+://[^#]*?/resource/|\S*[/#]|(?:[A-Za-z][\w.-]*:)+\b)?"
_HEXADECIMAL = r"(?i)(^|[_ -])[0-9a-f]{8}"
_SERIAL_SHARE = 0.05  # of the identifiers, that differ only in a number
_SAMPLE = 200  # identifiers, which show how a source spells them
_WORDY = r"^[^@]*\pL[^@]*$"
_NAME_LENGTH = 120  # longer texts are descriptions, though a title may come close
_NAME_LIKE = 0.5  # the share of an attribute's values that are distinct, short and mostly letters


class Names(NamedTuple):
    """All the names of a graph's entities, by entity. Each entity's main name comes first."""

    entity: Indices
    typed: pa.StringArray
    text: pa.StringArray
    """Normalised, never empty, and distinct within an entity."""


class Namer:
    """Names further records as their source's entities were named, which a few can't show."""

    def __init__(self, source: KnowledgeGraph) -> None:
        sample, names = source.entities[:_SAMPLE], cast(pa.StringArray, source.names)
        is_read = pc.any(pc.equal(_readable(sample), names[:_SAMPLE])).as_py()
        self._identifiers = sample if is_read else None
        entity, attribute = (source.literals[name].to_numpy() for name in ("entity", "attribute"))
        is_name = mask(pc.equal(source.literals["value"], names.take(entity)).fill_null(False))
        named, values = (
            np.bincount(attribute, own, source.num_attributes) for own in (is_name, None)
        )
        self._preference = named * (2 * named > values)

    def __call__(self, records: KnowledgeGraph) -> pa.StringArray:
        return _first_names(records, self._readable, self._name_like)

    def _readable(self, identifiers: pa.StringArray) -> pa.StringArray:
        if self._identifiers is None:
            return pa.nulls(len(identifiers), pa.string())
        return _readable(pa.concat_arrays([identifiers, self._identifiers]))[: len(identifiers)]

    def _name_like(self, records: KnowledgeGraph, _: NDArray[np.bool_]) -> pa.StringArray:
        literals = records.literals.filter(~is_placeholder(records.literals["value"]))
        return _preferred(literals, self._preference, records.num_entities)


def given_names(records: KnowledgeGraph, source: KnowledgeGraph) -> pa.StringArray:
    """The records' labels under attributes that their source lacks, as a names file gives them."""
    unknown = ~among(records.attributes, source.attributes)
    return _labels(records, unknown & matches(records.attributes, LABEL))


def entity_names(graph: KnowledgeGraph) -> pa.StringArray:
    """A main name for each entity, or null.

    A names file outranks labels, labels outrank identifiers, and an entity with none of them is
    called by a synonym, or else by the attribute that behaves most like a name.
    """
    return _first_names(graph, _readable, _name_like)


def _first_names(
    graph: KnowledgeGraph,
    readable: Callable[[pa.StringArray], pa.StringArray],
    name_like: Callable[[KnowledgeGraph, NDArray[np.bool_]], pa.StringArray],
) -> pa.StringArray:
    whole = _label_attributes(graph) & ~among(graph.attributes, _parts(graph))
    sources = [graph.names, _labels(graph, whole), _joined(graph)]
    names = pc.coalesce(*(names for names in sources if names is not None))
    if names.null_count:
        synonyms = _labels(graph, matches(graph.attributes, SYNONYM))
        names = pc.coalesce(names, readable(graph.entities), synonyms)
    return (
        pc.coalesce(names, name_like(graph, mask(names.is_null()))) if names.null_count else names
    )


def all_names(graph: KnowledgeGraph) -> Names:
    """The main names, which must be filled in, then every label and synonym in any language.

    An entity whose main name is null has no others.
    """
    whole = name_attributes(graph) & ~among(graph.attributes, _parts(graph))
    labels = graph.literals.filter(whole[graph.literals["attribute"].to_numpy()])
    everyone = np.arange(graph.num_entities)
    parts = [(everyone, graph.names), (everyone, _joined(graph))]
    parts.append((labels["entity"].to_numpy(), labels["value"].combine_chunks()))
    entity = np.concatenate([owners for owners, texts in parts if texts is not None])
    typed = pa.concat_arrays([texts for _, texts in parts if texts is not None])

    spellings = typed.fill_null("").dictionary_encode()
    text = normalise(spellings.dictionary).take(spellings.indices)
    rows = np.flatnonzero(mask(pc.not_equal(text, "")) & mask(pc.is_valid(graph.names))[entity])
    _, first = np.unique(entity[rows] << 32 | _codes(text)[rows], return_index=True)
    rows = rows[first][row_order([entity[rows[first]], rows[first]])[0]]
    return Names(entity[rows], typed.take(rows), text.take(rows))


def name_attributes(graph: KnowledgeGraph) -> NDArray[np.bool_]:
    """Which attributes hold names, their parts or synonyms."""
    further = matches(graph.attributes, SYNONYM) | among(graph.attributes, _parts(graph))
    return _label_attributes(graph) | further


def _label_attributes(graph: KnowledgeGraph) -> NDArray[np.bool_]:
    """Those that a schema says hold names, and rdfs:label and its like."""
    stated = among(
        graph.attributes, [name for name, role in graph.naming.items() if role != "value"]
    )
    return np.where(among(graph.attributes, graph.naming), stated, matches(graph.attributes, LABEL))


def _parts(graph: KnowledgeGraph) -> list[str]:
    """The attributes that a schema says are parts of a name, or else a given and a family name."""
    if stated := [name for name, role in graph.naming.items() if role == "part of a name"]:
        return stated
    unstated = graph.attributes.filter(~among(graph.attributes, graph.naming))
    local = pc.replace_substring_regex(pc.utf8_lower(unstated), r".*[/#:]|[^a-z]", "")
    given, middle, family = (
        sorted(unstated.filter(among(local, kind)).to_pylist()) for kind in words.NAME_PARTS
    )
    return [*given, *middle, *family] if given and family else []


def _name_like(graph: KnowledgeGraph, nameless: NDArray[np.bool_]) -> pa.StringArray:
    """For each nameless entity, its value of the attribute that behaves most like a name."""
    literals = graph.literals.filter(nameless[graph.literals["entity"].to_numpy()])
    values = literals["value"].combine_chunks().fill_null("")
    attribute = literals["attribute"].to_numpy()
    present = ~is_placeholder(values)
    length = pc.utf8_length(values).to_numpy()
    digits = pc.count_substring_regex(values, r"[\d/_]").to_numpy()
    wordy = present & matches(values, _WORDY) & (length <= _NAME_LENGTH) & (3 * digits < length)
    distinct = np.unique(attribute[wordy] << 32 | _codes(values)[wordy]) >> 32
    telling = np.bincount(distinct, minlength=graph.num_attributes)
    usable = telling > _NAME_LIKE * np.bincount(attribute, present, graph.num_attributes)
    preference = telling * (usable & ~_ruled_out(graph))
    return _preferred(literals.filter(wordy), preference, graph.num_entities)


def _preferred(literals: pa.Table, preference: NDArray, size: int) -> pa.StringArray:
    """Each entity's value of the attribute with the highest preference, unless that is 0."""
    entity, attribute = (literals[name].to_numpy() for name in ("entity", "attribute"))
    rows = np.flatnonzero(preference[attribute])
    rows = rows[np.argsort(-preference[attribute[rows]], kind="stable")]
    first = pc.index_in(np.arange(size), value_set=pa.array(entity[rows]))
    return literals["value"].take(rows).take(first).combine_chunks()


def _ruled_out(graph: KnowledgeGraph) -> NDArray[np.bool_]:
    """The attributes whose role is settled, so that none of them is guessed to be a name.

    A schema settles all of its columns, unless it only failed to find a name among unfamiliar ones.
    The label of a folded node is that node's name, and not its owner's.
    """
    stated, labels = among(graph.attributes, graph.naming), matches(graph.attributes, LABEL)
    columns = stated & ~matches(graph.attributes, STEP)
    has_a_view = (columns & labels).any() or {*graph.naming.values()} - {"value"}
    return stated if has_a_view else stated & labels


def _joined(graph: KnowledgeGraph) -> pa.StringArray | None:
    """Each entity's name from its parts, such as a given name and a family name."""
    if not (parts := _parts(graph)):
        return None
    name = pa.repeat("", graph.num_entities)
    for part in parts:
        words = _labels(graph, among(graph.attributes, [part])).fill_null("")
        name = pc.utf8_trim(pc.binary_join_element_wise(name, words, " "), " ")
    return pc.if_else(pc.equal(name, ""), None, name)


def _labels(graph: KnowledgeGraph, attributes: NDArray[np.bool_]) -> pa.StringArray:
    """Each entity's label. Of several, an English or untagged one is the likeliest to be shared."""
    literals = graph.literals
    if not attributes.any():
        return pa.nulls(graph.num_entities, pa.string())
    labels = literals.filter(attributes[literals["attribute"].to_numpy()])
    labels = labels.filter(~is_placeholder(labels["value"]))
    foreign = ~matches(labels["language"].fill_null("en"), r"(?i)^en\b")
    labels = labels.append_column("foreign", pa.array(foreign))
    labels = labels.sort_by([("foreign", "ascending"), ("value", "ascending")])
    first = pc.index_in(np.arange(graph.num_entities), value_set=labels["entity"].combine_chunks())
    return labels["value"].take(first).combine_chunks()


def _readable(identifiers: pa.StringArray) -> pa.StringArray:
    """The words in each identifier, or null where it is opaque, serial or a blank node.

    One identifier says little (`U2` is a name and `Q42` is not), so each namespace is judged as a
    whole, by what most of its identifiers look like.
    """
    parts = pc.extract_regex(identifiers, f"(?s)(?P<namespace>{_NAMESPACE})(?P<local>.*)")
    local = parts.field("local")
    escaped = pc.match_substring(local, "%")
    unescaped = [unquote(text) for text in local.filter(escaped).to_pylist()]
    local = pc.replace_with_mask(local, escaped, pa.array(unescaped, pa.string()))

    numbered = matches(local, r"\d")
    stem = _codes(pc.replace_substring_regex(local, r"\d+", "0"))
    serial = numbered & (np.bincount(stem)[stem] > max(1, _SERIAL_SHARE * len(stem)))
    one_word = ~matches(local, r"\pL[_ ]+\pL|[^\x00-\x7f]")
    coded = serial | (numbered & (one_word | matches(local, _HEXADECIMAL)))

    namespace = _codes(pc.replace_substring_regex(parts.field("namespace"), r"\d+", "0"))
    opaque = (np.bincount(namespace, coded) > 0.5 * np.bincount(namespace))[namespace]
    nameless = opaque | serial | matches(identifiers, BLANK_NODE) | ~matches(local, r"[\pL\pN]")

    spaced = pc.replace_substring(local, "_", " ")
    split = pc.replace_substring_regex(local, r"(\p{Ll})(\p{Lu})", r"\1 \2")
    # Only a graph that never separates words is taken to write them in camel case.
    return pc.if_else(nameless, None, spaced if matches(local, "[_ ]").any() else split)


def _codes(texts: pa.StringArray) -> NDArray[np.int32]:
    return texts.dictionary_encode().indices.to_numpy()
