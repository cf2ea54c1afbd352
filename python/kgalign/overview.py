"""The summary before training: what was read, and what will be done with it."""

from kgalign.config import Config
from kgalign.errors import InputError
from kgalign.graph import SIGNALS, Task
from kgalign.graph.selection import of_types
from kgalign.runtime import progress


def announce(task: Task, config: Config, *, device: str, held_out: int) -> None:
    """Print the summary, and refuse a job with no signal or with unknown types.

    Each graph's `names` are filled in.
    """
    lines = task.summary.lines()
    if sources := task.left.sources:
        sizes = zip(sources.names, sources.sizes, strict=True)
        lines += [*(f"{name}: {size:,} entities" for name, size in sizes)]
        lines.append(f"In all: {task.left.describe()}")
    else:
        lines += [f"Left graph: {task.left.describe()}", f"Right graph: {task.right.describe()}"]
    if config.types:
        left, right = (f"{own.sum():,} of {len(own):,}" for own in of_types(task, config.types))
        which = left if task.pooled else f"{left} left and {right} right"
        lines.append(f"Types {', '.join(config.types)}: {which} entities may be linked")
    links = {
        "of them accepted in review": len(task.once(task.accepted_links)),
        "for validation": len(task.validation_links),
        "held out for scoring": held_out,
        "pairs rejected": len(task.once(task.rejected_links)),
    }
    others = "".join(f", {count:,} {role}" for role, count in links.items() if count)
    lines.append(f"Links: {len(task.once(task.seed_links)):,} seeds{others}")

    by_model = () if config.model == "none" else config.section(config.model).signals
    wanted = {*by_model, *config.matcher_entry.signals}
    used = task.usable_signals((each for each in SIGNALS if each in wanted), config.without)
    by_reason: dict[str, list[str]] = {}
    for signal in SIGNALS:
        if signal not in used:
            by_reason.setdefault(_why_unused(signal, task, config), []).append(signal)
    unused = [f"{reason}: {', '.join(signals)}" for reason, signals in by_reason.items()]
    if not used:
        raise InputError(f"No signal is left to align on ({'; '.join(unused)}).")
    lines += [f"Signals: {', '.join(used)}", *(f"  {line}" for line in unused)]
    verb = "Resolving" if task.pooled else "Aligning"
    lines.append(f"{verb} with model {config.model}, matcher {config.matcher}, on {device}")

    for line in lines:
        progress.say(progress.printable(line))
    for name in sorted(config.sections.keys() - {config.model, config.matcher}):
        progress.warn(f"the {name} settings have no effect, since this run doesn't use {name}.")


def _why_unused(signal: str, task: Task, config: Config) -> str:
    left, right = task.left.has(signal), task.right.has(signal)
    if signal in config.without:
        return "left out"
    if not (left or right):
        return "in no source" if task.pooled else "in neither graph"
    if not (left and right):
        return f"only in the {'left' if left else 'right'} graph"
    return "not used by this model and matcher"
