"""Choosing where to compute."""

import torch

from kgalign.errors import InputError, check_choice


def choose_device(name: str) -> torch.device:
    """The device for "auto", "cpu" or "cuda"."""
    check_choice("device", name, ("auto", "cpu", "cuda"))
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"The device is cuda, but torch {torch.__version__} {cause}.")
    return torch.device("cpu")
