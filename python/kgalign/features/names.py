"""What entities are called: by a names file, by their labels, or by readable identifiers."""

from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.graph import KnowledgeGraph, Task
from kgalign.io.terms import LABEL, among, matches

# A scheme and a path, or a prefix such as `wd:`. The lazy path of the first form keeps a name
# with a slash in it, such as `resource/AC/DC`, in one piece.
_NAMESPACE = r"^(?:\w+://[^#]*?/resource/|\S*[/#]|(?:[A-Za-z][\w.-]*:)+\b)?"
_HEXADECIMAL = r"(?i)(^|[_ -])[0-9a-f]{8}"
_SERIAL_SHARE = 0.05


def named(task: Task) -> Task:
    """The task with each graph's `names` filled in by `entity_names`."""
    left, right = (replace(graph, names=entity_names(graph)) for graph in (task.left, task.right))
    return replace(task, left=left, right=right)


def entity_names(graph: KnowledgeGraph) -> pa.StringArray:
    """A name for each entity, or null. A names file outranks labels, and labels identifiers."""
    whole = name_attributes(graph) & ~among(graph.attributes, _parts(graph))
    sources = [graph.names, _labels(graph, whole), _joined(graph), _readable(graph.entities)]
    return pc.coalesce(*(names for names in sources if names is not None))


def name_attributes(graph: KnowledgeGraph) -> NDArray[np.bool_]:
    """Which attributes hold names: those that a schema says do, and rdfs:label and its like."""
    stated = among(
        graph.attributes, [name for name, role in graph.naming.items() if role != "value"]
    )
    return np.where(among(graph.attributes, graph.naming), stated, matches(graph.attributes, LABEL))


def names_beyond_values(task: Task) -> list[pa.StringArray]:
    """Each graph's names, for a matcher that compares the values too. The task must be `named`.

    Where both graphs have a name's parts among other values, those are compared one by one. The
    joined name would count them again, and so outweigh the values that tell namesakes apart.
    """
    graphs = task.left, task.right
    if not all(0 < len(_parts(graph)) < graph.num_attributes for graph in graphs):
        return [graph.names for graph in graphs]
    is_joined = (pc.equal(graph.names, _joined(graph)).fill_null(False) for graph in graphs)
    return [pc.if_else(own, None, g.names) for own, g in zip(is_joined, graphs, strict=True)]


def _parts(graph: KnowledgeGraph) -> list[str]:
    return [name for name, role in graph.naming.items() if role == "part of a name"]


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
    labels = literals.filter(attributes[literals["attribute"].to_numpy()])
    labels = labels.filter(pc.not_equal(pc.utf8_trim_whitespace(labels["value"]), ""))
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
    nameless = opaque | serial | matches(identifiers, "^_:") | ~matches(local, r"[\pL\pN]")

    spaced = pc.replace_substring(local, "_", " ")
    split = pc.replace_substring_regex(local, r"(\p{Ll})(\p{Lu})", r"\1 \2")
    # Only a graph that never separates words is taken to write them in camel case.
    return pc.if_else(nameless, None, spaced if matches(local, "[_ ]").any() else split)


def _codes(texts: pa.StringArray) -> NDArray[np.int32]:
    return texts.dictionary_encode().indices.to_numpy()
