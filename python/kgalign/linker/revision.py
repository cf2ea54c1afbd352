"""Keeps an earlier run's links wherever nothing gives a reason to change them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit

from kgalign.decide.clusters import components
from kgalign.decide.links import Estimate, Links
from kgalign.graph import Indices, KnowledgeGraph, among, pair_keys, positions
from kgalign.graph.links import locate
from kgalign.graph.moves import Moves
from kgalign.graph.rows import digests
from kgalign.linker.answers import unlearnt
from kgalign.linker.base import Matching
from kgalign.linker.examples import FAINT

_LARGE = 0.03  # of a source, new or different: fewer move the estimated overlap by next to nothing
_REFUTED = 0.1  # an earlier link goes if it falls under this, so that doubtful ones don't flicker
_OUTWEIGHING = 0.5  # accepted links for each that the run had, with which it has much to learn


class Revision:
    """From an earlier run's proposals, and the confidence from which they were links."""

    def __init__(self, moves: Moves, proposals: Links, threshold: float, answered: Indices) -> None:
        """`answered` are those of its linker."""
        self.moves, self._proposals, self._threshold = moves, proposals, threshold
        assert proposals.confidence is not None
        old, new = moves.old, moves.new
        changed = [_changed(old.left, new.left, moves.back.places[0])]
        changed.append(
            changed[0] if new.pooled else _changed(old.right, new.right, moves.back.places[1])
        )
        accepted = len(new.accepted_links) - len(old.accepted_links)
        had = len(old.known_links) + (proposals.confidence >= threshold).sum()
        self.is_large = max(own.mean() for own in changed) > _LARGE or accepted > _OUTWEIGHING * had
        """Whether so much is new that it changes what is learnt, and so how any pair scores."""
        self.answers = unlearnt(new, moves(answered)[0])
        """Those that the scorer may learn from."""
        self.touched = changed
        """The entities that are new or different, newly judged, or have lost a partner."""
        for name in ("known_links", "rejected_links"):
            now, before = getattr(new, name), moves(getattr(old, name))[0]
            self._touch(np.concatenate([now[~among(now, before)], before[~among(before, now)]]))
        ends = moves.ends(np.concatenate([proposals.pairs, old.known_links]))
        self._touch(ends[(ends < 0).any(axis=1)])

    def _touch(self, pairs: Indices) -> None:
        for own, ends in zip(self.touched, pairs.T, strict=True):
            own[ends[ends >= 0]] = True

    def __call__(self, matching: Matching, corrected: bool) -> Matching:
        """The matching's links near whatever has changed, and the earlier ones everywhere else.

        If answers have `corrected` the scores, that is a reason to look at every link.
        """
        new, estimate, threshold, task = (
            matching.links,
            matching.estimate,
            self._threshold,
            self.moves.new,
        )
        pairs, rows = self.moves(self._proposals.pairs)
        old = replace(self._proposals.take(rows), pairs=pairs)
        assert old.confidence is not None and new.confidence is not None and estimate is not None
        old_links = old.pairs[old.confidence >= threshold]

        # Both sides' entities are numbered together, so that links are the edges of one graph.
        shift = np.array([0, 0 if task.pooled else task.sizes[0]])
        touched = np.concatenate(self.touched[: 2 - task.pooled])
        rivals = matching.candidates.pairs[expit(matching.candidates.score) > FAINT] + shift
        touched[rivals[touched[rivals].any(axis=1)]] = True
        touched |= corrected
        if self.is_large:  # entities that had no link lose nothing by another look
            found = new.pairs[new.confidence >= threshold] + shift
            touched[found[~np.isin(found, old_links + shift).any(axis=1)]] = True
        group = components(np.concatenate([old.pairs, new.pairs]) + shift, len(touched))
        reopened = np.isin(group, group[touched])[: task.sizes[0]]

        stays, comes = ~reopened[old.pairs[:, 0]], reopened[new.pairs[:, 0]]
        confidence = new.confidence.copy()
        if not task.pooled and not corrected:
            holds = among(new.pairs, old_links) & (confidence >= _REFUTED)
            confidence[holds] = np.maximum(confidence[holds], threshold)
        links = Links(
            np.concatenate([old.pairs[stays], new.pairs[comes]]),
            np.append(old.score[stays], new.score[comes]),
            confidence := np.append(old.confidence[stays], confidence[comes]).astype(np.float32),
        )
        order = np.argsort(pair_keys(new.pairs))
        weight = np.append(estimate.weight[order], 1)[
            locate(pair_keys(new.pairs)[order], pair_keys(links.pairs))
        ]
        true_links = max(estimate.true_links, float(confidence @ weight))
        estimate = Estimate(confidence, true_links, estimate.held_back, weight)
        return replace(matching, links=links, estimate=estimate)


def _changed(old: KnowledgeGraph, new: KnowledgeGraph, place: Indices) -> NDArray[np.bool_]:
    """Which of the newer graph's entities the older lacks, or says anything else of."""
    if old.literals is new.literals and old.triples is new.triples and old.names == new.names:
        return np.zeros(new.num_entities, bool)
    texts: list[pa.Array] = [
        text
        for graph in (old, new)
        for text in (graph.literals["value"].combine_chunks(), graph.names)
    ]
    codes = pa.concat_arrays(texts).fill_null("").dictionary_encode().indices.to_numpy()
    codes = np.split(codes, np.cumsum([*map(len, texts)])[:-1])

    def described(
        graph: KnowledgeGraph, entity: Indices, values: Indices, names: Indices
    ) -> NDArray[np.uint64]:
        attribute = positions(graph.attributes, old.attributes)[
            graph.literals["attribute"].to_numpy()
        ]
        heads, relation, tails = graph.triples.T
        relation, size = positions(graph.relations, old.relations)[relation], graph.num_entities
        return (
            digests(np.arange(size), [names], size)
            + digests(graph.literals["entity"].to_numpy(), [attribute, values], size)
            + digests(heads, [relation, entity[tails], 0], size)
            + digests(tails, [relation, entity[heads], 1], size)
        )

    before = described(old, np.arange(old.num_entities), *codes[:2])
    return (place < 0) | (described(new, place, *codes[2:]) != before[place])
