"""Evidence from attribute values: equal values, shared words, and values that are close."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import eye_array

from kgalign.evidence.base import Belief, Correspondence, Evidence
from kgalign.evidence.facts import MAX_FACTS, Facts, shared_facts, translate
from kgalign.evidence.fields import Fields
from kgalign.features.names import name_attributes
from kgalign.features.sparse import count_matrix
from kgalign.features.text import tfidf, word_counts
from kgalign.features.values import Values, parse_values
from kgalign.graph import Indices, KnowledgeGraph, Task
from kgalign.linker.scorer import Feature
from kgalign.ops.sparse import shortened

KIND = "values"


@dataclass(frozen=True)
class SharedValues:
    """Both graphs' values, numbered in one vocabulary."""

    sides: tuple[Values, Values]
    codes: tuple[Indices, Indices]
    vocabulary: pa.StringArray


def shared_values(task: Task, names: bool) -> SharedValues | None:
    """None where a graph has no values. Without `names`, labels don't count as values either."""
    left, right = (_values(graph, names) for graph in (task.left, task.right))
    if not len(left.text) or not len(right.text):
        return None
    encoded = pa.concat_arrays([left.text, right.text]).dictionary_encode()
    codes = encoded.indices.to_numpy().astype(np.int64)
    split = len(left.text)
    return SharedValues((left, right), (codes[:split], codes[split:]), encoded.dictionary)


def _values(graph: KnowledgeGraph, names: bool) -> Values:
    literals = graph.literals
    if not names:
        literals = literals.filter(~name_attributes(graph)[literals["attribute"].to_numpy()])
    return parse_values(literals)


class ValueEvidence:
    """Learns from the links which attributes correspond, and what their agreement is worth."""

    def __init__(self, task: Task, values: SharedValues, rng: np.random.Generator) -> None:
        graphs, size = (task.left, task.right), len(values.vocabulary)
        self._attributes = [graph.attributes.to_pylist() for graph in graphs]
        self._facts = [
            Facts(
                side.entity, side.attribute, code, (graph.num_entities, graph.num_attributes, size)
            )
            for side, code, graph in zip(values.sides, values.codes, graphs, strict=True)
        ]
        on_both = np.flatnonzero(
            np.minimum(*(np.bincount(c, minlength=size) for c in values.codes))
        )
        self._equal = np.column_stack([on_both, on_both])
        self._same = eye_array(size, dtype=np.float32, format="csr")
        self._fields = Fields(task, values.sides, values.codes, values.vocabulary, rng)

        split = task.left.num_entities
        owners = np.concatenate([values.sides[0].entity, split + values.sides[1].entity])
        has = count_matrix(
            owners, np.concatenate(values.codes), (split + graphs[1].num_entities, size)
        )
        words = shortened(tfidf(has.sign() @ word_counts(values.vocabulary)), MAX_FACTS)
        self._words = words[:split], words[split:]

    def __call__(self, belief: Belief) -> Evidence:
        left, right = self._facts
        translation = translate(left, right, belief.sure, self._equal)
        evidence = shared_facts(KIND, left, right, translation, self._same, cosine_weight=0.5)
        evidence.compare(Feature(KIND, "words", 2), *self._words, search=True)

        fields = self._fields.learn(belief.sure)
        evidence.measures[Feature(KIND, "agreement", 0.7, 5)] = fields.agreement
        evidence.measures[Feature(KIND, "disagreement", -0.7, 5)] = fields.disagreement
        evidence.indexes += fields.indexes()

        matches = {match[:2]: match for match in (*translation.best(), *fields.matches())}
        left_names, right_names = self._attributes
        evidence.correspondences = [
            Correspondence("attribute", left_names[a], right_names[b], False, weight, count)
            for a, b, weight, count in matches.values()
        ]
        return evidence
