"""The command that puts a run's pairs to a person."""

from contextlib import closing
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

import kgalign
from kgalign.cli.options import RunFolder, Threshold, option
from kgalign.cli.results import open_run
from kgalign.errors import InputError
from kgalign.review.paths import beside, update_command

_COUNT = 100  # enough for an audit's interval to reach about ten points each way at most


def review(
    folder: RunFolder,
    out: Annotated[
        Path | None,
        option("FILE.csv", "The file of questions and answers. With --serve: RUN-review.csv."),
    ] = None,
    count: Annotated[
        int | None, option("N", "How many pairs. Default: 100, but --serve alone goes on asking.")
    ] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Ask in the browser, and refit between questions.")
    ] = False,
    port: Annotated[int | None, option("N", "The port for --serve. Default: a free one.")] = None,
    audit: Annotated[
        bool, typer.Option("--audit", help="Ask about random links, to measure the precision.")
    ] = False,
    min_confidence: Threshold = None,
) -> None:
    """Put the pairs whose answers teach the most to a person, in the browser or in a file.

    Answer in the browser with --serve, or put yes or no in the file's decision column. Then give
    the file to `kgalign update --review`. With --audit, the same command gives the precision once
    the file holds answers.
    """
    if count is not None and count < 1:
        raise InputError(f"The number of links to review must be at least 1, not {count}.")
    if serve:
        _serve(open_run(folder, min_confidence), folder, out, count, audit, port or 0)
    elif port is not None:
        raise InputError("--port goes with --serve.")
    elif out is None:
        raise InputError("Give --serve to answer in the browser, or --out FILE.csv for a file.")
    else:
        _write(open_run(folder, min_confidence), folder, out, count or _COUNT, audit)


def _serve(
    run: "kgalign.Run", folder: Path, out: Path | None, count: int | None, audit: bool, port: int
) -> None:
    from kgalign.cli import output
    from kgalign.serving.auditing import Auditing
    from kgalign.serving.server import Server
    from kgalign.serving.teaching import Teaching

    folder = folder.expanduser()
    path = out.expanduser() if out else beside(folder, "audit.csv" if audit else "review.csv")
    with closing(Server(port)) as server:
        session = (
            Auditing(run, folder, path, count or _COUNT)
            if audit
            else Teaching(run, folder, path, count)
        )
        with closing(session):
            output.show(f"Open {server.address}", "bold")
            output.show(f"Each answer goes to {path} at once. Ctrl-C stops the server.")
            server.serve(session)
    if not len(session.file.pairs("yes", "no")):
        output.show(f"{path} has no yes or no yet.")
    elif audit:
        output.audit(run.audit(path))
    else:
        output.show(f"To make a run from the answers, {_next_step(run, folder, path)}")


def _write(run: "kgalign.Run", folder: Path, out: Path, count: int, audit: bool) -> None:
    from kgalign.cli import output
    from kgalign.io.links.review import holds_decisions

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
    output.show(f"Put yes or no under `decision`, then {_next_step(run, folder, out)}")


def _next_step(run: "kgalign.Run", folder: Path, answers: Path) -> str:
    if not run.result.linker:
        return f"align again with --review {quote(str(answers))}"
    return f"run: {update_command(folder, answers)}"
