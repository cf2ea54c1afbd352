"""Giving a task's entities image vectors from folders of pictures."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.features.image_model import DEFAULT_MODEL, embed_folder
from kgalign.graph import SIDES, KnowledgeGraph, Task, positions
from kgalign.io.files import PathLike
from kgalign.io.images import read_images
from kgalign.io.keyed import Keys
from kgalign.io.log import Log
from kgalign.runtime.devices import choose_device


def add_pictures(
    task: Task,
    folders: PathLike | tuple[PathLike | None, PathLike | None],
    *,
    model: str | None = None,
    device: str = "auto",
) -> Task:
    """The task with its pictures embedded by a timm model. The vectors are cached.

    `folders` is one folder for both graphs, or a folder for each. A picture is named after its
    entity: the percent-encoded identifier, or its last part, as `Q42.jpg` is for `.../entity/Q42`.
    """
    graphs = {"left": task.left, "right": task.right}
    if isinstance(folders, tuple):
        shares = [(folder, [side]) for folder, side in zip(folders, SIDES, strict=True)]
    else:
        shares = [(folders, list(SIDES))]
    read, set_aside = task.summary.read, task.summary.set_aside
    for folder, sides in shares:
        if folder is None:
            continue
        vectors, log = embed_folder(folder, model, device=choose_device(device)), Log()
        keys = [_keys(graphs[side], pa.array(list(vectors))) for side in sides]
        found = read_images(vectors, keys, log, str(folder))
        log.note(f"pictures embedded by {model or DEFAULT_MODEL}")
        read, set_aside = read + log.summary().read, set_aside + log.summary().set_aside
        for side, images in zip(sides, found, strict=True):
            graphs[side] = replace(graphs[side], images=images)
    summary = replace(task.summary, read=read, set_aside=set_aside)
    return replace(task, left=graphs["left"], right=graphs["right"], summary=summary)


def _keys(graph: KnowledgeGraph, pictures: pa.StringArray) -> Keys:
    """What each entity's picture is called: its identifier, or else a last part that is unique."""
    last = pc.replace_substring_regex(graph.entities, r"(?s)^.*[/#]", "")
    codes = last.dictionary_encode().indices.to_numpy()
    whole = (positions(graph.entities, pictures) >= 0) | (np.bincount(codes)[codes] > 1)
    return Keys(pc.if_else(whole, graph.entities, last), None)
