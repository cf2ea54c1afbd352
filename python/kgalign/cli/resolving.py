"""The command that clusters any number of sources."""

from typing import Annotated

import kgalign
from kgalign.cli.options import (
    ConfigFile,
    Device,
    KnownLinks,
    MinConfidence,
    Model,
    NewRun,
    NoMemoryCheck,
    Overwrite,
    Quiet,
    Resume,
    Reviews,
    Schemas,
    Seed,
    Settings,
    TextModel,
    Types,
    Without,
    argument,
    as_typed,
    parse_schemas,
    parse_settings,
)


def resolve(
    sources: Annotated[list[str], argument("SOURCE...", "One or more graphs or tables.")],
    out: NewRun,
    links: KnownLinks = None,
    review: Reviews = None,
    schemas: Schemas = None,
    model: Model = None,
    without: Without = None,
    min_confidence: MinConfidence = None,
    types: Types = None,
    text_model: TextModel = None,
    config_file: ConfigFile = None,
    settings: Settings = None,
    device: Device = None,
    seed: Seed = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    no_memory_check: NoMemoryCheck = False,
    quiet: Quiet = False,
) -> None:
    """Cluster the entities that are the same, and write RUN/clusters.tsv.

    It finds the duplicates within each source, and the entities that sources share. --links takes
    pairs, or a table of source, entity and cluster.
    """
    from kgalign.cli import output
    from kgalign.runtime import progress

    with progress.quiet(quiet):
        run = kgalign.resolve(
            sources,
            links=links,
            review=review or None,
            schemas=parse_schemas(schemas, sources),
            model=model,
            without=",".join(without) if without else None,
            min_confidence=min_confidence,
            types=as_typed(",".join(types)) if types else None,
            device=device,
            seed=seed,
            config=config_file,
            settings=parse_settings(settings, text_model),
            out=out,
            resume=resume,
            overwrite=overwrite,
            memory_check=not no_memory_check,
        )
    output.summary(run, out)
