"""The command that brings a run up to date."""

from pathlib import Path
from typing import Annotated

import kgalign
from kgalign.cli.options import (
    Device,
    LeftAttributes,
    LeftSchema,
    NewRun,
    Overwrite,
    Quiet,
    Reviews,
    RightAttributes,
    RightSchema,
    RunFolder,
    Schemas,
    option,
    parse_schemas,
)
from kgalign.errors import InputError


def update(
    folder: RunFolder,
    out: NewRun,
    left: Annotated[Path | None, option("SOURCE", "The whole left source, as it is now.")] = None,
    right: Annotated[Path | None, option("SOURCE", "The same, for the right.")] = None,
    source: Annotated[
        list[str] | None,
        option(
            "[NAME=]SOURCE",
            "For a run of `resolve`: a source to replace the one of that name, or to add.",
        ),
    ] = None,
    review: Reviews = None,
    left_schema: LeftSchema = None,
    right_schema: RightSchema = None,
    left_attributes: LeftAttributes = None,
    right_attributes: RightAttributes = None,
    schemas: Schemas = None,
    device: Device = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Make a new run from an old one and newer sources or answers.

    What was learnt is kept, and a link changes only near something that did. The changes are in
    changes.tsv, and the old run stays as it was.
    """
    from kgalign.cli import output
    from kgalign.runtime import progress

    if out.exists() and folder.exists() and out.samefile(folder):
        raise InputError(f"An update leaves {folder} as it was. Give --out another folder.")
    sources = {}
    for given in source or ():
        name, equals, path = given.partition("=")
        sources[name if equals else given] = path if equals else given
    with progress.quiet(quiet):
        run = kgalign.Run.open(folder).update(
            left=left,
            right=right,
            sources=sources or None,
            review=review or None,
            attributes=(left_attributes, right_attributes),
            schemas=parse_schemas(schemas, sources) if schemas else (left_schema, right_schema),
            device=device or "auto",
            out=out,
            overwrite=overwrite,
        )
    output.summary(run, out)
