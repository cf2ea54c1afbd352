"""This process's environment: what torchrun says of it, and what it tells OpenMP."""

import os

from kgalign.errors import InputError

# A scheduler or a shell may leave any one of these set for a process that is alone.
_NEEDED = ("WORLD_SIZE", "RANK", "MASTER_ADDR", "MASTER_PORT")


def lacking() -> list[str]:
    """The variables that are not set, though WORLD_SIZE speaks of several processes."""
    return [name for name in _NEEDED if _says_several() and not os.environ.get(name)]


def processes() -> int:
    """How many were started together."""
    return 1 if lacking() else _number("WORLD_SIZE", 1)


def is_first() -> bool:
    """Whether this process speaks for all of them. It never raises, as it decides who says why."""
    return not _says_several() or bool(lacking()) or os.environ["RANK"] == "0"


def local_processes() -> int:
    """How many of them are on this machine."""
    return max(_number("LOCAL_WORLD_SIZE", 1), 1) if processes() > 1 else 1


def own_gpu(gpus: int) -> int:
    """This process's among so many visible ones, as no two processes of a job can share a GPU."""
    if "LOCAL_RANK" not in os.environ and gpus > 1:
        raise InputError(
            f"This process sees {gpus} GPUs, and LOCAL_RANK does not say which is its own. Start "
            "it with torchrun, set LOCAL_RANK, or show it one GPU with CUDA_VISIBLE_DEVICES."
        )
    own = _number("LOCAL_RANK", 0)
    if (needed := max(own + 1, local_processes())) > gpus:
        raise InputError(
            f"This machine has {needed} processes or more, but GPUs for only {gpus}. "
            f"Use --nproc-per-node={gpus}, or --device cpu."
        )
    return own


def share_the_machine() -> None:
    """Have OpenMP's idle threads sleep soon, unless the user has chosen. It must precede torch.

    They spin 300,000 times by default, and so keep a core from the thread that they wait for
    whenever another program holds the rest. 1,000 costs next to nothing on an idle machine.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def _says_several() -> bool:
    return os.environ.get("WORLD_SIZE", "") not in ("", "1")


def _number(name: str, default: int) -> int:
    if not (text := os.environ.get(name, "")):
        return default
    if not text.isdecimal():
        raise InputError(f"The environment's {name} must be a whole number, not {text!r}.")
    return int(text)
