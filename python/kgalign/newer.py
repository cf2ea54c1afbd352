"""The task of an update: a run's own, with newer sources and further answers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow.compute as pc

from kgalign.errors import InputError
from kgalign.graph import SIDES, KnowledgeGraph, Task, distinct_links, positions
from kgalign.graph.moves import Moves
from kgalign.graph.pooling import pool, unpool
from kgalign.graph.task import LINK_SETS
from kgalign.io.graphs import read_graph
from kgalign.io.links.review import apply_reviews, listed_reviews
from kgalign.io.links.stated import stated_in_pool, take_stated_links, with_stated_links
from kgalign.io.loading import path_of
from kgalign.io.log import Log
from kgalign.io.rows import listed
from kgalign.io.schema_file import read_choices
from kgalign.io.tables import SourceLike
from kgalign.pools import SourcesLike, read_sources, reviewed
from kgalign.runs.result import Result
from kgalign.runs.tables import names_of

_Pair = Sequence[SourceLike | None]
_IN_USE = 0.5  # of a source's entities: a column that so many had can't have gone by chance


def newer_task(
    old: Result,
    pair: _Pair,
    sources: SourcesLike | None,
    attributes: _Pair,
    schemas: Any,
    review: SourceLike | None,
) -> Task:
    """The arguments are those of `kgalign.api.update`."""
    has_sides = any(source is not None for source in pair)
    if not has_sides and sources is None and review is None:
        raise InputError("There is nothing to update with. Give a newer source, or a review.")
    if not old.task.pooled:
        if sources is not None or isinstance(schemas, Mapping):
            raise InputError("This run aligned two sources. Give them as --left and --right.")
        return _newer_pair(old, pair, attributes, schemas, review)
    if has_sides:
        raise InputError("This run resolved its sources, which have no sides. Use --source.")
    return _newer_pool(old, sources or {}, schemas if isinstance(schemas, Mapping) else {}, review)


def _newer_pair(
    old: Result, sources: _Pair, attributes: _Pair, schemas: _Pair, review: SourceLike | None
) -> Task:
    """For a run of `align`. A source that is None stays as it was."""
    log, graphs = Log(), [old.task.left, old.task.right]
    for column, (side, source) in enumerate(zip(SIDES, sources, strict=True)):
        if source is not None:
            choices = read_choices(schemas[column], f"the {side} schema")
            newer = read_graph(source, attributes[column], choices, side, log)
            _check_fit(graphs[column], newer, f"the {side} source", f"--{side}-schema")
            graphs[column] = newer
        elif attributes[column] is not None or schemas[column] is not None:
            raise InputError(f"A schema or attributes for the {side} source need --{side} too.")
    stated = take_stated_links(graphs[0], graphs[1], log)
    left, right = (
        _with_given_names(before, graph) if given and graph.names is None else graph
        for before, graph, given in zip(
            (old.task.left, old.task.right),
            (stated.left, stated.right),
            old.record["given_names"],
            strict=True,
        )
    )
    task = with_stated_links(_with_links(old.task, Task(left, right), log), stated, log)
    task = apply_reviews(task, listed_reviews(review), log, old.record["duplicates"])
    before = old.record["inputs"].get("sides", (None, None))
    first, second = (
        earlier if source is None else path_of(source)
        for source, earlier in zip(sources, before, strict=True)
    )
    return replace(task, summary=replace(log.summary(), sides=(first, second)))


def _newer_pool(
    old: Result, sources: SourcesLike, schemas: Mapping[str, Any], review: SourceLike | None
) -> Task:
    """For a run of `resolve`. A source replaces the one of its name, or is added."""
    log, whole = Log(), old.task.left
    if sources:
        before, graphs = unpool(whole), read_sources(sources, schemas, log)
        for name in before.keys() & graphs.keys():
            _check_fit(before[name], graphs[name], name, "--schema")
        whole = pool(before | graphs)
    task = _with_links(old.task, Task(whole, whole), log)
    same, different = stated_in_pool(whole, log)
    task = replace(
        task,
        seed_links=distinct_links(
            task.seed_links, distinct_links(same, without=task.rejected_links)
        ),
        rejected_links=distinct_links(
            task.rejected_links, distinct_links(different, without=task.seed_links)
        ),
    )
    return reviewed(task, review, log)


def _with_links(old: Task, task: Task, log: Log) -> Task:
    """With the earlier task's known and rejected links, where their entities are still there."""
    moves = Moves(old, task)
    links: dict[str, Any] = {name: moves(getattr(old, name))[0] for name in LINK_SETS}
    task = replace(task, **links)
    if gone := len(old.once(old.known_links)) - len(task.once(task.known_links)):
        log.remark(f"{gone:,} known links are left out, as an entity of each has gone")
    return task


def _with_given_names(old: KnowledgeGraph, new: KnowledgeGraph) -> KnowledgeGraph:
    """A file of names is not read again, so its entities keep the names that they had."""
    place = positions(new.entities, old.entities)
    return replace(new, names=names_of(old).take(pc.if_else(place >= 0, place, None)))


def _check_fit(old: KnowledgeGraph, new: KnowledgeGraph, called: str, option: str) -> None:
    """What was learnt of a column is kept under its name."""
    columns = old.literals.group_by("attribute").aggregate([("entity", "count_distinct")])
    usual = columns.filter(pc.field("entity_count_distinct") > _IN_USE * old.num_entities)
    names = old.attributes.take(usual["attribute"])
    if lacking := sorted(names.filter(positions(names, new.attributes) < 0).to_pylist()):
        added = new.attributes.filter(positions(new.attributes, old.attributes) < 0).to_pylist()
        found = "; ".join(
            listed("it has no values under", lacking) + listed("new are", sorted(added))
        )
        raise InputError(
            f"The columns of {called} no longer fit the run: {found}. Give them their earlier "
            f"names, check how they are read with `kgalign inspect` and {option}, or start afresh."
        )
