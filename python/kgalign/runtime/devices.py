"""Choosing where to compute."""

from functools import cache

import torch

from kgalign.errors import InputError, check_choice
from kgalign.runtime import launcher, progress


def choose_device(name: str) -> torch.device:
    """The device for "auto", "cpu" or "cuda". "auto" takes a GPU only if torch can run on it."""
    check_choice("device", name, ("auto", "cpu", "cuda"))
    if name != "cpu" and torch.cuda.is_available():
        if launcher.processes() > 1 and not torch.distributed.is_initialized():
            torch.cuda.set_device(launcher.own_gpu(torch.cuda.device_count()))
        if not (failure := _failure()):
            return torch.device("cuda")
        cause = f"can't run on the GPU: {failure}"
        if name == "auto":
            _go_without(cause)
    else:
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
    if name == "cuda":
        raise InputError(f"The device is cuda, but torch {torch.__version__} {cause}.")
    return torch.device("cpu")


def _failure() -> str | None:
    """torch also lists a GPU that it has no kernels for, such as a V100 under CUDA 13."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0].rstrip(".")
    return None


@cache
def _go_without(cause: str) -> None:
    progress.warn(f"torch {torch.__version__} {cause}. Going on with the CPU.")
