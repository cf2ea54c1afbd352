"""The steps that `align`, `resolve`, `apply` and `update` share."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

import kgalign
from kgalign import budget
from kgalign.config import Config
from kgalign.errors import InputError
from kgalign.features.descriptions import named
from kgalign.graph import Task
from kgalign.linker import Matching
from kgalign.linker.again import Learnt
from kgalign.linker.base import Match, Plan
from kgalign.linker.frozen import AssignedScores
from kgalign.linker.linker import Linker
from kgalign.models import Embeddings, Trained
from kgalign.overview import announce
from kgalign.runs import Run, jobs
from kgalign.runs.assembly import assemble
from kgalign.runs.result import Result
from kgalign.runs.writer import Writer
from kgalign.runtime import distributed, memory, progress, stages
from kgalign.runtime.checkpoints import together
from kgalign.runtime.checkpoints.state import unflatten
from kgalign.runtime.devices import choose_device
from kgalign.search import dense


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
            description = describe(task, config, device, loading_options or {})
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
        match = resolve_name(config.matcher_entry.function)
        matching = matched(match, blind, plan_of(config, device))
        run = Run(assemble(description, blind, matching, task.test_links))
        run.record.update(costs(seconds, searches, device), resumed=resumed)
        if writer:
            writer.write(run)
    return run


def learnt_by(result: Result, device: torch.device) -> Learnt:
    """The run's linker and model."""
    if not result.linker:
        raise InputError(
            "This run holds no linker, as it was made by kgalign 0.1 or by another matcher "
            "than evidence or sinkhorn. Align its sources again."
        )
    trained = None
    if result.embeddings:
        trained = Trained(
            Embeddings.from_arrays(result.embeddings, device),
            {name: torch.tensor(array) for name, array in result.weights.items()},
            result.curves["training"],
            tuple(result.record["signals"]),
        )
    linker, scores = (
        Linker.restored(unflatten(result.linker)),
        AssignedScores.from_arrays(result.scores, {}, "cpu"),
    )
    return Learnt(result.task, linker, trained, scores, result.candidates)


def costs(seconds: dict[str, float], searches: list[Any], device: torch.device) -> dict[str, Any]:
    """What the job took, for its record."""
    return {
        "stage_seconds": seconds,
        "approximate_searches": searches,
        "processes": distributed.world_size(),
        "peak_memory_bytes": memory.peak(device),
    }


def describe(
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


def plan_of(config: Config, device: torch.device) -> Plan:
    """What the matcher is asked to do."""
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


def matched(match: Match, task: Task, plan: Plan) -> Matching:
    """The part of an alignment that never sees test links."""
    # After each small call, numpy's and scipy's threads spin on the cores that torch needs.
    openblas = ThreadpoolController().select(prefix="libscipy_openblas")
    with stages.timed("match"), openblas.limit(limits=1):
        matching = match(task, plan)
    for message in matching.messages:
        progress.warn(message)
    return matching
