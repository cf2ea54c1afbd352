import os
import subprocess
import sys

import torch

from kgalign import models
from kgalign.graph import synthetic_pair

IBMEA = {"epochs": 20, "check_every": 4, "graph_size": 32, "feature_size": 16, "batch_size": 128}
JOBS = [
    ("ibmea", models.IbmeaConfig(**IBMEA)),
    ("ibmea", models.IbmeaConfig(**IBMEA, sampling="always", fanout=6)),
    ("otea", models.OteaConfig(epochs=10, check_every=2, dimension=16, critic_size=8)),
]
TASK = synthetic_pair(500, names=False)


def train_all():
    return [models.train(name, TASK.blind(), TASK.seed_links, config) for name, config in JOBS]


def test_two_processes_stay_in_step_and_learn_what_one_does(tmp_path, hits):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    pair = [
        subprocess.Popen([sys.executable, __file__, rank, tmp_path], env=environment)
        for rank in "01"
    ]
    try:
        assert [process.wait(timeout=180) for process in pair] == [0, 0]
    finally:
        for process in pair:
            process.kill()

    first, second = (torch.load(tmp_path / rank) for rank in "01")
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    for (name, _), alone, (_, left, right) in zip(JOBS, train_all(), first, strict=True):
        # IBMEA's processes draw different batches. OTEA's only share the searches.
        assert torch.equal(left, alone.embeddings.left) == (name == "otea")
        expected = hits(alone.embeddings.left, alone.embeddings.right, TASK.test_links)
        assert hits(left, right, TASK.test_links) > expected - 0.05


if __name__ == "__main__":
    rank, folder = sys.argv[1:]
    torch.distributed.init_process_group(
        "gloo", init_method=f"file://{folder}/store", rank=int(rank), world_size=2
    )
    results = [(t.weights, t.embeddings.left, t.embeddings.right) for t in train_all()]
    torch.save(results, f"{folder}/{rank}")
    torch.distributed.destroy_process_group()
