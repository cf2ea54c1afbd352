"""TransE's margin loss, alone or fused with a row-sparse Adam step."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from . import checks, native
from .higher_order import reference_gradients
from .lengths import unit
from .negatives import (
    NegativeSampler,
    batch_fields,
    check_range,
    drawn,
    sample_negatives_reference,
    sampling_tables,
)


def transe_margin_loss(
    entities: Tensor,
    relations: Tensor,
    triples: Tensor,
    margin: float = 0.5,
    negatives: int | Tensor = 1,
    *,
    sampler: NegativeSampler | None = None,
    p: int = 2,
    normalize: bool = True,
    reduction: str = "mean",
) -> Tensor:
    """The mean or sum of ``max(0, margin + E(triple) - E(negative))``, with ``E = |h + r - t|_p``.

    ``triples`` is [B, 3] as (head, relation, tail). ``negatives`` is how many to draw for each
    (through ``sampler``, or uniformly), or a [B, n, 3] tensor of corrupted triples. With
    ``normalize``, entities are scaled to unit length on lookup. An empty batch gives 0.

    >>> triples, corrupted = torch.tensor([[0, 0, 1]]), torch.tensor([[[0, 0, 2]]])
    >>> transe_margin_loss(torch.eye(3), torch.zeros(1, 3), triples, negatives=corrupted)
    tensor(0.5000)
    """
    batch = _batch(
        entities, relations, triples, margin, negatives, sampler, p, normalize, reduction
    )
    if native.serves(entities):
        return _Loss.apply(*native.readable(entities, relations), *batch)
    hinges = _hinges(entities.float(), relations.float(), batch, _negatives(batch, relations))
    return hinges.sum() * batch.scale


def transe_margin_loss_reference(
    entities: Tensor,
    relations: Tensor,
    triples: Tensor,
    negatives: Tensor,
    margin: float = 0.5,
    p: int = 2,
    normalize: bool = True,
) -> Tensor:
    """The [B, n] hinges, before their reduction."""
    both = torch.cat([triples[:, None], negatives], 1)
    ends = F.embedding(both[..., ::2], entities)
    head, tail = (unit(ends) if normalize else ends).unbind(-2)
    energy = torch.linalg.vector_norm(head + F.embedding(both[..., 1], relations) - tail, p, -1)
    return F.relu(margin + energy[:, :1] - energy[:, 1:])


class TransEAdam:
    """Trains two float32 tables in place; a call is ``transe_margin_loss`` and one Adam step.

    As in ``torch.optim.SparseAdam``, only rows that get a gradient move, so a step costs in
    proportion to its batch. ``lr`` is a tensor, which a schedule may change in place. The whole
    state is ``lr``, ``steps`` and ``moments``.

    >>> step = TransEAdam(torch.randn(100, 16), torch.randn(5, 16))
    >>> loss = step(torch.tensor([[0, 0, 1], [1, 4, 2]]), negatives=4)
    """

    def __init__(
        self,
        entities: Tensor,
        relations: Tensor,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        checks.table("entities", entities)
        checks.table("relations", relations, entities)
        if not all(t.dtype == torch.float32 and t.is_contiguous() for t in (entities, relations)):
            raise TypeError("TransEAdam updates its tables in place: they must be dense float32")
        if not (lr >= 0 and eps > 0 and all(0 <= beta < 1 for beta in betas)):
            raise ValueError(f"Adam needs lr >= 0, eps > 0 and betas in [0, 1): {lr, eps, betas}")
        self.entities, self.relations, self.betas, self.eps = entities, relations, betas, eps
        rows, dim = len(entities) + len(relations), entities.shape[1]
        self.lr = entities.new_tensor(lr)
        self.steps = entities.new_zeros((), dtype=torch.int64)
        self.moments = native.empty((rows, 2, dim), entities).zero_()
        spare = rows if native.runs_cuda(entities) else 0
        self._gradient = entities.new_zeros(spare, dim)
        self._touched = entities.new_zeros(spare, dtype=torch.int32)

    def __call__(
        self,
        triples: Tensor,
        margin: float = 0.5,
        negatives: int | Tensor = 1,
        *,
        sampler: NegativeSampler | None = None,
        p: int = 2,
        normalize: bool = True,
        reduction: str = "mean",
    ) -> Tensor:
        """Take a step, and return the loss before it."""
        tables = (self.entities.detach(), self.relations.detach())
        batch = _batch(*tables, triples, margin, negatives, sampler, p, normalize, reduction)
        if native.serves(tables[0]):
            state = (self.moments, self._gradient, self._touched, self.lr, self.steps + 1)
            loss = _adam(*tables, *state, *self.betas, self.eps, *batch)
        else:
            loss = self._step_reference(batch)
        self.steps += 1
        return loss

    @torch.no_grad()
    def _step_reference(self, batch: "_Batch") -> Tensor:
        tables = [table.detach().requires_grad_() for table in (self.entities, self.relations)]
        negatives = _negatives(batch, self.relations)
        with torch.enable_grad():
            hinges = _hinges(tables[0], tables[1], batch, negatives)
            loss = hinges.sum() * batch.scale
        active = torch.cat([batch.triples[(hinges > 0).any(1)], negatives[hinges > 0]])
        (beta1, beta2), step = self.betas, self.steps + 1
        step_size = self.lr * (1 - beta2**step).sqrt() / (1 - beta1**step)
        for table, gradient, moments, rows in zip(
            tables,
            torch.autograd.grad(loss, tables),
            self.moments.split([len(table) for table in tables]),
            (active[:, ::2].unique(), active[:, 1].unique()),
            strict=True,
        ):
            first = moments[rows, 0] = moments[rows, 0].lerp(gradient[rows], 1 - beta1)
            second = moments[rows, 1] = moments[rows, 1].lerp(gradient[rows].square(), 1 - beta2)
            table[rows] -= step_size * first / (second.sqrt() + self.eps)
        return loss.detach()


class _Batch(NamedTuple):
    """What the three kernels take beside the tables, in the order of ``_BATCH``."""

    triples: Tensor
    negatives: Tensor | None
    seed: Tensor | None
    head_probability: Tensor | None
    known: Tensor | None
    each: int
    num_entities: int
    p: int
    normalize: bool
    margin: float
    mean: bool

    @property
    def scale(self) -> float:
        return 1 / max(1, self.triples.shape[0] * self.each) if self.mean else 1.0


_TERM_WORDS = 7  # the size of the native TranseTerm
_BATCH = (
    "Tensor triples, Tensor? negatives, Tensor? seed, Tensor? head_probability, Tensor? known,"
    " SymInt each, SymInt num_entities, int p, bool normalize, float margin, bool mean"
)


def _batch(
    entities: Tensor,
    relations: Tensor,
    triples: Tensor,
    margin: float,
    negatives: int | Tensor,
    sampler: NegativeSampler | None,
    p: int,
    normalize: bool,
    reduction: str,
) -> _Batch:
    checks.table("entities", entities)
    checks.table("relations", relations, entities)
    checks.tensor("triples", triples, ("B", 3), checks.INTEGERS, entities)
    checks.choice("p", p, (1, 2))
    checks.choice("reduction", reduction, ("mean", "sum"))
    triples = triples.long().contiguous()
    sizes = (entities.shape[0], relations.shape[0])
    options = (sizes[0], int(p), normalize, checks.constant("margin", margin), reduction == "mean")
    if isinstance(negatives, Tensor):
        checks.tensor("negatives", negatives, (triples.shape[0], "n", 3), checks.INTEGERS, entities)
        negatives = negatives.long().contiguous()
        return _Batch(triples, negatives, None, None, None, negatives.shape[1], *options)
    head_probability, known = sampling_tables(triples, negatives, sampler, sizes)
    seed = native.draw_seed(triples) if native.serves(triples) else None
    return _Batch(triples, None, seed, head_probability, known, negatives, *options)


def _negatives(batch: _Batch, relations: Tensor) -> Tensor:
    sizes = (batch.num_entities, len(relations))
    if batch.negatives is None:
        tables = (batch.head_probability, batch.known)
        if batch.seed is not None:
            return drawn(batch.triples, batch.seed, *tables, batch.each, *sizes)
        return sample_negatives_reference(batch.triples, *tables, batch.each, *sizes)
    check_range(batch.triples, *sizes)
    check_range(batch.negatives, *sizes)
    return batch.negatives


def _hinges(entities: Tensor, relations: Tensor, batch: _Batch, negatives: Tensor) -> Tensor:
    options = (batch.margin, batch.p, batch.normalize)
    return transe_margin_loss_reference(entities, relations, batch.triples, negatives, *options)


def _call(kernel: str, entities: Tensor, relations: Tensor, batch: _Batch, **fields: Any) -> bool:
    """Run one of the three kernels, unless the batch is empty."""
    if batch.triples.shape[0] * batch.each == 0:
        return False
    native.call(
        kernel,
        entities,
        **batch_fields(*batch[:7], relations.shape[0]),
        dim=entities.shape[1],
        entities=entities,
        relations=relations,
        p=batch.p,
        normalize=batch.normalize,
        margin=batch.margin,
        scale=batch.scale,
        **fields,
    )
    return True


def _scalar(entities: Tensor, *_: Any) -> Tensor:
    return entities.new_empty((), dtype=torch.float32)


def _forward_outputs(entities: Tensor, relations: Tensor, *batch: Any) -> tuple[Tensor, Tensor]:
    count = 0 if native.runs_cuda(entities) else batch[0].shape[0] * (1 + batch[5])
    return _scalar(entities), entities.new_empty((count, _TERM_WORDS), dtype=torch.int32)


@native.define(
    f"transe_forward(Tensor entities, Tensor relations, {_BATCH}) -> (Tensor, Tensor)",
    _forward_outputs,
)
def _forward(entities: Tensor, relations: Tensor, *batch: Any) -> tuple[Tensor, Tensor]:
    loss, terms = _forward_outputs(entities, relations, *batch)
    ran = _call("transe_forward", entities, relations, _Batch(*batch), loss=loss, terms=terms)
    return loss if ran else loss.zero_(), terms


@native.define(
    f"transe_backward(Tensor grad_loss, Tensor terms, Tensor entities, Tensor relations, {_BATCH})"
    " -> (Tensor, Tensor)",
    lambda grad_loss, *rest: tuple(grad_loss.new_empty(table.shape) for table in rest[1:3]),
)
def _backward(
    grad_loss: Tensor, terms: Tensor, entities: Tensor, relations: Tensor, *batch: Any
) -> tuple[Tensor, Tensor]:
    grads = native.empty(entities.shape, grad_loss), native.empty(relations.shape, grad_loss)
    fields = {"grad_loss": grad_loss, "grad_entities": grads[0], "grad_relations": grads[1]}
    ran = _call("transe_backward", entities, relations, _Batch(*batch), terms=terms, **fields)
    return grads if ran else (grads[0].zero_(), grads[1].zero_())


_ADAM_STATE = ("moments", "gradient", "touched", "lr", "step", "beta1", "beta2", "eps")


@native.define(
    "transe_adam(Tensor(a!) entities, Tensor(b!) relations, Tensor(c!) moments,"
    " Tensor(d!) gradient, Tensor(e!) touched, Tensor lr, Tensor step,"
    f" float beta1, float beta2, float eps, {_BATCH}) -> Tensor",
    _scalar,
)
def _adam(entities: Tensor, relations: Tensor, *rest: Any) -> Tensor:
    state, batch = dict(zip(_ADAM_STATE, rest, strict=False)), _Batch(*rest[len(_ADAM_STATE) :])
    loss = _scalar(entities)
    ran = _call("transe_adam", entities, relations, batch, loss=loss, **state)
    torch.autograd.graph.increment_version([entities, relations, state["moments"]])
    return loss if ran else loss.zero_()


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        loss, terms = _forward(*arguments)
        ctx.save_for_backward(terms, *arguments[:7])
        ctx.options = arguments[7:]
        return loss

    @staticmethod
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor | None, ...]:
        terms, entities, relations, *rest = ctx.saved_tensors + ctx.options
        others = [None] * len(rest)
        if not torch.is_grad_enabled():
            return *_backward(grad_loss, terms, entities, relations, *rest), *others
        batch = _Batch(*rest)
        negatives = _negatives(batch, relations)

        def reference(entities: Tensor, relations: Tensor) -> list[Tensor]:
            return [_hinges(entities, relations, batch, negatives).sum() * batch.scale]

        return *reference_gradients(reference, [entities, relations], [grad_loss]), *others
