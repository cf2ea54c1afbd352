"""Links further records of one source with a linker as it stands, each by itself."""

import numpy as np
from scipy.special import expit, logit

from kgalign.decide.links import Links
from kgalign.decide.pairs import PairSet
from kgalign.evidence.base import Index
from kgalign.evidence.batch import Batch
from kgalign.graph import Indices, KnowledgeGraph, distinct_links, no_links
from kgalign.linker.frozen import AssignedScores
from kgalign.linker.linker import Linker
from kgalign.linker.prepared import Prepared
from kgalign.search.sparse import Keys

_FOUND = 6  # candidates from each index, about as in the rounds
_OVERLAPS = (0.001, 0.9)  # a further record may be a stranger, even if none of the source's was
_REPEATS = 0.2  # the share of further records that their source is taken to have already
_REPEAT_ODDS = 1.0  # the most, against a stranger: a stranger's look-alike mostly has a link too
_AS_WELL = 3.0  # less than a link's score, at which a record is as likely its duplicate as not


class Lookup:
    """A record gets its partner even if the run gave that to another entity: it may be a newer
    copy or a duplicate of that one. It is held back as far as it fits less well, as a variant does.
    """

    def __init__(
        self, prepared: Prepared, linker: Linker, scores: AssignedScores, side: int
    ) -> None:
        """For records of this side. The `scores` are the run's."""
        self._prepared, self._linker, self._side = prepared, linker, side
        self._comparison, self._keys = linker.compare(prepared), dict[int, Keys]()
        scope, known = prepared.scope, linker.belief.known
        self._allowed = scope.partners(side)

        probability = expit(scores.assigned)
        linked = [np.minimum(scores.candidates.totals(end, probability), 1) for end in (0, 1)]
        linked[0][known[:, 0]] = linked[1][known[:, 1]] = 1
        sizes = np.maximum([*map(len, scope.free(no_links()))], 1)
        own, other = (
            np.clip(linked[end].sum() / sizes[end], *_OVERLAPS) for end in (side, 1 - side)
        )
        self._prior = logit(own) + np.log(sizes[side] / sizes[1 - side]) / 2
        self._held = linked[1 - side] * (not linker.duplicated[side])
        self._free = 1 / (1 - other * self._held.any())
        self._repeat = min(_REPEATS / other, _REPEAT_ODDS * (1 - own) / own, 1)
        self._holder = np.full(len(self._held), -np.inf, np.float32)
        ends, likely = scores.candidates.ends[1 - side], probability > 0.1
        np.maximum.at(self._holder, ends[likely], scores.scores[likely])
        self._holder[known[:, 1 - side]] = np.inf
        self._confidence = linker.calibration.confidence(
            float(probability[probability > 0.5].sum()), min(scores.setting.free), len(known)
        )

    def __call__(self, batch: Batch, typed: KnowledgeGraph, rows: Indices) -> Links:
        """The records' links. They are these `rows` of the graph that gives their classes."""
        side, linker, comparison = self._side, self._linker, self._comparison.extended(batch)
        pairs = distinct_links(*(self._search(batch, index) for index in comparison.indexes))
        if "classes" in linker.states:
            classes, places = self._prepared.classes.beside(side, typed, rows, pairs)
            pairs = pairs[~classes.different(places, linker.states["classes"])]
        score = linker.scores(comparison, pairs)
        record, other = pairs[:, side], pairs[:, 1 - side]

        fit = np.maximum(expit(score - self._holder[other] + _AS_WELL), self._repeat)
        held = self._held[other]
        log_odds = score + self._prior + np.log(held * fit + (1 - held) * self._free)
        if not linker.duplicated[1 - side]:
            odds = np.exp(np.minimum(log_odds, 60))
            log_odds -= np.log1p(np.maximum(np.bincount(record, odds)[record] - odds, 0))
            shape = batch.beside(batch.content.size, self._prepared.task.sizes)
            best = PairSet(pairs, shape).wins(side, log_odds)
            pairs, log_odds = pairs[best], log_odds[best]
        return self._with_copies(Links(pairs, log_odds, self._confidence(log_odds)))

    def _search(self, batch: Batch, index: Index) -> Indices:
        side, (vectors, owners) = self._side, index
        keys = vectors[1 - side]
        if id(keys) not in self._keys:  # which holds on to them, so that no other has that id
            allowed = self._allowed[owners[1 - side]] if owners else self._allowed
            self._keys[id(keys)] = Keys(keys, np.flatnonzero(allowed))
        rows = np.arange(len(owners[side]) if owners else batch.content.size)
        found = self._keys[id(keys)].nearest(vectors[side], rows, _FOUND)[:, :: -1 if side else 1]
        return (
            np.column_stack([owners[0][found[:, 0]], owners[1][found[:, 1]]]) if owners else found
        )

    def _with_copies(self, links: Links) -> Links:
        other, copies = 1 - self._side, self._prepared.copies[1 - self._side]
        row, member = copies.members(links.pairs[:, other])
        links = links.take(row)
        links.pairs[:, other] = member
        assert links.confidence is not None
        return Links(links.pairs, links.score, links.confidence * copies.confidence[member])
