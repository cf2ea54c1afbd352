"""Evidence from attribute values: equal or close ones, under attributes that the links pair."""

import numpy as np
from scipy.sparse import eye_array

from kgalign.evidence.base import Comparison, Correspondence, Evidence, State
from kgalign.evidence.batch import Batch
from kgalign.evidence.belief import Belief
from kgalign.evidence.corpus import Content, Corpus
from kgalign.evidence.facts import Facts, translate
from kgalign.evidence.fields import Field, Fields
from kgalign.evidence.shared_facts import shared_facts
from kgalign.graph import Task

KIND = "values"


class ValueEvidence(Evidence):
    """Learns from the links which attributes correspond, and what their agreement is worth."""

    def __init__(self, task: Task, corpus: Corpus) -> None:
        self._attributes = [graph.attributes.to_pylist() for graph in (task.left, task.right)]
        self._facts, width = [_facts(side) for side in corpus.sides], corpus.texts.width
        held = (np.bincount(side.value_codes, minlength=width) for side in corpus.sides)
        on_both = np.flatnonzero(np.minimum(*held))
        self._equal = np.column_stack([on_both, on_both])
        self._same = eye_array(width, dtype=np.float32, format="csr")
        self._fields = Fields(corpus, self._attributes)

    def fit(self, belief: Belief) -> State:
        return {"fields": [field._asdict() for field in self._fields.learn(belief.sure)]}

    def compare(self, belief: Belief, state: State) -> Comparison:
        translation = translate(self._facts[0], self._facts[1], belief.sure, self._equal)
        fields = [Field(**field) for field in state["fields"]]
        comparison = shared_facts(KIND, self._facts, translation, self._same, self._further)
        comparison += self._fields.compare(KIND, fields)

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

    def _further(self, batch: Batch) -> Facts:
        return _facts(batch.content, self._facts[batch.side])


def _facts(content: Content, source: Facts | None = None) -> Facts:
    sizes = content.size, len(content.serial), content.texts.width
    return Facts(
        content.values.entity, content.values.attribute, content.value_codes, sizes, source
    )
