"""Which relations of a table of triples join entities, and which give them values."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa

from kgalign.graph.builder import Draft, Mask
from kgalign.io.inference import words
from kgalign.io.inference.references import Target, targets_of
from kgalign.io.inference.roles import choose_names
from kgalign.io.terms import IRI, LABEL, among, is_empty, matches

_VALUE_SHAPES = (
    r"^[-+]?(0|[1-9]\d*)$",  # Whole numbers. With a leading zero it is a code, such as 007.
    r"^[-+$€£]?\d+[-/.,:'’eE][-+/.,:'’\d#eETZ]*\d[#%Z-]*$",  # Other numbers, and dates.
    r"[\s\p{Zs}]",  # Several words.
)
_NAMING = r"(?i)(name|label|title|description|comment)$"
_PREPOSITIONS = words.vocabulary("of to by with")
_SAMPLE = 1000
_MOST_COLUMNS = 500
"""With more attributes than this, it is a dump of a graph, and no table that was melted."""


def could_be_values(draft: Draft) -> Mask:
    """The words that are neither IRIs nor known to be entities."""
    could_be = ~draft.is_entity
    could_be[could_be] = ~matches(draft.words.filter(could_be), IRI)
    return could_be


def propose_relations(draft: Draft, could_be: Mask, of_values: Collection[str]) -> list[str]:
    """A role for each of the draft's relations. In doubt, a tail is an entity.

    `of_values` are the relations whose tails stand under a header such as `value`.
    """
    texts, relations, tails = draft.words, draft.relation, draft.tails
    heads = texts.filter(draft.is_entity)

    def count(rows: Mask) -> np.ndarray:
        return np.bincount(relations[rows], minlength=len(draft.relations))

    filled, unknown = ~is_empty(texts)[tails], could_be[tails]
    roles = np.full(len(draft.relations), "reference", object)
    if not (unknown.any() or of_values):
        return list(roles)
    if matches(heads, IRI).all():
        roles[count(unknown) > 0] = "mixed"
        roles[(count(unknown) > 0) & (count(~unknown) == 0)] = "value"
        return list(roles)

    unlike_heads = np.zeros(len(texts), bool)
    if shapes := [shape for shape in _VALUE_SHAPES if matches(heads, shape).mean() < 0.01]:
        unlike_heads[could_be] = matches(texts.filter(could_be), "|".join(shapes))
    naming = matches(draft.relations, _NAMING)[relations]
    roles[2 * count(filled & (unlike_heads[tails] | (naming & unknown))) > count(filled)] = "value"

    if of_values:
        called = among(draft.relations, of_values)
        roles[called] = "value"
        are_iris = 2 * count(~unknown & ~draft.is_entity[tails]) >= np.maximum(count(filled), 1)
        roles[called & are_iris] = "mixed"
        others = filled & (tails != draft.heads)
        suspects = called & ~are_iris & (count(others & ~unknown) > 0)
        roles[list(_references(draft, heads, others & suspects[relations]))] = "mixed"
        roles[(roles == "mixed") & (count(unknown) == 0)] = "reference"
    return list(roles)


def propose_names(draft: Draft, attributes: list[str]) -> dict[str, str]:
    """The names among a melted table's attributes, if none of them is simply called a name."""
    codes = {name: code for code, name in enumerate(draft.relations.to_pylist())}
    labels = [name for name in attributes if re.search(LABEL, name)]
    if len(attributes) > _MOST_COLUMNS:
        return {}

    def sample(name: str) -> pa.Array:
        tails = draft.tails[draft.relation == codes[name]]
        values = draft.words.take(tails[:: 1 + len(tails) // _SAMPLE])
        return values.filter(~is_empty(values))

    names = choose_names({name: name for name in attributes}, sample)
    if not names or (labels and len(names) == 1):
        return {}
    kind = "part of a name" if len(names) > 1 else "name"
    return dict.fromkeys(labels, "value") | dict.fromkeys(names, kind)


def _references(draft: Draft, heads: pa.Array, rows: Mask) -> Iterator[int]:
    """The relations among these rows whose tails are keys, and are not just spelt like them."""
    order = np.flatnonzero(rows)[np.argsort(draft.relation[rows], kind="stable")]
    codes, starts = np.unique(draft.relation[order], return_index=True)
    target = Target("", "", heads, set())
    for code, own in zip(codes, np.split(order, starts[1:]), strict=False):
        name, sample = draft.relations[code].as_py(), draft.tails[own[:: 1 + len(own) // _SAMPLE]]
        target.found = set(draft.words.take(sample[draft.is_entity[sample]]).to_pylist())
        values, parts = set(draft.words.take(sample).to_pylist()), words.words(name)
        # A column that was melted gives an entity one value, and is called by a noun.
        is_melted = len(np.unique(draft.heads[own])) == len(own) and _PREPOSITIONS.isdisjoint(
            parts[-1:]
        )
        if is_melted or not words.QUANTITIES.isdisjoint(parts):
            if targets_of(name, values, target, (), mixed=True)[0]:
                yield int(code)
        elif 2 * target.share(values) >= 1:
            yield int(code)
