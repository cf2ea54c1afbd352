"""From a task to a run: train, match, and only then score."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

import kgalign
from kgalign import budget, evaluation, models
from kgalign.config import Config, make_config
from kgalign.errors import InputError
from kgalign.features.names import named
from kgalign.graph import SIGNALS, Indices, Task, distinct_links
from kgalign.linker import MATCHERS, Matching
from kgalign.linker.base import Candidates, Estimate, Links, Match
from kgalign.overview import announce
from kgalign.runs import Run, jobs
from kgalign.runs.result import Result
from kgalign.runs.writer import Writer
from kgalign.runtime import checkpoints, distributed, memory, progress
from kgalign.runtime.checkpoints import together
from kgalign.runtime.devices import choose_device
from kgalign.search import dense

_THRESHOLDS = np.linspace(1, 0, 101)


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
        cardinality: How many links an entity may have. So far there is only "one-to-one".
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
    if out is None and (resume or overwrite):
        raise InputError("resume and overwrite need out, the run's folder.")
    run = load_and_align(
        lambda: task, config, out, resume=resume, overwrite=overwrite, memory_check=memory_check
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
    device, writer = choose_device(config.device), None
    distributed.join(gpus=device.type == "cuda")
    with ExitStack() as stack:
        if out is not None:
            writer = Writer(Path(out).expanduser(), resume=resume, overwrite=overwrite)
            stack.enter_context(writer).claim()
        start = time.perf_counter()
        task = together.each(load)
        description = _describe(task, config, device, loading_options or {})
        if writer and writer.has_finished(description):
            progress.say(f"Nothing to resume: {writer.folder} is finished")
            return None if distributed.rank() else Run.open(writer.folder)

        job = _Job(task.blind(), config, device, loading_seconds=time.perf_counter() - start)
        announce(job.task, config, device=device.type, held_out=len(task.test_links))
        if memory_check:
            together.each(lambda: budget.check_memory(job.task, config, device))
        searches = stack.enter_context(dense.recalls())
        resumed = stack.enter_context(writer.working(description, searches)) if writer else False
        matching = job.match()
        result = job.collect(matching, description)
        with job.stage("evaluate"):
            result = _scored(result, matching, task.test_links)
        result.record["counts"]["test_links"] = len(task.test_links)
        result.record.update(
            approximate_searches=searches,
            processes=distributed.world_size(),
            resumed=resumed,
            peak_memory_bytes=memory.peak(device),
        )
        run = Run(result)
        if writer:
            writer.write(run)
    return run


def _describe(
    task: Task, config: Config, device: torch.device, loading_options: Mapping[str, Any]
) -> jobs.JobDescription:
    """All that decides the result, which must be the same in every process."""
    own = {
        "kgalign_version": kgalign.__version__,
        "config": {**config.to_dict(), **loading_options},
        "device": device.type,
        "input_hashes": task.input_hashes,
        "task_hashes": jobs.task_hashes(task),
    }
    first = together.first(lambda: own)

    def compare() -> None:
        if found := jobs.differences(first, own):
            raise InputError(f"This is not the first process's job: {'; '.join(found)}.")

    together.each(compare)
    return own


class _Job:
    """The part of an alignment that never sees test links."""

    def __init__(
        self, task: Task, config: Config, device: torch.device, loading_seconds: float
    ) -> None:
        self.config = config
        self.device = device
        self.seconds = {"load": loading_seconds}
        self.trained: models.Trained | None = None
        with self.stage("names"):
            self.task = named(task)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time the block, less the stages inside it."""
        start, before = time.perf_counter(), sum(self.seconds.values())
        yield
        inner = sum(self.seconds.values()) - before
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start - inner

    def learn(self, links: Indices) -> models.Embeddings | None:
        """Train, unless a checkpoint holds the outcome. A matcher calls this once."""
        with self.stage("train"):
            trained = checkpoints.once("model", lambda: self._train(links), now=True)
        if not trained:
            del self.seconds["train"]
            return None
        trained["embeddings"] = models.Embeddings.from_arrays(trained["embeddings"], self.device)
        self.trained = models.Trained(**trained)
        return self.trained.embeddings

    def _train(self, links: Indices) -> dict[str, Any]:
        config = self.config
        if config.model == "none":
            return {}
        trainable = len(links) and models.adds_evidence(config.model, self.task, config.without)
        if not trainable and not MATCHERS[config.matcher].needs_model:
            progress.say(f"Going on without {config.model}, which has nothing to learn from here.")
            return {}
        trained = models.train(
            config.model,
            self.task,
            links,
            config.section(config.model),
            without=config.without,
            device=self.device,
            seed=config.seed,
        )
        return vars(trained) | {"embeddings": trained.embeddings.to_arrays()}

    def match(self) -> Matching:
        config = self.config
        match: Match = resolve_name(MATCHERS[config.matcher].function)
        # After each small call, numpy's and scipy's threads spin on the cores that torch needs.
        openblas = ThreadpoolController().select(prefix="libscipy_openblas")
        with self.stage("match"), openblas.limit(limits=1):
            matching = match(
                self.task,
                self.learn,
                config.section(config.matcher),
                without=config.without,
                device=self.device,
                seed=config.seed,
            )
        for message in matching.messages:
            progress.warn(message)
        return matching

    def collect(self, matching: Matching, description: jobs.JobDescription) -> Result:
        """Everything that the run keeps, in its final order."""
        result = Result(
            record=description | self._record(matching),
            task=self.task,
            proposals=_best_first(matching.links),
            candidates=_by_entity(matching.candidates),
            scores=matching.scores.to_arrays(),
            correspondences=matching.correspondences,
            curves={"estimated": _estimated_curve(matching.estimate)},
        )
        if self.trained is None:
            return result
        return replace(
            result,
            embeddings=self.trained.embeddings.to_arrays(),
            weights={
                name: tensor.numpy(force=True) for name, tensor in self.trained.weights.items()
            },
            curves=result.curves | {"training": self.trained.history},
        )

    def _record(self, matching: Matching) -> dict[str, Any]:
        task, trained, estimate = self.task, self.trained, None
        used = {*matching.signals, *(trained.signals if trained else ())}
        if matching.estimate is not None:
            precision, recall = matching.estimate.at(self.config.min_confidence)
            held_back = int(matching.estimate.held_back)
            estimate = {"precision": precision, "recall": recall, "held_back": held_back}
        return {
            "inputs": asdict(task.summary),
            "counts": {
                "left_entities": task.left.num_entities,
                "right_entities": task.right.num_entities,
                "seed_links": len(task.seed_links),
                "validation_links": len(task.validation_links),
            },
            "signals": [signal for signal in SIGNALS if signal in used],
            "evidence": list(matching.candidates.contributions),
            "scores": matching.scores.kind,
            "trained": trained is not None,
            "estimate": estimate,
            "messages": list(matching.messages),
            "stage_seconds": self.seconds,
        }


def _best_first(links: Links) -> Links:
    """By confidence, then by score. Confidence is cut to the precision that the files show."""
    if links.confidence is None:
        return links.take(np.argsort(-links.score, kind="stable"))
    confidence = links.confidence.astype(np.float32)
    return replace(links, confidence=confidence).take(np.lexsort((-links.score, -confidence)))


def _by_entity(candidates: Candidates) -> Candidates:
    order = np.lexsort((-candidates.score, candidates.pairs[:, 0]))
    parts = {
        name: part[order].astype(np.float32) for name, part in candidates.contributions.items()
    }
    return Candidates(candidates.pairs[order], candidates.score[order], parts)


def _estimated_curve(estimate: Estimate | None) -> list[dict[str, float]]:
    points = [] if estimate is None else [(float(t), *estimate.at(t)) for t in _THRESHOLDS]
    return [
        {"threshold": threshold, "precision": float(precision), "recall": float(recall)}
        for threshold, precision, recall in points
        if recall > 0
    ]


def _scored(result: Result, matching: Matching, test_links: Indices) -> Result:
    """The result with its metrics and its precision-recall curve on the test links."""
    reference = distinct_links(test_links, without=result.task.known_links)
    if not len(reference):
        return result
    metrics = evaluation.evaluate(matching.scores, result.found(), reference, result.task.unlinked)
    links = result.proposals
    judged, correct = evaluation.judge(links.pairs, reference)
    certainty = links.score if links.confidence is None else links.confidence
    curve = evaluation.precision_recall_curve(certainty[judged], correct, len(reference))
    return replace(result, metrics=metrics, curves=result.curves | {"test": curve})
