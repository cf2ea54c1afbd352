"""Corrupted triples for margin losses."""

import copy
from typing import Any, Self

import torch
from torch import Tensor

from . import checks, native


class NegativeSampler:
    """How a graph's triples are corrupted.

    With ``bernoulli``, the head of a one-to-many relation is replaced more often than its tail
    (Wang et al., 2014); otherwise each half of the time. With ``skip_known``, no negative is one
    of ``triples``.
    """

    def __init__(
        self,
        triples: Tensor,
        num_entities: int,
        num_relations: int,
        bernoulli: bool = True,
        skip_known: bool = False,
    ) -> None:
        checks.tensor("triples", triples, ("B", 3), checks.INTEGERS)
        check_range(triples, num_entities, num_relations)
        self.sizes = (num_entities, num_relations)
        self.head_probability: Tensor | None = None
        self.known: Tensor | None = None
        head, relation, tail = triples.long().unbind(1)
        if bernoulli:
            heads, tails = (
                (relation * num_entities + end)
                .unique()
                .floor_divide(num_entities)
                .bincount(minlength=num_relations)
                for end in (head, tail)
            )
            # Tails a head over the sum of that and heads a tail: the triple count cancels.
            self.head_probability = (tails / (heads + tails)).nan_to_num(0.5).float()
        if skip_known:
            if num_entities**2 * num_relations >= 2**63:
                raise ValueError("skip_known needs entities * entities * relations below 2^63")
            self.known = _keys(triples.long(), *self.sizes).unique()

    def to(self, device: torch.device | str) -> Self:
        moved = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Tensor):
                setattr(moved, name, value.to(device))
        return moved


def sample_negatives(
    triples: Tensor, num_entities: int, count: int = 1, sampler: NegativeSampler | None = None
) -> Tensor:
    """The [B, count, 3] negatives that ``transe_margin_loss`` draws from the same seed.

    Each has another head or another tail, drawn uniformly. Where no such triple is allowed, the
    triple itself stands in, and gives no gradient.
    """
    checks.tensor("triples", triples, ("B", 3), checks.INTEGERS)
    sizes = (num_entities, sampler.sizes[1] if sampler else checks.MAX_ROWS)
    if not 0 < num_entities <= checks.MAX_ROWS:
        raise ValueError(f"num_entities must be from 1 to 2^31 - 1, not {num_entities}")
    tables = sampling_tables(triples, count, sampler, sizes)
    triples = triples.long().contiguous()
    if native.serves(triples):
        return drawn(triples, native.draw_seed(triples), *tables, count, *sizes)
    return sample_negatives_reference(triples, *tables, count, *sizes)


def sample_negatives_reference(
    triples: Tensor,
    head_probability: Tensor | None,
    known: Tensor | None,
    count: int,
    num_entities: int,
    num_relations: int,
) -> Tensor:
    check_range(triples, num_entities, num_relations)
    positives = triples.repeat_interleave(count, 0)
    negatives = positives.clone()
    probability = 0.5 if head_probability is None else head_probability[positives[:, 1]]
    side = torch.where(torch.rand(len(positives), device=triples.device) < probability, 0, 2)
    pending = torch.arange(len(positives), device=triples.device)
    draws, others = 32, num_entities - 1  # after the draws, walk through the entities in order
    for attempt in range(draws + others if others else 0):
        if attempt < draws:
            draw = torch.randint_like(pending, others)
        column = side[pending]
        negatives[pending, column] = draw + (draw >= positives[pending, column])
        if known is None:
            return negatives.view(-1, count, 3)
        again = torch.isin(_keys(negatives[pending], num_entities, num_relations), known)
        pending, draw = pending[again], (draw[again] + 1) % others
        if not len(pending):
            break
    negatives[pending] = positives[pending]
    return negatives.view(-1, count, 3)


def check_range(triples: Tensor, num_entities: int, num_relations: int) -> None:
    checks.indices("entity", triples[..., ::2], num_entities)
    checks.indices("relation", triples[..., 1], num_relations)


def sampling_tables(
    triples: Tensor, count: int, sampler: NegativeSampler | None, sizes: tuple[int, int]
) -> tuple[Tensor | None, Tensor | None]:
    """The sampler's head probabilities and known triples, once checked against the batch."""
    if isinstance(count, bool) or not isinstance(count, int) or count < 1:
        raise ValueError(f"the number of negatives must be an integer from 1, not {count!r}")
    if sampler is None:
        return None, None
    if sampler.sizes != sizes:
        raise ValueError(f"the sampler is for (entities, relations) {sampler.sizes}, not {sizes}")
    for table in (sampler.head_probability, sampler.known):
        if table is not None and table.device != triples.device:
            raise ValueError(f"the sampler is on {table.device}: use .to('{triples.device}')")
    return sampler.head_probability, sampler.known


def batch_fields(
    triples: Tensor,
    negatives: Tensor | None,
    seed: Tensor | None,
    head_probability: Tensor | None,
    known: Tensor | None,
    count: int,
    num_entities: int,
    num_relations: int,
) -> dict[str, Any]:
    """The fields of the native TripleBatch."""
    return {
        "batch": triples.shape[0],
        "count": count,
        "num_entities": num_entities,
        "num_relations": num_relations,
        "num_known": 0 if known is None else known.shape[0],
        "triples": triples,
        "negatives": negatives,
        "seed": seed,
        "head_probability": head_probability,
        "known": known,
    }


def _keys(triples: Tensor, num_entities: int, num_relations: int) -> Tensor:
    return (triples[:, 0] * num_relations + triples[:, 1]) * num_entities + triples[:, 2]


@native.define(
    "sample_negatives(Tensor triples, Tensor seed, Tensor? head_probability, Tensor? known,"
    " int count, SymInt num_entities, SymInt num_relations) -> Tensor",
    lambda triples, *rest: triples.new_empty(triples.shape[0], rest[3], 3),
)
def drawn(triples: Tensor, *sampling: Any) -> Tensor:
    """The negatives that the kernels draw from this seed."""
    fields = batch_fields(triples, None, *sampling)
    out = native.empty((len(triples), fields["count"], 3), triples)
    if len(triples):
        native.call("sample_negatives", triples, **fields, out=out)
    return out
