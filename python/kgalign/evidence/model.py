"""Evidence from dense vectors: a trained model's embeddings, or a text model's of the names."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from kgalign.evidence.base import Comparison, Evidence, Feature, Index, State
from kgalign.evidence.batch import Batch
from kgalign.evidence.belief import Belief
from kgalign.evidence.chance import Chance, Surroundings
from kgalign.graph import Floats, Indices, Sources
from kgalign.models import Embeddings
from kgalign.ops.sparse import pair_dots


def only_model(features: Iterable[Feature]) -> bool:
    """Whether a trained model is all the evidence that there is."""
    return {feature.kind for feature in features} <= {"model", "prior"}


class ModelEvidence(Evidence):
    """The cosine in each of the model's spaces.

    A model can only repeat the links that it was `taught`, so it has no say about their entities.
    Nor has it about one that it never saw, whose vector is zero.
    """

    def __init__(self, embeddings: Embeddings, taught: Indices) -> None:
        self._comparison = comparison = Comparison()
        fresh = [own.any(dim=1).numpy(force=True) for own in (embeddings.left, embeddings.right)]
        fresh[0][taught[:, 0]] = fresh[1][taught[:, 1]] = False
        spaces = [
            (normalize(space.left.detach()), normalize(space.right.detach()))
            for space in (embeddings, embeddings.reverse)
            if space is not None
        ]
        comparison.indexes += map(Index, spaces)

        def measure(pairs: Indices) -> dict[str, Floats]:
            heard = fresh[0][pairs[:, 0]] & fresh[1][pairs[:, 1]]
            cosine = np.mean([pair_dots(*vectors, pairs) for vectors in spaces], axis=0)
            return {"heard": heard, "cosine": cosine * heard}

        comparison.add_all("model", measure)

    def compare(self, belief: Belief, state: State) -> Comparison:
        return self._comparison


class _Meant(NamedTuple):
    vectors: Tensor
    surroundings: Surroundings
    named: NDArray[np.bool_]


class Meanings(Evidence):
    """The cosine of the main names' unit vectors, which are zero for the nameless."""

    def __init__(
        self,
        left: Tensor,
        right: Tensor,
        sources: Sources | None,
        embed: Callable[[pa.StringArray], Tensor] | None = None,
    ) -> None:
        """`embed` gives further names their vectors."""
        self._chance = Chance(left, right, sources)

        def further(batch: Batch) -> _Meant:
            assert embed is not None
            vectors = embed(batch.graph.names)
            return _meant(vectors, self._chance.further(vectors, batch.side))

        sides = list(map(_meant, (left, right), self._chance.sides))
        self._comparison = Comparison.of_sides(self._between, sides, further)

    def compare(self, belief: Belief, state: State) -> Comparison:
        return self._comparison

    def _between(self, left: _Meant, right: _Meant) -> Comparison:
        def measure(pairs: Indices) -> dict[str, NDArray]:
            both = left.named[pairs[:, 0]] & right.named[pairs[:, 1]]
            cosine = pair_dots(left.vectors, right.vectors, pairs)
            measured = self._chance(
                "meaning", cosine, pairs, (left.surroundings, right.surroundings)
            )
            return {"both meant": both} | {name: part * both for name, part in measured.items()}

        comparison = Comparison(indexes=[Index((left.vectors, right.vectors))])
        comparison.add_all("names", measure)
        return comparison


def _meant(vectors: Tensor, surroundings: Surroundings) -> _Meant:
    return _Meant(vectors, surroundings, vectors.any(dim=1).numpy(force=True))
