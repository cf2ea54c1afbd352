"""`Run.match`: the links of a few further records."""

from dataclasses import astuple, replace

import numpy as np
import pyarrow as pa

from kgalign.decide.links import Links
from kgalign.evidence.batch import Batch
from kgalign.features.descriptions import fold
from kgalign.features.names import Namer, given_names
from kgalign.features.numbering import Numbering, hashes
from kgalign.graph import SIDES, Indices, KnowledgeGraph, Summary, among, no_links, positions
from kgalign.graph.ontology import BLANK_NODE
from kgalign.graph.rows import digests, ranges
from kgalign.io.further import RecordReader
from kgalign.io.log import Log
from kgalign.io.tables import SourceLike
from kgalign.io.terms import matches
from kgalign.linker.again import Learnt
from kgalign.linker.lookup import Lookup
from kgalign.linker.prepared import Prepared
from kgalign.runs.basis import Basis
from kgalign.runs.result import Result
from kgalign.runs.tables import names_of, pair_table
from kgalign.runtime import progress


class RecordMatcher:
    """For records of one side of a run."""

    def __init__(self, result: Result, prepared: Prepared, learnt: Learnt, side: int) -> None:
        self._result, self._prepared, self._side = result, prepared, side
        task = Basis(result).task
        self._source, self._other = (task.left, task.right)[:: -1 if side else 1]
        self._read, self._name = RecordReader(self._source, SIDES[side]), Namer(self._source)
        self._entities = Numbering(hashes(self._source.entities))
        self._lookup = Lookup(prepared, learnt.linker, learnt.scores, side)

        links = result.links(with_seeds=True)
        self._links = links.take(np.argsort(links.pairs[:, side], kind="stable"))
        self._starts = np.searchsorted(self._links.pairs[:, side], np.arange(task.sizes[side] + 1))
        self._digests = _digests(self._source, self._source.triples)
        distinct, first, count = np.unique(self._digests, return_index=True, return_counts=True)
        self._by_digest, self._alone = Numbering(distinct[count == 1]), first[count == 1]

    def __call__(self, records: SourceLike, recognise: bool = True) -> pa.Table:
        """With `recognise`, a record that the run holds as it is gets the run's own links."""
        with progress.quiet():
            read = self._read(records, log := Log())
        for line in Summary(set_aside=log.summary().set_aside).lines():
            progress.warn(line)
        if read is None:
            return self._table(self._other.entities, Links(no_links(), np.empty(0), np.empty(0)))
        graph, edges, rows = self._in_source(fold(read)[0] if len(read.triples) else read)
        namesake = self._place(graph.entities)
        same = self._recognised(graph, edges, namesake) if recognise else np.full(len(rows), -1)

        known = np.flatnonzero(same >= 0)
        starts = self._starts[same[known]]
        owner, row = ranges(starts, self._starts[same[known] + 1] - starts)
        parts = [self._links.take(row)]
        parts[0].pairs[:, self._side] = known[owner]
        if len(known) < len(rows):
            content = self._prepared.corpus.further(self._side, graph)
            links = self._lookup(Batch(self._side, graph, edges, content), read, rows)
            record, judged = links.pairs[:, self._side], links.pairs.copy()
            judged[:, self._side] = namesake[record]
            assert links.confidence is not None
            kept = links.confidence >= self._result.record["config"]["min_confidence"]
            kept &= (same[record] < 0) & ~among(judged, self._result.task.rejected_links)
            parts.append(links.take(np.flatnonzero(kept)))
        links = Links(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))
        return self._table(graph.entities, links.best_first())

    def _table(self, records: pa.StringArray, links: Links) -> pa.Table:
        left, right = (records, self._other.entities)[:: -1 if self._side else 1]
        return pair_table(left, right, links)

    def _place(self, identifiers: pa.StringArray) -> Indices:
        """In the source, or -1."""
        places = self._entities(hashes(identifiers))
        return np.where(places < self._source.num_entities, places, -1)

    def _in_source(self, read: KnowledgeGraph) -> tuple[KnowledgeGraph, Indices, Indices]:
        """The records and their edges in the source's terms, and their rows in what was read."""
        source, heads = self._source, read.triples[:, 0]
        entity, attribute = (read.literals[name].to_numpy() for name in ("entity", "attribute"))
        rows = np.unique(np.append(entity, heads))
        rows = rows[~matches(read.entities.take(rows), BLANK_NODE)] if len(heads) else rows
        record = np.full(read.num_entities, -1)
        record[rows] = np.arange(len(rows))

        entity, attribute = record[entity], positions(read.attributes, source.attributes)[attribute]
        literals = read.literals.set_column(0, "entity", pa.array(entity))
        literals = literals.set_column(1, "attribute", pa.array(attribute))
        order = np.lexsort((attribute, entity))
        literals = literals.take(order[np.minimum(entity, attribute)[order] >= 0])
        graph = KnowledgeGraph(
            read.entities.take(rows),
            source.relations,
            source.attributes,
            read.triples[:0],
            literals,
            given_names(read, source).take(rows),
            naming=source.naming,
        )
        relations = positions(read.relations, source.relations)
        relations = np.append(
            relations, np.where(relations < 0, -1, relations + source.num_relations)
        )
        own, relation, other = read.directed_edges().T
        edges = np.column_stack(
            [record[own], relations[relation], self._place(read.entities)[other]]
        )
        return replace(graph, names=self._name(graph)), edges[(edges >= 0).all(axis=1)], rows

    def _recognised(self, records: KnowledgeGraph, edges: Indices, namesake: Indices) -> Indices:
        """The entity that each record says just the same as, or -1: by its key, or the only one."""
        digest = _digests(records, edges[edges[:, 1] < self._source.num_relations])
        alone = self._by_digest(digest)
        same = np.full(len(digest), -1)
        same[alone < len(self._alone)] = self._alone[alone[alone < len(self._alone)]]
        return np.where((namesake >= 0) & (self._digests[namesake] == digest), namesake, same)


def _digests(graph: KnowledgeGraph, triples: Indices) -> np.ndarray:
    """A hash of each entity's name, its values and the edges that leave it."""
    literals, size = graph.literals, graph.num_entities
    values = [literals["attribute"].to_numpy(), hashes(literals["value"].combine_chunks())]
    return (
        hashes(names_of(graph))
        + digests(literals["entity"].to_numpy(), values, size)
        + digests(triples[:, 0], [triples[:, 1], triples[:, 2], 0], size)
    )
