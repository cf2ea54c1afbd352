"""Evidence from a model's embeddings."""

from torch.nn.functional import normalize

from kgalign.evidence.base import Evidence, Source
from kgalign.linker.scorer import Feature
from kgalign.models import Embeddings


def model_source(embeddings: Embeddings, alone: bool) -> Source:
    """The cosine in each of the model's spaces, which starts out weighing more when `alone`."""
    spaces = {"cosine": embeddings, "reverse cosine": embeddings.reverse}
    weight = (14 if alone else 4) / (1 + (embeddings.reverse is not None))
    evidence = Evidence()
    for name, space in spaces.items():
        if space is not None:
            vectors = normalize(space.left.detach()), normalize(space.right.detach())
            evidence.compare(Feature("model", name, weight), *vectors, search=True)
    return lambda belief: evidence
