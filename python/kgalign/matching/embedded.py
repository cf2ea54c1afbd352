"""Evidence from a model's embeddings."""

from torch.nn.functional import normalize

from kgalign.matching.rounds import Evidence, Source
from kgalign.matching.scorer import Feature
from kgalign.models import Embeddings


def model_source(embeddings: Embeddings) -> Source:
    """The cosine in each of the model's spaces."""
    spaces = {"cosine": embeddings, "reverse cosine": embeddings.reverse}
    evidence = Evidence()
    for name, space in spaces.items():
        if space is not None:
            vectors = normalize(space.left.detach()), normalize(space.right.detach())
            evidence.compare(Feature("model", name, 8), *vectors, search=True)
    return lambda belief: evidence
