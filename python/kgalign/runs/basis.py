"""What a run's scores rest on: the graphs as its matcher read them, and the links it believed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from kgalign.evidence.belief import Belief
from kgalign.features.descriptions import fold
from kgalign.features.names import all_names
from kgalign.features.positions import EARTH_KM, entity_positions
from kgalign.features.reading import read_values
from kgalign.features.values import parse_values
from kgalign.graph import SIDES, Floats, Indices, Side, Task
from kgalign.graph.links import self_links
from kgalign.runs.result import Result
from kgalign.runs.tables import names_of
from kgalign.runtime.checkpoints.state import unflatten


@dataclass(frozen=True)
class Basis:
    """A run with no linker has only its graphs as they are, and its links."""

    result: Result

    @cached_property
    def task(self) -> Task:
        """With each node that only describes an entity folded into it."""
        task = self.result.task
        if not self.result.linker or "structure" in self.result.record["config"]["without"]:
            return task
        return replace(task, left=fold(task.left)[0], right=fold(task.right)[0])

    @cached_property
    def links(self) -> Indices:
        """Those that make two entities' neighbours the same."""
        if not self.result.linker:
            return self.result.links(with_seeds=True).pairs
        itself = self_links(self.task.sizes[0] if self.task.pooled else 0)
        return np.concatenate([Belief(**unflatten(self.result.linker, "belief")).sure, itself])

    @cached_property
    def values(self) -> dict[Side, pa.Table]:
        """Each side's values as they were compared: `text`, and after the side's name `_entity`,
        `_attribute`, `_row` among the literals, and the text's `_frequency`.
        """
        names, tables = "names" not in self.result.record["config"]["without"], {}
        for side in SIDES:
            graph = getattr(self.task, side)
            if side == "left" or not self.task.pooled:
                values = read_values(graph, names)
                codes = values.text.dictionary_encode().indices.to_numpy()
            columns = {
                f"{side}_entity": values.entity,
                f"{side}_attribute": values.attribute,
                f"{side}_row": values.rows,
                f"{side}_frequency": np.bincount(codes)[codes],
            }
            tables[side] = pa.table(columns | {"text": values.text})
        return tables

    def names(self, pairs: Indices) -> list[tuple[str, str] | None]:
        """The two names that were compared for each pair, if any were."""
        if "names" not in self.result.record["signals"]:
            return [None] * len(pairs)
        graphs = self.task.left, self.task.right
        typed = [names_of(graph).take(ends) for graph, ends in zip(graphs, pairs.T, strict=True)]
        names = [all_names(graph) for graph in graphs] if self.result.linker else []
        if any(
            (np.bincount(own.entity, minlength=size)[ends] > 1).any()
            for own, size, ends in zip(names, self.task.sizes, pairs.T, strict=False)
        ):
            from kgalign.evidence.name_table import NameTable  # which loads torch

            _, (left, right) = NameTable.fit(names, self.task.sizes)
            rows = left.closest(right, pairs)
            typed = [left.typed.take(rows[:, 0]), right.typed.take(rows[:, 1])]
        both = zip(typed[0].to_pylist(), typed[1].to_pylist(), strict=True)
        return [None if None in two else two for two in both]

    def kilometres(self, pairs: Indices) -> Floats:
        """How far apart each pair is, or NaN if their positions were not compared."""
        if "position" not in self.result.record["evidence"]:
            return np.full(len(pairs), np.nan)
        left, right = (
            entity_positions(graph, parse_values(graph.literals))[ends]
            for graph, ends in zip((self.task.left, self.task.right), pairs.T, strict=True)
        )
        return 2 * EARTH_KM * np.arcsin(np.minimum(np.linalg.norm(left - right, axis=1) / 2, 1))
