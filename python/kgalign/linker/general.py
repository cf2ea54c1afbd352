"""The general scorer: what features mean in any job, before a single link is known.

scripts/general_scorer/train.py fits it on generated jobs, so it has seen no real data.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import as_file, files
from pathlib import Path

import torch
from safetensors.numpy import load_file
from torch import Tensor

from kgalign.evidence.base import Feature
from kgalign.evidence.model import only_model
from kgalign.linker.network import Network
from kgalign.runtime.checkpoints.state import flatten, unflatten, write_arrays

DUPLICATES = Feature("prior", "duplicates")
"""With this feature, a second network scores. The first would hold an entity's twins against it."""
WEIGHTS = {
    False: files(__package__) / "general.safetensors",
    True: files(__package__) / "general_duplicates.safetensors",
}
_LARGE = 0.25  # a large difference in a feature that it does not know, which is to say in a cosine


def general_scorer(features: Sequence[Feature]) -> tuple[Network, Tensor]:
    """The network over these features, and the size of a large value of each.

    Those that it knows and that are not among them count as 0, which is "nothing to measure".
    """
    known, network, scale = _read(DUPLICATES in features)
    # A model mostly repeats the other evidence. Only the job's links can tell what it adds.
    if not only_model(features):
        known = {feature: row for feature, row in known.items() if feature.kind != "model"}
    rows = [known.get(feature, -1) for feature in features]
    linear, first = (torch.cat([w, w.new_zeros(1, *w.shape[1:])])[rows] for w in network[1:3])
    scale = torch.cat([scale, torch.tensor([_LARGE])])[rows]
    return network._replace(linear=linear, first=first), scale


def write_general_scorer(
    features: Sequence[Feature], network: Network, scale: Tensor, path: Path
) -> None:
    """Write the file that `general_scorer` reads."""
    write_arrays(flatten([[*map(tuple, features)], [*network], scale]), path)
    _read.cache_clear()


@cache
def _read(duplicates: bool) -> tuple[dict[Feature, int], Network, Tensor]:
    with as_file(WEIGHTS[duplicates]) as path:
        features, weights, scale = unflatten(load_file(path))
    return {Feature(*name): row for row, name in enumerate(features)}, Network(*weights), scale
