"""The command that puts a run's pairs to a person."""

from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from kgalign.cli.options import RunFolder, Threshold, option
from kgalign.cli.results import open_run


def review(
    folder: RunFolder,
    out: Annotated[Path, option("FILE.csv", "The file to fill in, in a spreadsheet.")],
    count: Annotated[int, option("N", "How many pairs. Default: 100.")] = 100,
    audit: Annotated[
        bool, typer.Option("--audit", help="Ask about random links, to measure the precision.")
    ] = False,
    min_confidence: Threshold = None,
) -> None:
    """Write the pairs whose answers teach the most, for a person to judge.

    Put yes or no in the file's decision column, then give it to `kgalign update --review`.
    With --audit, the same command gives the precision once the file holds answers.
    """
    from kgalign.cli import output
    from kgalign.io.links.review import holds_decisions

    run = open_run(folder, min_confidence)
    if audit and holds_decisions(out):
        output.audit(run.audit(out))
        return
    written = run.write_review(out, count, audit=audit)
    if audit:
        links = output.counted(len(run.result.found()), "link")
        output.show(f"Wrote {written:,} of the {links}, drawn at random, to {out}")
        output.show("Put yes or no under `decision`, from the top, and run this command again.")
        return
    if written:
        output.show(f"Wrote {output.counted(written, 'question')} to {out}, the most useful first")
    else:
        output.show(f"The run has no candidates, so {out} is empty. Add the pairs that you know.")
    update = f"kgalign update {quote(str(folder))} --review {quote(str(out))} --out NEW"
    output.show(f"Put yes or no under `decision`, then run: {update}")
