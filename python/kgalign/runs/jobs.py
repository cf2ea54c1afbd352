"""What makes two jobs the same, so that one may go on from where the other stopped."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.config import dotted
from kgalign.errors import InputError
from kgalign.graph import Task
from kgalign.graph.task import LINK_SETS
from kgalign.runs import storage
from kgalign.runs.folder import CHECKPOINT, JOB, is_run, is_unfinished, new_checkpoint
from kgalign.runs.result import read_record

type JobDescription = dict[str, Any]
"""The part of a run's record that is known before the work begins."""

_KEYS = ("kgalign_version", "config", "device", "task_hashes", "input_hashes")
# These act only through the task, which is compared itself.
_LOADING_OPTIONS = ("seed_ratio", "fold")
_START_AGAIN = "To start again, use --overwrite without --resume."


def task_hashes(task: Task) -> dict[str, str]:
    """A SHA-256 for each part of the task, whatever the name, format and order of its files."""
    parts: dict[str, list[Any]] = {}
    for side, graph in (("left", task.left), ("right", task.right)):
        images = graph.images
        parts[f"{side} triples"] = [graph.entities, graph.relations, graph.triples]
        parts[f"{side} attributes"] = [graph.attributes, *graph.literals.columns]
        parts[f"{side} names"] = [] if graph.names is None else [graph.names]
        if graph.sources:
            parts[f"{side} triples"] += [pa.array(graph.sources.names), graph.sources.of_entity]
        if graph.naming:
            parts[f"{side} names"].append(pa.array(map(" ".join, graph.naming.items())))
        parts[f"{side} images"] = [] if images is None else [images.rows, images.vectors]
    parts |= {name.replace("_", " "): [getattr(task, name)] for name in LINK_SETS}
    del parts["refused links"]  # they are among the rejected
    hashes = {name: hashlib.sha256() for name in parts}
    for name, columns in parts.items():
        for column in columns:
            for content in _contents(column):
                hashes[name].update(content)
    return {name: digest.hexdigest() for name, digest in hashes.items()}


def _contents(column: np.ndarray | pa.Array | pa.ChunkedArray) -> Iterator[Any]:
    """The bytes of a column's values, which don't depend on how it is chunked or sliced."""
    if isinstance(column, np.ndarray) or pa.types.is_integer(column.type):
        numbers = np.ascontiguousarray(column)
        yield from (str(numbers.shape).encode(), numbers)
        return
    chunked = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    text = chunked.cast(pa.large_binary())
    yield from _contents(pc.binary_length(text).fill_null(-1))
    for chunk in filter(len, text.drop_null().chunks):
        _, offsets, data = chunk.buffers()
        ends = np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset)
        yield data[int(ends[0]) : int(ends[-1])]


def progress_of(folder: Path, job: JobDescription, overwrite: bool) -> str:
    """How far the job has come in this folder: "finished", "unfinished" or "new".

    Another job's run is an error, unless it is finished and may be overwritten.
    A job may go on with another device, as it must when it has outgrown a GPU's memory.
    """
    on_this_device = {"device": job["device"]}
    if is_unfinished(folder):
        found = differences(_read_job(folder / CHECKPOINT / JOB) | on_this_device, job)
        if not found:
            return "unfinished"
    elif is_run(folder):
        # Any later version can open a finished run, but none can finish an earlier one's work.
        finished = read_record(folder) | {"kgalign_version": job["kgalign_version"]}
        found = differences(finished | on_this_device, job)
        if not found:
            return "finished"
        if overwrite:
            return "new"
    else:
        return "new"
    listed = "".join(f"\n  {difference}" for difference in found)
    raise InputError(f"Can't resume {folder}, which holds another job:{listed}\n{_START_AGAIN}")


def begin(folder: Path, job: JobDescription) -> None:
    """Mark the claimed folder as this job's, with no checkpoint yet."""
    with new_checkpoint(folder) as draft:
        storage.write_json(job, draft / JOB)


def differences(before: JobDescription, now: JobDescription) -> list[str]:
    """Each difference that could change the result, in words."""
    hashes = before["task_hashes"]
    changed = [part for part, digest in now["task_hashes"].items() if hashes.get(part) != digest]
    old, new = _settings(before), _settings(now)
    found = [
        f"{key} was {_shown(old[key])}, and is now {_shown(new[key])}"
        for key in new
        if key in old and old[key] != new[key] and (changed or key not in _LOADING_OPTIONS)
    ]
    if changed:
        found.append(f"these inputs differ: {', '.join(changed)}")
        files_before, files = before["input_hashes"], now["input_hashes"]
        for source, digest in files.items():
            if digest not in files_before.values():
                found.append(f"{source} {'has changed' if source in files_before else 'is new'}")
        for source, digest in files_before.items():
            if source not in files and digest not in files.values():
                found.append(f"{source} is no longer given")
    return found


def _settings(job: JobDescription) -> dict[str, Any]:
    """As JSON would give them back, and with the device that was used in place of "auto"."""
    settings = dotted(job["config"])
    lists = {key: list(value) for key, value in settings.items() if isinstance(value, tuple)}
    return (settings | lists) | {
        "without": sorted({*settings.get("without", ())}),
        "types": sorted({name.casefold() for name in settings.get("types", ())}),
        "device": job["device"],
        "kgalign's version": job["kgalign_version"],
    }


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value)) or "empty"
    return "not set" if value is None else str(value)


def _read_job(path: Path) -> JobDescription:
    try:
        job = storage.read_json(path)
        if not isinstance(job, dict) or not job.keys() >= {*_KEYS}:
            raise InputError(f"{path} is damaged: it does not describe a job")
    except InputError as error:
        raise InputError(f"{error}. {_START_AGAIN}") from error
    return job
