"""The public face of a finished alignment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np
import pyarrow as pa

from kgalign import evaluation, io
from kgalign.config import check_confidence
from kgalign.decide.clusters import components
from kgalign.decide.links import Links
from kgalign.errors import InputError
from kgalign.evaluation.clusters import evaluate_clusters
from kgalign.graph import SIDES, Indices, Sources, Summary, among, distinct_links, no_links
from kgalign.io.files import PathLike
from kgalign.io.links.pools import POOL_BASE, exported_from_pool, read_pool_links, spelt_for
from kgalign.io.links.review import read_answers
from kgalign.io.log import Log
from kgalign.linker import SCORES
from kgalign.linker.base import FrozenScores
from kgalign.review import audit as auditing
from kgalign.review.questions import choose_questions
from kgalign.runs import explain, report, storage
from kgalign.runs.clusters import cluster_table, recounted
from kgalign.runs.folder import claimed, new_run
from kgalign.runs.result import Result
from kgalign.runs.tables import (
    candidate_table,
    embedding_table,
    link_table,
    lookup_either_way,
    names_of,
)
from kgalign.runtime import progress


class Run:
    """A finished alignment. `kgalign.align` makes one, and `Run.open` reads one from a folder.

    Tables are pyarrow's; call `.to_pandas()` or `.to_pylist()` on them as you like.
    """

    def __init__(self, result: Result) -> None:
        self.result = result

    @classmethod
    def open(cls, folder: PathLike) -> Run:
        """Read a saved run. It needs none of the files that it was made from."""
        return cls(Result.read(Path(folder).expanduser()))

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write the run to a new or empty folder, or over another run if `overwrite` is set."""
        folder = Path(folder).expanduser()
        with claimed(folder, overwrite=overwrite):
            write_run(self, folder)

    def __repr__(self) -> str:
        config = self.record["config"]
        return f"Run({len(self.links):,} links, {config['model']} + {config['matcher']})"

    @property
    def record(self) -> dict[str, Any]:
        """The content of run.json: settings, inputs, signals, times and the estimate."""
        return self.result.record

    @property
    def metrics(self) -> evaluation.Metrics | None:
        """The scores on the task's test links, if it had any."""
        return self.result.metrics

    @property
    def correspondences(self) -> pa.Table | None:
        """The relations and attributes that the matcher found to correspond."""
        return self.result.correspondences

    @cached_property
    def links(self) -> pa.Table:
        """The new links, best first: left, right, score and confidence."""
        return link_table(self.result.task, self.result.links())

    @cached_property
    def clusters(self) -> pa.Table:
        """From `kgalign.resolve`, a row an entity: source, entity, cluster and confidence."""
        return cluster_table(self.result)

    @property
    def changes(self) -> pa.Table | None:
        """From `update`: change ("added" or "removed"), left, right and confidence."""
        return self.result.changes

    @cached_property
    def candidates(self) -> pa.Table:
        """The best candidates of each unlinked entity: left, right, rank and score."""
        return candidate_table(self.result.task, self.result.candidates)

    @cached_property
    def _scores(self) -> FrozenScores:
        """The matcher's scores, on the GPU if the run used one and there still is one."""
        result = self.result
        device = "cpu" if self.record["device"] == "cpu" else "auto"
        scores: type[FrozenScores] = resolve_name(SCORES[self.record["scores"]])
        return scores.from_arrays(result.scores, result.embeddings, device)

    def with_min_confidence(self, min_confidence: float) -> Run:
        """The same run, cut at another confidence. Its `metrics` are dropped.

        Its estimate is the one for the nearest hundredth of confidence.
        """
        check_confidence(min_confidence)
        if self.result.proposals.confidence is None:
            raise InputError(f"The {self.record['config']['matcher']} matcher gives no confidence.")
        config = self.record["config"] | {"min_confidence": min_confidence}
        estimate = None
        for point in self.result.curves["estimated"]:
            if round(point["threshold"], 2) == round(min_confidence, 2):
                rates = {name: point[name] for name in ("precision", "recall")}
                estimate = self.record["estimate"] | rates
        record = self.record | {"config": config, "estimate": estimate}
        return Run(recounted(replace(self.result, record=record, metrics=None)))

    def update(self, **options: Any) -> Run:
        """A new run from this one and newer sources or answers. See `kgalign.api.update`."""
        return cast(Run, resolve_name("kgalign.api:update")(self, **options))

    def match(self, records: Any, against: str = "right") -> pa.Table:
        """The links of a few further records to one source's entities, in a table like `links`.

        The records are like the other source's: a table, a file, or a dict that is one row. Each is
        linked by itself, and nothing is refitted or stored. The first call indexes the sources.
        """
        if against not in SIDES:
            raise InputError(f"against must be 'left' or 'right', not {against!r}.")
        return self._matchers(1 - SIDES.index(against))(records)

    @cached_property
    def _matchers(self) -> Callable[[int], Callable[[Any], pa.Table]]:
        return resolve_name("kgalign.api:record_matchers")(self.result)

    def evaluate(self, links: Any, *, complete: bool = False) -> evaluation.Metrics:
        """Score the run against reference links, leaving out those that it was trained on.

        `links` is a file, a table or a list of pairs, or index pairs such as `task.test_links`.
        If they are `complete`, every link that they lack is wrong. Otherwise a link is left
        unjudged if neither of its entities is among them.
        A run of `resolve` also takes a table of clusters, and is scored on its clusters' pairs.
        """
        task = self.result.task
        if task.pooled:
            return self._evaluate_clusters(links, complete)
        given = distinct_links(self._resolve(links))
        reference = distinct_links(given, without=task.known_links)
        if not len(reference):
            raise _nothing_to_score(given)
        if known := len(given) - len(reference):
            progress.say(f"Left out {known:,} of the {len(given):,} links: the run was given them.")
        found = self.result.found()
        return evaluation.evaluate(self._scores, found, reference, task.unlinked, complete=complete)

    def _evaluate_clusters(self, links: Any, complete: bool) -> evaluation.Metrics:
        task, log = self.result.task, Log()
        given = (
            self._resolve(links)
            if _is_indices(links)
            else read_pool_links(links, task.left, log)[0]
        )
        _say_set_aside(log.summary())
        found, reference, known = (
            components(pairs, task.sizes[0])
            for pairs in (self.result.links(with_seeds=True).pairs, given, task.known_links)
        )
        if (known[given[:, 0]] == known[given[:, 1]]).all():
            raise _nothing_to_score(given)
        source = cast(Sources, task.left.sources).of_entity
        return evaluate_clusters(found, reference, known, source, complete=complete)

    def score(self, pairs: Any) -> pa.Table:
        """Score any pairs, in their order. Only the matcher's own links have a confidence."""
        wanted = self._resolve(pairs, every_pair=True)
        proposals, confidence = self.result.proposals, None
        if proposals.confidence is not None:
            rows = lookup_either_way(self.result.task, wanted, proposals.pairs)
            confidence = np.append(proposals.confidence, np.float32(np.nan))[rows]
        return link_table(self.result.task, Links(wanted, self._scores.score(wanted), confidence))

    def embeddings(self) -> pa.Table:
        """A row an entity: graph ("left" or "right"), entity and vector. Compare by cosine."""
        if not self.result.embeddings:
            raise InputError("This run has no embeddings, because it trained no model.")
        return embedding_table(self.result.task, self.result.embeddings)

    def explain(self, entity: str, *, count: int = 5) -> list[explain.Explanation]:
        """An entity's best candidates and their evidence, for each graph that has the entity."""
        return explain.explain(self.result, entity, count)

    def report(self, folder: PathLike = "RUN") -> str:
        """One self-contained HTML page about the run. Its commands call the run `folder`."""
        return report.render(self.result, str(folder))

    def write_review(self, path: PathLike, count: int = 100, *, audit: bool = False) -> int:
        """Write up to `count` pairs for a person to judge, and return how many there were.

        They are those whose answers teach the most, whether they are links or were left out.
        `update(review=path)` takes the filled-in file, and so does `kgalign.load`.
        For an `audit` they are random links, with no score to sway the answers: see `Run.audit`.
        """
        if count < 1:
            raise InputError(f"The number of links to review must be at least 1, not {count}.")
        task = self.result.task
        if not audit:
            links = choose_questions(self.result, count, no_links())
        elif found := len(self.result.found()):
            links = auditing.in_random_order(self.result).take(np.arange(min(count, found)))
        else:
            raise InputError("The run found no links, so there are none to audit.")
        table = link_table(task, links).select(SIDES) if audit else link_table(task, links)
        for column, (side, graph) in enumerate(zip(SIDES, (task.left, task.right), strict=True)):
            table = table.append_column(
                f"{side}_name", names_of(graph).take(links.pairs[:, column])
            )
        io.write_review(table, path)
        return len(table)

    def audit(self, review: Any) -> auditing.Audit:
        """The precision of the found links, from the answers to `write_review(audit=True)`."""
        asked, accepted, rejected = read_answers(review, self.result.task, Log())
        audit = auditing.audit(self.result, asked, accepted, rejected)
        answers = among(self.result.found(), distinct_links(accepted, rejected)).sum()
        if not answers:
            raise InputError("The audit has no yes or no about any of this run's links.")
        if audit.right + audit.wrong < answers:
            raise InputError(
                "These answers are not about this run's random sample, so they can't measure its "
                "precision. Use the file of `review --audit`, with the same --min-confidence or a "
                "higher one, and delete none of its rows."
            )
        return audit

    def export(
        self,
        format: str,
        path: PathLike,
        *,
        with_seeds: bool = False,
        left_base: str | None = None,
        right_base: str | None = None,
    ) -> int:
        """Write the links as "sameas", "sssom" or "oaei", and return how many were written.

        `with_seeds` adds the links that the run was given. The bases are the IRI prefixes for
        identifiers that are not IRIs themselves.
        """
        task = self.result.task
        links = self.result.links(with_seeds=with_seeds)
        table = link_table(task, links)
        if task.pooled:
            table, left_base = (
                exported_from_pool(table, task.left, links.pairs),
                left_base or POOL_BASE,
            )
            right_base = left_base
        bases = {"left_base": left_base, "right_base": right_base}
        set_aside = io.export_links(table, format, path, graphs=(task.left, task.right), **bases)
        for line in Summary(set_aside=tuple(set_aside)).lines():
            progress.warn(line)
        return len(table) - sum(aside.count for aside in set_aside)

    def _resolve(self, links: Any, every_pair: bool = False) -> Indices:
        task = self.result.task
        if _is_indices(links):
            return replace(task, test_links=links.astype(np.int64)).test_links
        names = task.left.identifiers, task.right.identifiers
        spell = {"spell": partial(spelt_for, pool=task.left)} if task.pooled else {}
        resolved = io.resolve_links(links, *names, every_pair=every_pair, **spell)
        _say_set_aside(resolved.summary)
        return resolved.pairs


def _is_indices(links: Any) -> bool:
    return isinstance(links, np.ndarray) and links.dtype.kind in "iu"


def _say_set_aside(summary: Summary) -> None:
    for line in Summary(set_aside=summary.set_aside).lines():
        progress.say(line)


def _nothing_to_score(given: Indices) -> InputError:
    cause = "the run was given all of these links" if len(given) else "there are no links"
    return InputError(f"Nothing to score: {cause}. Evaluate on links that were held out.")


def write_run(run: Run, folder: Path) -> None:
    """Write a run to a folder that this process has claimed."""
    with new_run(folder) as draft:
        tables = {
            "alignment": run.links,
            "correspondences": run.correspondences,
            "clusters": run.clusters if run.result.task.pooled else None,
            "changes": run.changes,
        }
        for name, table in tables.items():
            if table is not None:
                storage.write_tsv(table, draft / f"{name}.tsv")
        storage.write_table(run.candidates, draft / "candidates.parquet")
        run.result.write(draft)
