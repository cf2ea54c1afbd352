"""From a task to a run: fit, predict and decide, and only then score."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

import kgalign
from kgalign import budget
from kgalign.config import Config, make_config, recorded_config
from kgalign.errors import InputError
from kgalign.features.descriptions import named
from kgalign.graph import Task, no_links
from kgalign.linker import MATCHERS, Matching
from kgalign.linker.again import Learnt, match_again
from kgalign.linker.base import Match, Plan
from kgalign.linker.linker import Linker
from kgalign.linker.revision import Decided, revise
from kgalign.models import Embeddings, Trained
from kgalign.newer import newer_task
from kgalign.overview import announce
from kgalign.pools import SourcesLike, load_pool
from kgalign.runs import Run, jobs
from kgalign.runs.assembly import assemble
from kgalign.runs.changes import with_changes
from kgalign.runs.folder import claimed
from kgalign.runs.result import Result
from kgalign.runs.run import write_run
from kgalign.runs.writer import Writer
from kgalign.runtime import distributed, memory, progress, stages
from kgalign.runtime.checkpoints import together
from kgalign.runtime.checkpoints.state import unflatten
from kgalign.runtime.devices import choose_device
from kgalign.search import dense


def align(
    task: Task,
    *,
    model: str | None = None,
    matcher: str | None = None,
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
        model: What learns the embeddings: "ibmea", "otea" or "none".
        matcher: What turns them into links: "evidence", "sinkhorn", "csls" or "greedy".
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
    model: str | None = None,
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


def load_and_align(
    load: Callable[[], Task],
    config: Config,
    out: str | os.PathLike[str] | None,
    *,
    resume: bool,
    overwrite: bool,
    memory_check: bool = True,
    loading_options: Mapping[str, Any] | None = None,
) -> Run | None:
    """`align`, for a task that is only loaded once the folder is known to be free.

    If the run was already finished, only the first process opens it: no other need see its disk.
    """
    if out is None and (resume or overwrite):
        raise InputError("resume and overwrite need out, the run's folder.")
    device, writer = choose_device(config.device), None
    distributed.join(gpus=device.type == "cuda")
    with ExitStack() as stack:
        if out is not None:
            writer = Writer(Path(out).expanduser(), resume=resume, overwrite=overwrite)
            stack.enter_context(writer).claim()
        seconds = stack.enter_context(stages.recorded())
        with stages.timed("load"):
            task = together.each(load)
            description = _describe(task, config, device, loading_options or {})
        if writer and writer.has_finished(description):
            progress.say(f"Nothing to resume: {writer.folder} is finished")
            return None if distributed.rank() else Run.open(writer.folder)

        with stages.timed("names"):
            blind = named(task.blind())
        announce(blind, config, device=device.type, held_out=len(task.test_links))
        if memory_check:
            together.each(lambda: budget.check_memory(blind, config, device))
        searches = stack.enter_context(dense.recalls())
        resumed = stack.enter_context(writer.working(description, searches)) if writer else False
        match = resolve_name(MATCHERS[config.matcher].function)
        matching = _matched(match, blind, _plan(config, device))
        run = Run(assemble(description, blind, matching, task.test_links))
        run.record.update(_costs(seconds, searches, device), resumed=resumed)
        if writer:
            writer.write(run)
    return run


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
    match = partial(match_again, _learnt(run.result, chosen))
    with stages.recorded() as seconds, dense.recalls() as searches:
        blind = named(task.blind())
        matching = _matched(match, blind, _plan(config, chosen))
        newer = Run(assemble(_describe(task, config, chosen, {}), blind, matching, task.test_links))
    newer.record.update(_costs(seconds, searches, chosen), resumed=False)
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
    learnt = _learnt(old, chosen)
    config = make_config(recorded_config(run.record["config"]), device=device)
    earlier = Decided(old.task, old.proposals, config.min_confidence)
    with ExitStack() as stack:
        folder = None if out is None else Path(out).expanduser()
        if folder:
            stack.enter_context(claimed(folder, overwrite=overwrite))
        seconds = stack.enter_context(stages.recorded())
        searches = stack.enter_context(dense.recalls())
        with stages.timed("load"):
            task = newer_task(old, (left, right), sources, attributes, schemas, review)
            description = _describe(task, config, chosen, {})
            description["given_names"] = run.record["given_names"]
        task = named(task)
        announce(task, config, device=chosen.type, held_out=0)
        altered = not (left is None and right is None and sources is None)
        matching = _matched(
            partial(match_again, learnt, altered=altered), task, _plan(config, chosen)
        )
        result = assemble(description, task, revise(earlier, task, matching), no_links())
        newer = Run(with_changes(old, result))
        newer.record.update(_costs(seconds, searches, chosen), resumed=False)
        if folder:
            write_run(newer, folder)
    return newer


def _learnt(result: Result, device: torch.device) -> Learnt:
    if not result.linker:
        raise InputError(
            "This run holds no linker, as it was made by kgalign 0.1 or by the csls or greedy "
            "matcher. Align its sources again."
        )
    trained = None
    if result.embeddings:
        trained = Trained(
            Embeddings.from_arrays(result.embeddings, device),
            {name: torch.tensor(array) for name, array in result.weights.items()},
            result.curves["training"],
            tuple(result.record["signals"]),
        )
    return Learnt(result.task, Linker.restored(unflatten(result.linker)), trained)


def _costs(seconds: dict[str, float], searches: list[Any], device: torch.device) -> dict[str, Any]:
    return {
        "stage_seconds": seconds,
        "approximate_searches": searches,
        "processes": distributed.world_size(),
        "peak_memory_bytes": memory.peak(device),
    }


def _describe(
    task: Task, config: Config, device: torch.device, loading_options: Mapping[str, Any]
) -> jobs.JobDescription:
    """All that decides the result, which must be the same in every process."""
    own = {
        "kgalign_version": kgalign.__version__,
        "config": {**config.to_dict(), **loading_options},
        "device": device.type,
        "given_names": [graph.names is not None for graph in (task.left, task.right)],
        "input_hashes": task.input_hashes,
        "task_hashes": jobs.task_hashes(task),
    }
    first = together.first(lambda: own)

    def compare() -> None:
        if found := jobs.differences(first, own):
            raise InputError(f"This is not the first process's job: {'; '.join(found)}.")

    together.each(compare)
    return own


def _plan(config: Config, device: torch.device) -> Plan:
    return Plan(
        settings=config.section(config.matcher),
        model=config.model,
        model_settings=None if config.model == "none" else config.section(config.model),
        without=tuple(config.without),
        types=tuple(config.types),
        device=device,
        seed=config.seed,
        cardinality=config.cardinality,
    )


def _matched(match: Match, task: Task, plan: Plan) -> Matching:
    """The part of an alignment that never sees test links."""
    # After each small call, numpy's and scipy's threads spin on the cores that torch needs.
    openblas = ThreadpoolController().select(prefix="libscipy_openblas")
    with stages.timed("match"), openblas.limit(limits=1):
        matching = match(task, plan)
    for message in matching.messages:
        progress.warn(message)
    return matching
