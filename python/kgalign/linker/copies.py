"""Entities that are exact copies of another in their source. Only the original is compared."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.decide.links import Candidates, Links
from kgalign.graph import Floats, Indices, KnowledgeGraph, Task, pair_keys
from kgalign.graph.links import locate
from kgalign.graph.rows import digests, ranges, row_order
from kgalign.linker.base import Matching
from kgalign.linker.frozen import AssignedScores

_COINCIDENCES = 0.25  # other entities that would be alike by chance; with more, it is no copy
_UNSEEN = 0.05  # what a value counts that no other entity has
_TIDY = 0.02  # of a source's entities, that have copies
_RARE_ODDS = 0.01  # about the share of a tidy source's entities that have copies
_MOST_PAIRS = 1000  # between two sets of copies; beyond it, each is linked to the other original


@dataclass(frozen=True)
class Copies:
    """For each entity of a graph."""

    original: Indices
    """Itself, unless it is a copy."""
    confidence: Floats
    """That it is the same thing as its original."""

    @classmethod
    def none(cls, size: int) -> "Copies":
        return cls(np.arange(size), np.ones(size))

    @property
    def entities(self) -> Indices:
        """Those that are copies."""
        return np.flatnonzero(self.original != np.arange(len(self.original)))

    @cached_property
    def groups(self) -> tuple[Indices, Indices, Indices]:
        """The entities, each original before its copies. And each one's start there, and count."""
        size = len(self.original)
        counts = np.bincount(self.original, minlength=size)
        order = np.lexsort((self.original != np.arange(size), self.original))
        return order, np.cumsum(counts) - counts, counts

    def members(self, originals: Indices) -> tuple[Indices, Indices]:
        """Each of these and each of its copies, after the position of the original."""
        order, starts, counts = self.groups
        row, place = ranges(starts[originals], counts[originals])
        return row, order[place]


def find_copies(graph: KnowledgeGraph, linked: Indices, apart: Indices) -> Copies:
    """The entities that have the same name, values and edges as another of their source.

    The values must be rare enough together that two entities would hardly share them by chance.
    A `linked` entity is never a copy, and one that is kept `apart` is not an original either.
    """
    size = graph.num_entities
    owner, fact = _facts(graph)
    heads, relation, tails = graph.triples.T
    source = graph.sources.of_entity if graph.sources else np.zeros(size, np.int64)
    digest = digests(owner, [fact, source[owner]], size)
    digest += digests(heads, [relation, tails, 0], size) + digests(
        tails, [relation, heads, 1], size
    )
    digest += digests(apart, [apart], size)
    order = np.argsort(~np.isin(np.arange(size), linked), kind="stable")
    _, first, group = np.unique(digest[order], return_index=True, return_inverse=True)
    original = np.empty(size, np.int64)
    original[order] = order[first[group]]

    distinct = original[owner] == owner
    holders = np.bincount(fact[distinct], minlength=fact.max(initial=0) + 1)
    shares = np.log((holders[fact] - 1 + _UNSEEN) / len(first))
    coincidences = len(first) * np.exp(np.bincount(owner, shares, size))
    is_copy = (coincidences < _COINCIDENCES) & (original != np.arange(size))
    if is_copy.any():
        # A column that recurs, with its title and its editor, comes round twice in some year too.
        series = _sharing_the_rarest(owner[distinct], fact[distinct], holders, size)
        is_copy &= (series < np.bincount(original, minlength=size))[original]
    is_copy[linked] = False
    return Copies(np.where(is_copy, original, np.arange(size)), 1 / (1 + coincidences * is_copy))


def _sharing_the_rarest(owner: Indices, fact: Indices, holders: Indices, size: int) -> Indices:
    """For each entity, how many others have the same two facts as their rarest."""
    order, _ = row_order([owner, holders[fact], fact])
    owner, fact = owner[order], fact[order]
    rarest = np.arange(len(owner)) - np.searchsorted(owner, owner) < 2
    _, group, counts = np.unique(
        digests(owner[rarest], [fact[rarest]], size), return_inverse=True, return_counts=True
    )
    return counts[group] - 1


def without_copies(graph: KnowledgeGraph, copies: Copies) -> KnowledgeGraph:
    """The same entities, with nothing said of the copies."""
    kept = copies.original == np.arange(graph.num_entities)
    if kept.all():
        return graph
    return replace(
        graph,
        triples=graph.triples[kept[graph.triples[:, ::2]].all(axis=1)],
        literals=graph.literals.filter(kept[graph.literals["entity"].to_numpy()]),
        names=pc.if_else(kept, graph.names, None),
    )


def with_copies(matching: Matching, copies: Sequence[Copies], task: Task) -> Matching:
    """Give each copy its original's links, the known ones too. In a pool, link the two."""
    links, candidates, estimate = matching.links, matching.candidates, matching.estimate
    assert links.confidence is not None and estimate is not None
    if not any(len(own.entities) for own in copies):
        return matching
    sureness = links.confidence
    if matching.linker and not matching.linker.belief.plural:
        sureness = _doubted(links.pairs, sureness, copies)
        links = replace(links, confidence=sureness)
        estimate = replace(estimate, confidence=sureness.astype(np.float32))
    if task.pooled:
        pairs = np.column_stack([copies[0].original[copies[0].entities], copies[0].entities])
        row = np.full(len(pairs), -1)
    else:
        pairs, row = _of_copies(np.concatenate([links.pairs, task.known_links]), copies)
        row[row >= len(links.pairs)] = -1
    alike = copies[0].confidence[pairs[:, 0]] * copies[1].confidence[pairs[:, 1]]
    confidence = np.append(sureness, 1)[row] * alike
    score = np.append(links.score, np.float32(np.nan))[row]

    listed = locate(pair_keys(candidates.pairs), pair_keys(links.pairs[row[row >= 0]]))
    rows = np.append(np.arange(len(candidates.pairs)), listed)
    return replace(
        matching,
        links=Links(
            *map(np.concatenate, zip(astuple(links), (pairs, score, confidence), strict=True))
        ),
        candidates=Candidates(
            np.concatenate([candidates.pairs, pairs[row >= 0]]),
            candidates.score[rows],
            {kind: part[rows] for kind, part in candidates.contributions.items()},
        ),
        scores=cast(AssignedScores, matching.scores).with_copies(
            pairs[row >= 0], candidates.pairs[listed]
        ),
        estimate=replace(
            estimate,
            confidence=np.append(estimate.confidence, confidence.astype(np.float32)),
            true_links=estimate.true_links + float(confidence.sum()),
            weight=np.pad(estimate.weight, (0, len(pairs)), constant_values=1),
        ),
    )


def _doubted(pairs: Indices, confidence: Floats, copies: Sequence[Copies]) -> Floats:
    """The confidence of each link, allowing for copies that are different things.

    A tidy source's few copies may be a row too vague to tell its variants apart, so their link
    must be very sure. If both sources list a row a few times, it is likelier a thing that recurs,
    such as a journal's editorial, than one accident made twice. Nothing then tells which is which.
    """
    sizes = [own.groups[2] for own in copies]
    left, right = (own[ends] for own, ends in zip(sizes, pairs.T, strict=True))
    rare = [
        (count > 1) & ((own > 1).sum() < _TIDY * (own > 0).sum()) & (left * right <= _MOST_PAIRS)
        for own, count in zip(sizes, (left, right), strict=True)
    ]
    doubted = _RARE_ODDS * confidence / (_RARE_ODDS * confidence + 1 - confidence)
    doubted /= np.where(rare[0] & rare[1], np.maximum(left, right), 1)
    return np.where(rare[0] | rare[1], doubted, confidence)


def _of_copies(pairs: Indices, copies: Sequence[Copies]) -> tuple[Indices, Indices]:
    """The further pairs that these make with their entities' copies, and the row of each."""
    members = [own.groups[0] for own in copies]
    starts, counts = ([copies[s].groups[part][pairs[:, s]] for s in (0, 1)] for part in (1, 2))
    every = counts[0] * counts[1] <= _MOST_PAIRS
    row, step = ranges(
        np.ones(len(pairs), int), np.where(every, np.prod(counts, 0), sum(counts) - 1) - 1
    )
    width = counts[1][row]
    beside = np.maximum(step - width + 1, 0), np.where(step < width, step, 0)
    places = np.where(every[row], np.divmod(step, width), beside)
    return np.column_stack([members[s][starts[s][row] + places[s]] for s in (0, 1)]), row


def _facts(graph: KnowledgeGraph) -> tuple[Indices, Indices]:
    """The owner of each value and of each name that is not among its values, and a code for it."""
    literals = graph.literals.filter(pc.is_valid(graph.literals["value"]))
    owner, attribute = (literals[name].to_numpy() for name in ("entity", "attribute"))
    names = cast(pa.StringArray, graph.names)
    texts = pa.concat_arrays([literals["value"].combine_chunks(), names.fill_null("")])
    text = pc.utf8_lower(pc.utf8_trim_whitespace(texts)).dictionary_encode().indices.to_numpy()
    value, name = np.split(text.astype(np.int64), [len(owner)])
    repeated = np.bincount(owner, value == name[owner], len(name)) > 0
    named = np.flatnonzero(np.asarray(names.is_valid()) & ~repeated)
    keys = np.append(attribute << 32 | value, graph.num_attributes << 32 | name[named])
    return np.append(owner, named), pa.array(keys).dictionary_encode().indices.to_numpy()
