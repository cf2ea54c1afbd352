"""Evidence from attribute values: equal or close ones, under attributes that the links pair."""

import numpy as np
from scipy.sparse import eye_array

from kgalign.evidence.base import Comparison, Correspondence, Evidence, State
from kgalign.evidence.belief import Belief
from kgalign.evidence.corpus import Corpus
from kgalign.evidence.facts import Facts, shared_facts, translate
from kgalign.evidence.fields import Field, Fields
from kgalign.graph import Task

KIND = "values"


class ValueEvidence(Evidence):
    """Learns from the links which attributes correspond, and what their agreement is worth."""

    def __init__(self, task: Task, corpus: Corpus) -> None:
        graphs, size = (task.left, task.right), len(corpus.vocabulary)
        self._attributes = [graph.attributes.to_pylist() for graph in graphs]
        self._facts = [
            Facts(
                side.entity, side.attribute, code, (graph.num_entities, graph.num_attributes, size)
            )
            for side, code, graph in zip(corpus.values, corpus.value_codes, graphs, strict=True)
        ]
        on_both = np.flatnonzero(
            np.minimum(*(np.bincount(code, minlength=size) for code in corpus.value_codes))
        )
        self._equal = np.column_stack([on_both, on_both])
        self._same = eye_array(size, dtype=np.float32, format="csr")
        self._fields = Fields(corpus, self._attributes)

    def fit(self, belief: Belief) -> State:
        return {"fields": [field._asdict() for field in self._fields.learn(belief.sure)]}

    def compare(self, belief: Belief, state: State) -> Comparison:
        left, right = self._facts
        translation = translate(left, right, belief.sure, self._equal)
        comparison = shared_facts(KIND, left, right, translation, self._same)
        fields = [Field(**field) for field in state["fields"]]
        applied = self._fields.apply(fields)
        comparison.add_all(KIND, applied.measure)
        comparison.objections.append(applied.contradict)
        comparison.indexes += applied.indexes()

        left_names, right_names = self._attributes
        matches = {
            (left_names[a], right_names[b]): strength for a, b, *strength in translation.best()
        }
        for field in fields:
            matches[field.left, field.right] = [float(-np.expm1(-field.information)), field.support]
        comparison.correspondences = [
            Correspondence("attribute", *names, False, weight, int(count))
            for names, (weight, count) in matches.items()
        ]
        return comparison
