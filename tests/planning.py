"""Calls a matcher directly, with a stand-in for the model."""

from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np
import torch

import kgalign
from kgalign import models
from kgalign.features.descriptions import named
from kgalign.linker import MATCHERS
from kgalign.linker.base import Plan


def match(
    task, without=(), embeddings=None, matcher="evidence", config=None, types=(), taught=None
):
    """`taught` is a list that gets the links which the model is trained on."""

    def train(name, task, links, *_, **__):
        if taught is not None:
            taught.append(links)
        return models.Trained(embeddings, {}, [], ())

    model, entry = "none" if embeddings is None else "ibmea", MATCHERS[matcher]
    plan = Plan(config or entry.config(), model, None, without, types, torch.device("cpu"), 0)
    with kgalign.quiet(), patch.multiple(models, train=train, adds_evidence=lambda *_: True):
        return resolve_name(entry.function)(named(task.blind()), plan)


def oracle(task):
    """Embeddings in which true partners are near each other."""
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.randn(size, 24, generator=generator) for size in task.sizes)
    links = np.concatenate([task.seed_links, task.test_links])
    right[links[:, 1]] = left[links[:, 0]] + 0.5 * right[links[:, 1]]
    return models.Embeddings(left, right)
