"""TransE's loss with uniform sampling, forward and backward, on 15,000 entities."""

from functools import partial

import torch
import torch.nn.functional as F
from cases import OURS, Case, Contenders, compiled, leaves, with_backward
from torch import Tensor

from kgalign import ops

ENTITIES, RELATIONS = 15_000, 1_345


def plain(entities: Tensor, relations: Tensor, triples: Tensor, count: int) -> Tensor:
    """One lookup for heads, tails and replacements, so that there is one dense gradient."""
    batch, device = len(triples), triples.device
    drawn = torch.randint(len(entities), (count * batch,), device=device)
    rows = torch.cat([triples[:, 0], triples[:, 2], drawn])
    vectors = F.normalize(entities.index_select(0, rows)).view(2 + count, batch, -1)
    head, tail, other = vectors.split([1, 1, count])
    relation = relations.index_select(0, triples[:, 1])
    replace_head = torch.rand(count, batch, 1, device=device) < 0.5
    moved = head + relation
    negative = (other - torch.where(replace_head, tail - relation, moved)).norm(dim=-1)
    return F.relu(0.5 + (moved - tail).norm(dim=-1) - negative).mean()


def build(batch: int, dim: int, count: int, device: str) -> Contenders:
    tables = leaves(*(torch.randn(n, dim, device=device) / dim**0.5 for n in (ENTITIES, RELATIONS)))
    columns = [torch.randint(n, (batch,), device=device) for n in (ENTITIES, RELATIONS, ENTITIES)]
    triples, fused = torch.stack(columns, 1), compiled(plain)
    forwards = {
        OURS: lambda *tables: ops.transe_margin_loss(*tables, triples, negatives=count),
        "eager": lambda *tables: plain(*tables, triples, count),
        "compile": lambda *tables: fused(*tables, triples, count),
    }
    return {name: with_backward(forward, tables) for name, forward in forwards.items()}


def case(batch: int, dim: int, count: int) -> Case:
    moved = 4 * dim * (batch * (3 + count) + ENTITIES + RELATIONS)
    size = f"{batch:,} triples, d={dim}, {count} neg."
    return Case("transe", size, partial(build, batch, dim, count), bytes=moved)


HEADLINE = [case(4096, 100, 1)]
GRID = [case(*size) for size in [(10, 50, 1), (700, 1024, 2), (1500, 17, 64), (9000, 128, 16)]]
