"""Refusing, before it trains, a job that can't fit in memory."""

from importlib import import_module

import torch

from kgalign import models
from kgalign.config import Config
from kgalign.errors import InputError
from kgalign.graph import Task
from kgalign.runtime import memory

_HOST = torch.device("cpu")
_SIZES = ("dimension", "graph_size", "feature_size")


def memory_needed(task: Task, config: Config, device: torch.device) -> tuple[int, int]:
    """About the most bytes that matching takes on the host, and training on the device."""
    matcher = config.matcher_entry
    module = import_module(matcher.function.partition(":")[0])
    matching = module.memory_needed(task, config.section(config.matcher), without=config.without)
    if config.model == "none":
        return matching, 0
    settings = config.section(config.model)
    if not (matcher.needs_model or models.adds_evidence(settings, task, config.without)):
        return matching, 0
    training = models.memory_needed(config.model, task, settings, without=config.without)
    if device.type == "cpu" and not matcher.needs_model:
        training += matching  # it trains between its rounds, and keeps their evidence meanwhile
    return matching, training


def check_memory(task: Task, config: Config, device: torch.device) -> None:
    """Raise if matching or training would need more memory than is free."""
    matching, training = memory_needed(task, config, device)
    advice = "Leave out signals with --without, or align fewer entities"
    _check(f"The {config.matcher} matcher", matching, _HOST, advice)
    if training:
        _check(f"Training {config.model}", training, device, _ways_to_train(task, config, device))


def _ways_to_train(task: Task, config: Config, device: torch.device) -> str:
    name, settings = config.model, config.section(config.model)
    sizes = [f"{name}.{key}" for key in vars(settings) if key in _SIZES]
    ways = [f"Lower {' or '.join(sizes)} with --set"]
    entities = sum(task.sizes)
    if isinstance(settings, models.IbmeaConfig) and not settings.is_sampled(entities):
        ways.append("--set ibmea.sampling=always")
    if device.type == "cuda":
        ways.append("use --device cpu")
    matcher = " --matcher evidence" if config.matcher_entry.needs_model else ""
    return ", or ".join([*ways, f"use --model none{matcher}"])


def _check(step: str, needed: int, device: torch.device, advice: str) -> None:
    if needed > (free := memory.available(device)):
        where = "GPU memory" if device.type == "cuda" else "memory"
        raise InputError(
            f"{step} needs about {_size(needed)} of {where}, and {_size(free)} is free. "
            f"{advice}. To try anyway, add --no-memory-check."
        )


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
