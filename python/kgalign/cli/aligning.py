"""The commands that read sources, and make a run."""

import io
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import kgalign
from kgalign.cli.options import (
    ConfigFile,
    Device,
    KnownLinks,
    LeftAttributes,
    LeftSchema,
    MinConfidence,
    Model,
    NewRun,
    NoMemoryCheck,
    Overwrite,
    Quiet,
    Resume,
    Reviews,
    RightAttributes,
    RightSchema,
    Seed,
    Settings,
    TextModel,
    Types,
    Without,
    argument,
    as_typed,
    option,
    parse_settings,
)
from kgalign.errors import InputError

_DEMO_ENTITIES = 1000


def demo(
    out: Annotated[Path | None, option("RUN", "Keep the run in this folder.")] = None,
    device: Device = None,
    seed: Seed = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
) -> None:
    """Align a generated pair of graphs. Downloads nothing."""
    from kgalign.cli import output
    from kgalign.config import make_config
    from kgalign.runtime import progress

    config = make_config(device=device, seed=seed)
    progress.say("Generating two noisy views of one graph. A tenth of each has no counterpart.")
    task = kgalign.synthetic_pair(_DEMO_ENTITIES, unmatched=0.1, seed=config.seed)
    run = kgalign.align(task, config=config, out=out, resume=resume, overwrite=overwrite)
    output.summary(run, out)
    if out is None:
        progress.say("\nTo keep the run and explore it: kgalign demo --out demo-run")
    else:
        folder, entity = shlex.quote(str(out)), run.links["left"][0].as_py()
        progress.say(f"\nNext:\n  kgalign report {folder}\n  kgalign explain {folder} {entity}")


def inspect(
    source: Annotated[Path, argument("SOURCE", "A graph: a file, or a folder of files.")],
    out: Annotated[Path | None, option("FILE.toml", "Write the schema here, to edit.")] = None,
    schema: Annotated[
        Path | None, option("FILE.toml", "What is settled already. The rest is inferred.")
    ] = None,
    encoding: Annotated[
        str | None, option("NAME", "The text's encoding, such as windows-1252. Default: utf-8.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Show how a source will be read, as a schema in TOML.

    Edit it where it is wrong or has a "?", and give it to `kgalign align --left-schema`.
    """
    from kgalign.cli.files import new_file
    from kgalign.runtime import progress

    if schema and encoding:
        raise InputError("Give --schema or --encoding, but not both: a schema names its encoding.")
    text = kgalign.inspect(source, {"encoding": encoding} if encoding else schema)
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # As TOML is, whatever the locale.
        sys.stdout.write(text)
        return
    with new_file(out, overwrite) as draft:
        draft.write_text(text, encoding="utf-8")
    progress.say(f"Wrote {out}. Edit it, and give it to `kgalign align --left-schema`.")


def align(
    left: Annotated[Path, argument("LEFT", "A graph, or a benchmark folder that holds both.")],
    out: NewRun,
    right: Annotated[Path | None, argument("RIGHT", "The other graph.")] = None,
    links: KnownLinks = None,
    seed_ratio: Annotated[
        float | None,
        option(
            "R",
            "Train on this share of the links and score on the rest; 0 means no seeds. "
            "Default: the folder's own split, else 1.",
        ),
    ] = None,
    model: Model = None,
    matcher: Annotated[
        str | None,
        option("evidence|sinkhorn|csls|greedy", "What turns them into links. Default: evidence."),
    ] = None,
    without: Without = None,
    min_confidence: MinConfidence = None,
    cardinality: Annotated[
        str | None,
        option(
            "auto|one-to-one|one-to-many|many-to-one|many-to-many",
            "one-to-many lets a left entity have several links. Default: auto, which finds out "
            "whether a source has duplicates.",
        ),
    ] = None,
    types: Types = None,
    review: Reviews = None,
    fold: Annotated[int, option("K", "Which of an OpenEA folder's splits. Default: 1.")] = 1,
    left_schema: LeftSchema = None,
    right_schema: RightSchema = None,
    left_attributes: LeftAttributes = None,
    right_attributes: RightAttributes = None,
    names: Annotated[Path | None, option("FILE", "Names of both graphs' entities.")] = None,
    left_names: Annotated[Path | None, option("FILE", "Names of LEFT's entities.")] = None,
    right_names: Annotated[Path | None, option("FILE", "Names of RIGHT's entities.")] = None,
    text_model: TextModel = None,
    images: Annotated[
        Path | None, option("PATH", "Both graphs' image vectors, or a folder of pictures.")
    ] = None,
    left_images: Annotated[Path | None, option("PATH", "The same, for LEFT.")] = None,
    right_images: Annotated[Path | None, option("PATH", "The same, for RIGHT.")] = None,
    image_model: Annotated[
        str | None, option("NAME", "The timm model that embeds pictures.")
    ] = None,
    config_file: ConfigFile = None,
    settings: Settings = None,
    device: Device = None,
    seed: Seed = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    no_memory_check: NoMemoryCheck = False,
    quiet: Quiet = False,
) -> None:
    """Align two graphs, and write the links to RUN/alignment.tsv.

    A graph is RDF, or a table (CSV, Parquet, JSON Lines or xlsx) of entities, edges or triples, or
    a folder of such files. `kgalign inspect` shows how one will be read. A benchmark folder (id,
    OpenEA or @@@ layout) holds both graphs and their links.
    """
    from kgalign.cli import output
    from kgalign.config import make_config
    from kgalign.linker import MATCHERS
    from kgalign.runtime import progress

    config = make_config(
        config_file,
        parse_settings(settings, text_model),
        model=model,
        matcher=matcher,
        without=",".join(without) if without else None,
        min_confidence=min_confidence,
        cardinality=cardinality,
        types=as_typed(",".join(types)) if types else None,
        device=device,
        seed=seed,
    )
    vectors, pictures = _vectors_and_pictures(
        _both_or_each("images", images, left_images, right_images)
    )
    if image_model is not None and pictures is None:
        raise InputError("--image-model embeds pictures, but no --images option names a folder.")
    if text_model is not None and (config.matcher != "evidence" or "names" in config.without):
        raise InputError("--text-model compares names, so it needs them and the evidence matcher.")
    if min_confidence is not None and not MATCHERS[config.matcher].calibrated:
        raise InputError(f"--min-confidence: the {config.matcher} matcher gives no confidence.")

    def load() -> kgalign.Task:
        task = kgalign.load(
            left,
            right,
            links=links,
            seed_ratio=seed_ratio,
            seed=config.seed,
            fold=fold,
            attributes=(left_attributes, right_attributes),
            names=_both_or_each("names", names, left_names, right_names),
            images=vectors,
            review=review or None,
            schemas=(left_schema, right_schema),
        )
        if seed_ratio and not len(task.seed_links) + len(task.test_links):
            progress.warn("--seed-ratio has no links to split. Give some with --links.")
        if pictures is not None:
            task = kgalign.add_pictures(task, pictures, model=image_model, device=config.device)
        return task

    from kgalign.steps import load_and_align  # after the checks above, which need no torch

    with progress.quiet(quiet):
        run = load_and_align(
            load,
            config,
            out,
            resume=resume,
            overwrite=overwrite,
            memory_check=not no_memory_check,
            loading_options={"seed_ratio": seed_ratio, "fold": fold},
        )
    if run is not None:
        output.summary(run, out)


def _both_or_each(what: str, both: Path | None, left: Path | None, right: Path | None) -> Any:
    if left is None and right is None:
        return both
    if both is not None:
        raise InputError(f"Give --{what}, or --left-{what} and --right-{what}, but not both.")
    return left, right


def _vectors_and_pictures(images: Any) -> tuple[Any, Any]:
    """Part the files from the folders, in one path for both graphs or in a pair of paths."""
    if not isinstance(images, tuple):
        return (None, images) if images and images.is_dir() else (images, None)
    vectors, pictures = zip(*map(_vectors_and_pictures, images), strict=True)
    return vectors, pictures if any(pictures) else None
