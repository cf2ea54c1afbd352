"""From a task to a run: fit, predict and decide, and only then score."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

from kgalign.config import Config, make_config, recorded_config
from kgalign.errors import InputError
from kgalign.features.descriptions import named
from kgalign.graph import Task, no_links
from kgalign.graph.moves import Moves
from kgalign.linker.again import match_again, match_newer, prepared_again
from kgalign.linker.outside import OwnMatcher
from kgalign.linker.revision import Revision
from kgalign.models.outside import OwnModel
from kgalign.newer import newer_task
from kgalign.overview import announce
from kgalign.pools import SourcesLike, load_pool
from kgalign.runs import Run
from kgalign.runs.assembly import assemble
from kgalign.runs.changes import with_changes
from kgalign.runs.folder import claimed
from kgalign.runs.matching import RecordMatcher
from kgalign.runs.result import Result
from kgalign.runs.run import write_run
from kgalign.runtime import stages
from kgalign.runtime.devices import choose_device
from kgalign.search import dense
from kgalign.steps import costs, describe, learnt_by, load_and_align, matched, plan_of


def align(
    task: Task,
    *,
    model: str | OwnModel | None = None,
    matcher: str | OwnMatcher | None = None,
    without: Collection[str] | None = None,
    min_confidence: float | None = None,
    cardinality: str | None = None,
    types: Collection[str] | None = None,
    device: str | None = None,
    seed: int | None = None,
    config: Config | str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    memory_check: bool = True,
) -> Run:
    """Find the entities that the task's two graphs share.

    Args:
        task: From `kgalign.load`. Its test links, if any, are only used to score the result.
        model: What learns the embeddings: "ibmea", "otea", "none", or an object of your own.
        matcher: What turns them into links: "evidence", "sinkhorn", "csls", "greedy", or an
            object of your own.
        without: Signals to leave out, from `kgalign.graph.SIGNALS`.
        min_confidence: Links below this confidence are left out of `run.links`.
        cardinality: How many links an entity may have. "auto" finds out whether a source has
            duplicates. Else "one-to-one", "one-to-many", "many-to-one" or "many-to-many".
        types: Link only entities of these classes or tables. The rest are still evidence.
        device: "auto", "cpu" or "cuda".
        seed: On the CPU, the same seed and number of threads give the same links.
        config: A TOML file, or a `Config`. The other arguments override it.
        settings: Single settings, such as `{"ibmea.epochs": 200}`.
        out: A new or empty folder, for checkpoints while the job runs and for the run at its end.
        resume: Go on with this same job in `out`, from wherever it had got to.
        overwrite: Replace the run in `out`.
        memory_check: Refuse, before it trains, a job that is estimated not to fit in memory.

    Under torchrun every process makes this call and gets the run. Only the first writes to `out`.
    """
    if not isinstance(task, Task):
        raise InputError(f"align takes a task from kgalign.load, not a {type(task).__name__}.")
    config = make_config(
        config,
        settings,
        model=model,
        matcher=matcher,
        without=without,
        min_confidence=min_confidence,
        cardinality=cardinality,
        types=types,
        device=device,
        seed=seed,
    )
    run = load_and_align(
        lambda: task, config, out, resume=resume, overwrite=overwrite, memory_check=memory_check
    )
    return run or Run.open(str(out))


def resolve(
    sources: SourcesLike,
    *,
    links: Any = None,
    review: Any = None,
    schemas: Mapping[str, Any] | None = None,
    model: str | OwnModel | None = None,
    without: Collection[str] | None = None,
    min_confidence: float | None = None,
    types: Collection[str] | None = None,
    device: str | None = None,
    seed: int | None = None,
    config: Config | str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    memory_check: bool = True,
) -> Run:
    """Cluster the entities that are the same, within each source and across them.

    Args:
        sources: A list of graphs or tables, as `kgalign.load` takes them, or a dict of them by
            name. In a list, a file is called by its path and a table by its place, from "1".
        links: Known links, as pairs or as a table of `source`, `entity` and `cluster`.
        review: A review file, or a list of them.
        schemas: How to read the sources of these names.

    The other arguments are those of `align`. The result is in the run's `clusters`.
    """
    config = make_config(
        config,
        settings,
        model=model,
        without=without,
        min_confidence=min_confidence,
        cardinality="many-to-many",
        types=types,
        device=device,
        seed=seed,
    )
    load = partial(load_pool, sources, links, review, schemas)
    run = load_and_align(
        load, config, out, resume=resume, overwrite=overwrite, memory_check=memory_check
    )
    return run or Run.open(str(out))


def apply(run: Run, task: Task, *, device: str = "auto") -> Run:
    """Link a task with what an earlier run learnt. No scorer is fitted, and no model trained.

    The task's sources must be of the same kind as the run's, such as newer copies of them. The
    run's own task gets the run's own links.
    """
    if not isinstance(run, Run) or not isinstance(task, Task):
        raise InputError("apply takes a run, and a task from kgalign.load.")
    if run.result.task.pooled:
        raise InputError("This run resolved its sources. Give it newer ones with `run.update`.")
    config = make_config(recorded_config(run.record["config"]), device=device)
    chosen = choose_device(device)
    match = partial(match_again, learnt_by(run.result, chosen))
    with stages.recorded() as seconds, dense.recalls() as searches:
        blind = named(task.blind())
        matching = matched(match, blind, plan_of(config, chosen))
        newer = Run(assemble(describe(task, config, chosen, {}), blind, matching, task.test_links))
    newer.record.update(costs(seconds, searches, chosen), resumed=False)
    return newer


def update(
    run: Run,
    *,
    left: Any = None,
    right: Any = None,
    sources: SourcesLike | None = None,
    review: Any = None,
    attributes: tuple[Any, Any] = (None, None),
    schemas: Any = (None, None),
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Run:
    """A new run from an earlier one, in which a link changes only near something that did.

    Args:
        run: From `align`, `resolve` or an earlier update. It is left as it was.
        left: The whole left source as it is now, if it has changed. Likewise `right`.
        sources: For a run of `resolve`: those that replace its own of the same name, or are new.
        review: A review file, or a list of them. The run's earlier answers are kept.
        attributes: As for `kgalign.load`.
        schemas: As for `kgalign.load`, or with `sources` as for `kgalign.resolve`.
        device: "auto", "cpu" or "cuda".
        out: A new or empty folder to save the new run in.
        overwrite: Replace the run in `out`.

    Returns:
        The new run. Its `changes` are the links that were added and removed.
    """
    old, chosen = run.result, choose_device(device)
    learnt = learnt_by(old, chosen)
    config = make_config(recorded_config(run.record["config"]), device=device)
    with ExitStack() as stack:
        folder = None if out is None else Path(out).expanduser()
        if folder:
            stack.enter_context(claimed(folder, overwrite=overwrite))
        seconds = stack.enter_context(stages.recorded())
        searches = stack.enter_context(dense.recalls())
        with stages.timed("load"):
            task = newer_task(old, (left, right), sources, attributes, schemas, review)
            description = describe(task, config, chosen, {})
            description["given_names"] = run.record["given_names"]
        task = named(task)
        announce(task, config, device=chosen.type, held_out=0)
        moves, answered = Moves(old.task, task), learnt.linker.answered
        revision = Revision(moves, old.proposals, config.min_confidence, answered)
        matching = matched(partial(match_newer, learnt, revision), task, plan_of(config, chosen))
        result = assemble(description, task, matching, no_links())
        newer = Run(with_changes(old, result))
        newer.record.update(costs(seconds, searches, chosen), resumed=False)
        if folder:
            write_run(newer, folder)
    return newer


def record_matchers(result: Result) -> Callable[[int], RecordMatcher]:
    """What `Run.match` asks for each side, over evidence that is prepared once."""
    if result.task.pooled:
        raise InputError(
            "This run resolved its sources, which have no sides. Add the records with `run.update`."
        )
    config, device = recorded_config(result.record["config"]), choose_device("cpu")
    learnt = learnt_by(result, device)
    if config.matcher != "evidence":
        raise InputError(
            f"The {config.matcher} matcher compares only a model's vectors, which further records "
            "lack. Align the sources with the evidence matcher."
        )
    prepared, _ = prepared_again(learnt, Moves(result.task, result.task), plan_of(config, device))
    return cache(partial(RecordMatcher, result, prepared, learnt))
