"""The commands that read a run."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import kgalign
from kgalign.cli.files import new_file
from kgalign.cli.options import AsJson, Overwrite, RunFolder, Threshold, argument, as_typed, option
from kgalign.errors import InputError, check_choice


def evaluate(
    folder: RunFolder,
    links: Annotated[
        Path, option("FILE", "The true links. Those that trained the run are skipped.")
    ],
    complete: Annotated[
        bool, typer.Option("--complete", help="Count every link that FILE lacks as wrong.")
    ] = False,
    as_json: AsJson = False,
    min_confidence: Threshold = None,
) -> None:
    """Score a run against reference links."""
    from kgalign.cli import output

    metrics = open_run(folder, min_confidence).evaluate(links, complete=complete)
    if as_json:
        print(json.dumps(metrics, indent=2))
    else:
        output.metrics(metrics)


def explain(
    folder: RunFolder,
    entity: Annotated[str, argument("ENTITY", "An identifier in either graph, or a name.")],
    count: Annotated[int, option("N", "How many candidates to show. Default: 3.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Show an entity's candidates, and the evidence behind each."""
    from kgalign.cli import output

    run = open_run(folder)
    explanations = run.explain(as_typed(entity), count=count)
    if as_json:
        print(json.dumps([asdict(explanation) for explanation in explanations], indent=2))
    else:
        output.explanations(explanations)


def report(
    folder: RunFolder,
    out: Annotated[Path | None, option("FILE", "Default: RUN/report.html.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one self-contained HTML page about a run."""
    from kgalign.cli import output
    from kgalign.runs.folder import REPORT

    run, path = open_run(folder), out or folder / REPORT
    with new_file(path, overwrite or out is None) as draft:
        draft.write_text(run.report(folder), encoding="utf-8")
    output.show(str(path))


def export(
    folder: RunFolder,
    format: Annotated[
        str, option("sameas|sssom|oaei|embeddings|scores", "What to write: see above.")
    ],
    out: Annotated[Path, option("FILE", "Where to write it.")],
    min_confidence: Threshold = None,
    with_seeds: Annotated[
        bool, typer.Option("--with-seeds", help="Add the links that the run was given.")
    ] = False,
    left_base: Annotated[
        str | None, option("IRI", "The prefix for left identifiers that are not IRIs.")
    ] = None,
    right_base: Annotated[str | None, option("IRI", "The same, for the right.")] = None,
    pairs: Annotated[
        Path | None, option("FILE", "The pairs to score, in any links format.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the links, the embeddings, or scores for given pairs.

    \b
    sameas      owl:sameAs links (owl:equivalentClass for classes), as N-Triples
    sssom       an SSSOM mapping set, as TSV
    oaei        OAEI alignment XML
    embeddings  every entity's identifier and vector, as Parquet
    scores      the score of each pair in --pairs, as TSV
    """
    from kgalign.cli import output
    from kgalign.io import EXPORTS
    from kgalign.runs import storage
    from kgalign.runtime import progress

    check_choice("format", format, [*EXPORTS, "embeddings", "scores"])
    if (format == "scores") != (pairs is not None):
        raise InputError("--format scores and --pairs FILE go together.")
    run = open_run(folder, min_confidence)
    with new_file(out, overwrite) as draft:
        if format == "embeddings":
            table = run.embeddings()
            storage.write_table(table, draft)
            written = output.counted(len(table), "embedding")
        elif format == "scores":
            table = run.score(pairs)
            storage.write_tsv(table, draft)
            written = output.counted(len(table), "scored pair")
        else:
            bases = {"left_base": left_base, "right_base": right_base}
            written = output.counted(
                run.export(format, draft, with_seeds=with_seeds, **bases), "link"
            )
    progress.say(f"Wrote {written} to {out}")


def open_run(folder: Path, min_confidence: float | None = None) -> "kgalign.Run":
    run = kgalign.Run.open(folder)
    return run if min_confidence is None else run.with_min_confidence(min_confidence)
