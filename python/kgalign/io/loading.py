"""From files or tables to a Task."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kgalign.errors import InputError
from kgalign.graph import SIDES, Indices, Task, distinct_links, positions
from kgalign.io.files import as_path, stem
from kgalign.io.graphs import read_graph
from kgalign.io.images import read_images
from kgalign.io.keyed import Keys
from kgalign.io.layouts import mmkg, read_benchmark
from kgalign.io.layouts.base import Benchmark
from kgalign.io.limits import within_text_limit
from kgalign.io.links import read_link_rows
from kgalign.io.links.resolve import resolve_judged
from kgalign.io.links.review import apply_reviews, listed_reviews
from kgalign.io.links.stated import take_stated_links, with_stated_links
from kgalign.io.log import Log
from kgalign.io.names import read_names
from kgalign.io.schema_file import read_choices
from kgalign.io.tables import SourceLike


def load(
    left: SourceLike,
    right: SourceLike | None = None,
    *,
    links: SourceLike | None = None,
    seed_ratio: float | None = None,
    seed: int = 0,
    fold: int = 1,
    attributes: tuple[SourceLike | None, SourceLike | None] = (None, None),
    names: SourceLike | None = None,
    images: SourceLike | None = None,
    review: SourceLike | None = None,
    schemas: tuple[SourceLike | None, SourceLike | None] = (None, None),
) -> Task:
    """Read two graphs and the links between them. No format has to be named.

    Args:
        left: A graph: RDF, or a table of entities, edges or triples, in a file, in a folder of
            files or in memory. Or else a benchmark folder that holds both graphs.
        right: The other graph.
        links: Known links: a table of pairs, owl:sameAs, SSSOM or OAEI XML. Pairs that it marks as
            non-matches are never linked. They replace a folder's own. Links that the graphs
            state themselves, as with owl:sameAs, are added to them.
        seed_ratio: The share of the links to train on; the rest are held out for scoring. By
            default a folder's own split is used, and otherwise all the links are seeds.
        seed: Fixes that draw.
        fold: Which of an OpenEA folder's splits to use.
        attributes: Each graph's values, where they are in a table of their own.
        names: Entities' names: one source for both graphs, or a tuple of one for each.
        images: Image vectors, likewise. They replace a folder's own.
        review: A review file, or a list of them. Accepted pairs become seeds, and rejected pairs
            are never linked.
        schemas: How to read each graph's tables, where inference should not decide: a TOML file as
            `kgalign.inspect` writes it, or a dict of the same shape.

    Returns:
        The task. Its `summary` says what was read and what was set aside.

    Raises:
        InputError: With the file, the line and the cause.

    Example:
        >>> load([("a", "knows", "b")], [("x", "kennt", "y")], links=[("a", "x")]).seed_links.shape
        (1, 2)
    """
    log = Log()
    inputs = _read_graphs(left, right, attributes, schemas, fold, log)
    stated = take_stated_links(inputs.left, inputs.right, log)
    task = Task(stated.left, stated.right)
    keys = _keys(task, inputs)

    if links is None:
        task = _with_own_links(task, inputs, keys, log)
    else:
        stems = [stem(path) if (path := as_path(graph)) else None for graph in (left, right)]
        matches, rejected = _read_judged(links, keys, log, stems)
        task = replace(task, seed_links=matches, rejected_links=rejected)
    task = with_stated_links(task, stated, log)
    if seed_ratio is not None:
        task = task.split(seed_ratio, seed)
    task = apply_reviews(task, listed_reviews(review), log)

    left_names, right_names = _per_side(names, read_names, keys, log)
    left_images, right_images = _per_side(_or_own(images, inputs.images), read_images, keys, log)
    return replace(
        task,
        left=replace(task.left, names=left_names, images=left_images),
        right=replace(task.right, names=right_names, images=right_images),
        summary=replace(
            log.summary(), sides=(path_of(left), path_of(left if right is None else right))
        ),
    )


def path_of(source: SourceLike | None) -> str | None:
    """What a source is called, if it is a file or a folder."""
    return None if source is None or not as_path(source) else str(as_path(source))


def _read_graphs(
    left: SourceLike,
    right: SourceLike | None,
    attributes: Sequence[SourceLike | None],
    schemas: Sequence[SourceLike | None],
    fold: int,
    log: Log,
) -> Benchmark:
    for name, pair in {"attributes": attributes, "schemas": schemas}.items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"`{name}` must be a pair: the left graph's and the right's, or None.")
    if right is not None:
        choices = list(map(read_choices, schemas, (f"the {side} schema" for side in SIDES)))
        graphs = zip((left, right), attributes, choices, SIDES, strict=True)
        first, second = (read_graph(*graph, log) for graph in graphs)
        return Benchmark(first, second, images=(mmkg.find_images(left), mmkg.find_images(right)))
    folder = as_path(left)
    if folder is None:
        raise InputError("A table is one graph. Give the other too.")
    if any(source is not None for source in (*attributes, *schemas)):
        raise InputError(f"{folder}: a benchmark folder takes no attribute files and no schemas.")
    with within_text_limit():
        return read_benchmark(folder, fold, log)


def _keys(task: Task, inputs: Benchmark) -> list[Keys]:
    """The task's graphs may have fewer entities than were read, and in another order."""
    if inputs.numbers is None:
        return [Keys(task.left.entities, None), Keys(task.right.entities, None)]
    sides = zip((task.left, task.right), (inputs.left, inputs.right), inputs.numbers, strict=True)
    return [
        Keys(graph.entities, numbers.take(positions(graph.entities, read.entities)))
        for graph, read, numbers in sides
    ]


def _with_own_links(task: Task, inputs: Benchmark, keys: list[Keys], log: Log) -> Task:
    backwards = _read_links(inputs.reversed_links, keys[::-1], log)
    links = distinct_links(_read_links(inputs.links, keys, log), backwards[:, ::-1])
    if not inputs.seed_links:
        return replace(task, seed_links=links)
    seeds = _read_links(inputs.seed_links, keys, log)
    validation = distinct_links(_read_links(inputs.validation_links, keys, log), without=seeds)
    held_out = distinct_links(links, without=distinct_links(seeds, validation))
    return replace(task, seed_links=seeds, validation_links=validation, test_links=held_out)


def _read_links(sources: Sequence[SourceLike], keys: list[Keys], log: Log) -> Indices:
    return distinct_links(*(_read_judged(source, keys, log)[0] for source in sources))


def _read_judged(
    source: SourceLike, keys: list[Keys], log: Log, stems: Sequence[str | None] = ()
) -> tuple[Indices, Indices]:
    """A source's matches, and its non-matches. `stems` are the names of the graphs' files."""
    links = read_link_rows(source, log, stems)
    left, right = (keys[i].spelt_like(links.rows[side]) for i, side in enumerate(SIDES))
    return resolve_judged(links, left, right, log)


def _or_own(given: SourceLike | None, own: SourceLike | None) -> SourceLike | None:
    """What the user gave, with a folder's own files for the sides that it leaves out."""
    if not isinstance(given, tuple) or len(given) != 2:
        return own if given is None else given
    if isinstance(own, tuple):
        return tuple(map(_or_own, given, own))
    return own if all(source is None for source in given) else given


def _per_side(
    source: SourceLike | None,
    read: Callable[[SourceLike, list[Keys], Log], list[Any]],
    keys: list[Keys],
    log: Log,
) -> list[Any]:
    """Read one source for both graphs, or a tuple of one for each."""
    if source is None:
        return [None, None]
    if not isinstance(source, tuple):
        return read(source, keys, log)
    if len(source) != 2:
        raise InputError("Give one source for both graphs, or a pair: the left's and the right's.")
    return [
        None if own is None else read(own, [side], log)[0]
        for own, side in zip(source, keys, strict=True)
    ]
