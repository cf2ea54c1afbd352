"""Train the general scorer on generated jobs, and write it into the package.

    python scripts/general_scorer/train.py [--jobs 1800] [--passes 1] [--fresh] [--duplicates]

Some features rest on the links that a round has found, and so on the scorer itself. Each pass
therefore runs new jobs under the last pass's scorer, and fits the next to all their rounds, as in
DAgger (Ross et al. 2011). A fresh start needs about three. No real data is used.
"""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from examples import WIDTH, Lists, examples
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from kgalign.evidence.base import Feature
from kgalign.linker.general import WEIGHTS, write_general_scorer
from kgalign.linker.network import Network

UNITS = 96  # half as many lose a little on held-out jobs, and each costs time for every pair
EPOCHS = 10
BATCH = 512
DECAY = 0.02
NOISE = 0.05  # of a large value, so that no rule rests on a generator's exact habits
SHIFTS = (-7, -3.5, 0, 2)  # of the prior log-odds: down to one entity in a thousand with a partner
EMPHASIS = 0.2  # how a link's weight goes with the shift; at 0.5 the low overlaps hardly count
# Real data differs from the generators in ways that nobody foresees. What is known for sure is
# which way most features point, so a slope of the wrong sign has this penalty.
MONOTONE = 0.01
FOR = (
    r"^(equal|same words|all words of one|words|characters|meaning|forward|backward|own|neighbours'"
    r"|agreement|balance|typicality|rare values|equal values)$"
    r"|cosine|facts|shared|share |found|hops"
)
AGAINST = r"other|dropped|missed|unequal|disagreement|distance|namesakes|chance by"


def fit(parts: list[Lists]) -> tuple[list[Feature], Network, Tensor]:
    """Each entity must pick its partner, or "no partner", out of its candidates."""
    features = sorted({feature for part in parts for feature in part.features})
    measured, offset, answer, weight = stacked(parts, features)
    firsts = measured[:, :2].flatten(0, 1).float()
    centre = firsts.mean(dim=0)
    scale = (firsts.square().sum(dim=0) / (firsts != 0).sum(dim=0).clamp(min=1)).sqrt()
    scale = scale.clamp(min=0.1)

    direction = torch.tensor([direction_of(feature) for feature in features])

    torch.manual_seed(0)
    shapes = (), (len(features),), (len(features), UNITS), (UNITS,), (UNITS,)
    network = Network(*((0.1 * torch.randn(shape)).requires_grad_() for shape in shapes))
    optimiser = torch.optim.AdamW(network, weight_decay=DECAY)
    steps = EPOCHS * -(-len(answer) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(answer)).split(BATCH):
            rows = measured[batch].float()
            rows += (rows != 0) * (NOISE * scale * torch.randn(len(batch), 1, len(features)))
            raw = network.on_raw(centre, scale)
            losses = loss(raw, rows, offset[batch], answer[batch]) @ weight[batch] / BATCH
            against = (-direction * scale * slopes(raw, rows[:, 0])).relu() * (rows[:, 0] != 0)
            optimiser.zero_grad()
            (losses + MONOTONE * against.sum(dim=1).mean()).backward()
            optimiser.step()
            schedule.step()
    raw = Network(*(weights.detach().contiguous() for weights in network.on_raw(centre, scale)))
    return features, raw, scale


def loss(network: Network, measured: Tensor, offset: Tensor, answer: Tensor) -> Tensor:
    """Each list's loss in its job, and as if far fewer and far more entities had a partner.

    A score is a likelihood ratio, so it must hold at any overlap. In the job as it is, a score of
    5 would do as well as one of 10.
    """
    logits = network(measured.flatten(0, 1)).view(-1, WIDTH) + offset
    total, side = torch.zeros(len(answer)), EMPHASIS - (answer == WIDTH).float()
    for shift in SHIFTS:
        losses = cross_entropy(pad(logits + shift, (0, 1)), answer, reduction="none")
        total = total + losses * (side * shift).exp() / len(SHIFTS)
    return total


def slopes(network: Network, measured: Tensor) -> Tensor:
    """[pairs, features]: the score's gradient."""
    hidden = torch.addmm(network.offset, measured, network.first).tanh()
    return ((1 - hidden**2) * network.second) @ network.first.T + network.linear


def direction_of(feature: Feature) -> int:
    """1 if more of it may never count against a pair, -1 if never for it, and else 0."""
    return bool(re.search(FOR, feature.name)) - bool(re.search(AGAINST, feature.name))


def stacked(parts: list[Lists], features: list[Feature]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The parts' arrays as one of each, over these features."""
    sizes = [len(part.answer) for part in parts]
    measured = torch.zeros(sum(sizes), WIDTH, len(features), dtype=torch.float16)
    for part, rows in zip(parts, measured.split(sizes), strict=True):
        rows[:, :, [*map(features.index, part.features)]] = torch.from_numpy(part.measured)
    offset, answer, weight = (
        torch.from_numpy(np.concatenate([getattr(part, name) for part in parts]))
        for name in ("offset", "answer", "weight")
    )
    return measured, offset.float(), answer, (weight / weight.mean()).float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1800, help="for each pass")
    parser.add_argument("--passes", type=int, default=1)
    parser.add_argument("--fresh", action="store_true", help="start from no scorer at all")
    parser.add_argument("--duplicates", action="store_true", help="the scorer for duplicates")
    options = parser.parse_args()
    path, sample = Path(str(WEIGHTS[options.duplicates])), partial(examples, options.duplicates)
    if options.fresh:
        blank = Network(torch.tensor(-4.0), *map(torch.zeros, (0, (0, 1), 1, 1)))
        write_general_scorer([], blank, torch.zeros(0), path)
    parts: list[Lists] = []
    for start in range(0, options.passes * options.jobs, options.jobs):
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            found = pool.map(sample, range(start, start + options.jobs))
            parts += [part for rounds in found for part in rounds]
        write_general_scorer(*fit(parts), path)
        print(f"Fitted to {start + options.jobs:,} jobs", flush=True)


if __name__ == "__main__":
    main()
