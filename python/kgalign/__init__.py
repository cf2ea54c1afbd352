"""kgalign finds the entities that two knowledge graphs share.

    task = kgalign.load("left.ttl", "right.ttl", links="known.tsv")
    run = kgalign.align(task)
    run.links
    run.save("run")

Importing the package loads nothing else: each name is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kgalign import ops
    from kgalign.api import align, apply, resolve
    from kgalign.config import Config
    from kgalign.errors import InputError
    from kgalign.graph import Task, synthetic_pair
    from kgalign.io import inspect, load
    from kgalign.pictures import add_pictures
    from kgalign.runs import Run
    from kgalign.runtime.progress import quiet

__version__ = "0.1.0"
__all__ = [
    "Config",
    "InputError",
    "Run",
    "Task",
    "add_pictures",
    "align",
    "apply",
    "inspect",
    "load",
    "ops",
    "quiet",
    "resolve",
    "synthetic_pair",
]

_HOMES = {
    "Config": "config",
    "InputError": "errors",
    "Run": "runs",
    "Task": "graph",
    "add_pictures": "pictures",
    "align": "api",
    "apply": "api",
    "inspect": "io",
    "load": "io",
    "quiet": "runtime.progress",
    "resolve": "api",
    "synthetic_pair": "graph",
}


def __getattr__(name: str) -> Any:
    if name == "ops":
        return import_module(f"{__name__}.ops")
    if _HOMES.get(name) == "api":
        import_module(f"{__name__}.runtime.launcher").share_the_machine()
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
