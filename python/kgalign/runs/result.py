"""What a run holds, and its way to and from a folder."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kgalign.decide.links import Candidates, Links
from kgalign.errors import InputError
from kgalign.graph import Indices, Task, no_links
from kgalign.graph.task import LINK_SETS
from kgalign.runs import storage
from kgalign.runs.folder import FORMAT, METRICS, RECORD, STATE, is_run, is_unfinished, recover
from kgalign.runs.storage import StoredArrays
from kgalign.runtime.checkpoints.state import Arrays, write_arrays

FORMAT_VERSION = 2
"""Goes up when older versions could no longer read a run. Every earlier format must still open.

A run is written in the first format that can hold it: 1 has two graphs, and 2 may have a pool.
"""

THRESHOLDS = [hundredths / 100 for hundredths in range(100, -1, -1)]
"""The confidences at which a run's curves of precision and recall have a point."""

_TASK_LINKS = [name for name in LINK_SETS if name != "test_links"]
_CONTRIBUTION = "contribution."
_LINKER = "linker.safetensors"
_CHANGES = "changes.parquet"


@dataclass(frozen=True)
class Result:
    """Plain data, in which entities are indices. `Run` is the public view of it."""

    record: dict[str, Any]
    """The content of run.json."""
    task: Task
    """Without test links, and with each graph's `names` filled in."""
    proposals: Links
    """All of the matcher's links, however unsure, best first."""
    candidates: Candidates
    """Sorted by left entity, then best first."""
    scores: Arrays
    linker: Arrays = field(default_factory=dict)
    """The flattened `Linker`, if the matcher fitted one."""
    embeddings: Arrays = field(default_factory=dict)
    weights: Arrays = field(default_factory=dict)
    correspondences: pa.Table | None = None
    curves: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    """`training`, a row an epoch; precision against recall, `estimated` and on `test` links."""
    metrics: dict[str, Any] | None = None
    changes: pa.Table | None = None
    """Of an update: the links that it added to the earlier run's, and those that it removed."""

    def found(self) -> Indices:
        """The matcher's links that reach the run's minimum confidence, best first."""
        pairs, confidence = self.proposals.pairs, self.proposals.confidence
        if confidence is None:
            return pairs
        return pairs[: np.count_nonzero(confidence >= self.record["config"]["min_confidence"])]

    def links(self, *, with_seeds: bool = False, with_unsure: bool = False) -> Links:
        """The alignment: the pairs that a review accepted, which are certain, then those found."""
        given = self.task.once(self.task.known_links if with_seeds else self.task.accepted_links)
        found = self.proposals if with_unsure else self.proposals.take(np.arange(len(self.found())))
        unknown = np.full(len(found.pairs), np.nan)
        return Links(
            np.concatenate([given, found.pairs]),
            np.concatenate([np.full(len(given), np.nan), found.score]),
            np.append(
                np.ones(len(given)), unknown if found.confidence is None else found.confidence
            ),
        )

    def write(self, folder: Path) -> None:
        state = folder / STATE
        state.mkdir()
        storage.write_graph(self.task.left, state / "left")
        if not self.task.pooled:
            storage.write_graph(self.task.right, state / "right")
        if self.changes is not None:
            storage.write_table(self.changes, state / _CHANGES)
        write_arrays(self._matching_arrays(), state / "matching.safetensors")
        write_arrays(self.scores, state / "scores.safetensors")
        if self.linker:
            write_arrays(self.linker, state / _LINKER)
        storage.write_json(self.curves, state / "curves.json")
        if self.correspondences is not None:
            storage.write_table(self.correspondences, state / "correspondences.parquet")
        if self.embeddings:
            write_arrays(self.embeddings, folder / "embeddings.safetensors")
            write_arrays(self.weights, folder / "weights.safetensors")
        if self.metrics is not None:
            storage.write_json(self.metrics, folder / METRICS)
        header = {"format": FORMAT, "format_version": 2 if self.task.pooled else 1}
        storage.write_json(header | self.record, folder / RECORD)

    def _matching_arrays(self) -> Arrays:
        arrays = {name: getattr(self.task, name) for name in _TASK_LINKS}
        arrays |= {"links": self.proposals.pairs, "links.score": self.proposals.score}
        if self.proposals.confidence is not None:
            arrays["links.confidence"] = self.proposals.confidence
        arrays |= {"candidates": self.candidates.pairs, "candidates.score": self.candidates.score}
        for name, values in self.candidates.contributions.items():
            arrays[_CONTRIBUTION + name] = values
        return arrays

    @classmethod
    def read(cls, folder: Path) -> Result:
        record = read_record(folder)
        try:
            return cls._read(folder, record)
        except KeyError as error:
            raise InputError(f"{folder} is damaged: its files lack {error}.") from error

    @classmethod
    def _read(cls, folder: Path, record: dict[str, Any]) -> Result:
        state = folder / STATE
        arrays = StoredArrays(state / "matching.safetensors")
        left = storage.read_graph(state / "left")
        graphs = left, left if left.sources else storage.read_graph(state / "right")
        links: dict[str, Any] = {name: arrays[name] for name in _TASK_LINKS[:-1]}
        links["refused_links"] = arrays.get("refused_links", no_links())  # not in every run
        contributions = {name: arrays[_CONTRIBUTION + name] for name in record["evidence"]}
        correspondences, metrics = state / "correspondences.parquet", folder / METRICS
        trained = record["trained"]
        return cls(
            record=record,
            task=Task(*graphs, **links),
            proposals=Links(arrays["links"], arrays["links.score"], arrays.get("links.confidence")),
            candidates=Candidates(arrays["candidates"], arrays["candidates.score"], contributions),
            scores=StoredArrays(state / "scores.safetensors"),
            linker=StoredArrays(state / _LINKER) if record.get("linker") else {},
            embeddings=StoredArrays(folder / "embeddings.safetensors") if trained else {},
            weights=StoredArrays(folder / "weights.safetensors") if trained else {},
            correspondences=storage.read_table(correspondences)
            if correspondences.exists()
            else None,
            changes=storage.read_table(state / _CHANGES) if "updated" in record else None,
            curves=storage.read_json(state / "curves.json"),
            metrics=storage.read_json(metrics) if metrics.exists() else None,
        )


def read_record(folder: Path) -> dict[str, Any]:
    """The content of run.json, if the folder is a run that this version can read."""
    recover(folder)
    if not (folder / RECORD).is_file():
        if is_unfinished(folder):
            raise InputError(
                f"{folder} is unfinished. If it is not still running, finish it by giving "
                "`kgalign align` or `resolve` the same arguments and --resume."
            )
        cause = f"it has no {RECORD}" if folder.is_dir() else "no folder has that name"
        raise InputError(f"{folder} is not a run: {cause}. `kgalign align --out RUN` makes one.")
    record = storage.read_json(folder / RECORD)
    if not is_run(folder):
        raise InputError(f"{folder} is not a run: another program wrote its {RECORD}.")
    if (version := record.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder} is in run format {version}, and this kgalign reads format {FORMAT_VERSION}. "
            "Upgrade kgalign."
        )
    return record
