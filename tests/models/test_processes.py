import sys

import torch
from launch import torchrun

from kgalign import models
from kgalign.graph import synthetic_pair
from kgalign.runtime import distributed

IBMEA = {"epochs": 20, "check_every": 4, "graph_size": 32, "feature_size": 16, "batch_size": 128}
JOBS = [
    ("ibmea", models.IbmeaConfig(**IBMEA)),
    ("ibmea", models.IbmeaConfig(**IBMEA, sampling="always", fanout=6)),
    ("ibmea", models.IbmeaConfig(**IBMEA, sampling="always", graph_encoder="attention")),
    ("otea", models.OteaConfig(epochs=10, check_every=2, dimension=16, critic_size=8)),
]
TASK = synthetic_pair(500, names=False)


def train_all():
    return [models.train(name, TASK.blind(), TASK.seed_links, config) for name, config in JOBS]


def test_two_processes_stay_in_step_and_learn_what_one_does(tmp_path, hits):
    torchrun(__file__, tmp_path)
    first, second = (torch.load(tmp_path / rank) for rank in "01")
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    for (name, _), alone, (_, left, right) in zip(JOBS, train_all(), first, strict=True):
        # IBMEA's processes draw different batches. OTEA's only share the searches.
        assert torch.equal(left, alone.embeddings.left) == (name == "otea")
        expected = hits(alone.embeddings.left, alone.embeddings.right, TASK.test_links)
        assert hits(left, right, TASK.test_links) > expected - 0.05


if __name__ == "__main__":
    distributed.join(gpus=False)
    results = [(t.weights, t.embeddings.left, t.embeddings.right) for t in train_all()]
    torch.save(results, f"{sys.argv[1]}/{distributed.rank()}")
