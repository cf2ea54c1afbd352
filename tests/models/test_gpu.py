import pytest
import torch

from kgalign.graph import synthetic_pair
from kgalign.models import steps
from kgalign.models.ibmea import trainer as ibmea
from kgalign.models.otea import trainer as otea

pytestmark = pytest.mark.gpu

VARIANTS = [
    ("ibmea", {}),
    ("ibmea", {"decoder": "bernoulli", "graph_encoder": "attention", "graph_variance": "separate"}),
    ("otea", {}),
    ("otea", {"dual": False}),
]


@pytest.fixture(scope="module")
def pictured():
    return synthetic_pair(400, names=False, image_dim=16, image_coverage=0.7)


@pytest.mark.parametrize(("name", "settings"), [*VARIANTS, ("ibmea", {"sampling": "always"})])
def test_learns_as_well_as_on_the_cpu(accuracy, pictured, name, settings):
    on_cpu = accuracy(name, pictured, **settings)
    assert accuracy(name, pictured, device="cuda", **settings) > max(on_cpu - 0.15, 0.05)


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_epochs_replay_and_never_wait(small_config, pictured, monkeypatch, name, settings):
    device = torch.device("cuda")
    trainer = {"ibmea": ibmea, "otea": otea}[name].Trainer(
        pictured,
        small_config(name, **settings),
        pictured.usable_signals(small_config(name).signals),
        device,
    )
    links = torch.tensor(pictured.test_links, device=device)
    if name == "ibmea":
        trainer.anchor(links, torch.ones(len(links), device=device))
    first = trainer.train_epoch(0, links[:256])

    monkeypatch.delattr(torch.cuda, "graph")  # a few more links must need no new recording
    torch.cuda.set_sync_debug_mode("error")
    try:
        logs = [trainer.train_epoch(epoch, links[: 256 + epoch]) for epoch in range(1, 20)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert logs[-1]["loss"] < first["loss"]
    assert len({log["loss"].item() for log in logs}) == len(logs)


def test_a_replay_sees_new_batches_state_and_noise():
    class Counter:
        total = torch.zeros((), device="cuda")
        runs = 0

        @steps.replayed
        def add(self, batch):
            self.runs += 1
            self.total += batch.sum()
            return torch.stack([self.total, torch.rand((), device="cuda")])

    counter = Counter()
    batches = [
        torch.full((size,), value, device="cuda") for size, value in [(2, 1), (2, 2), (2, 3)]
    ]
    totals, noise = torch.stack([counter.add(batch) for batch in batches]).T.tolist()
    assert totals == [2, 6, 12]
    assert len(set(noise)) == 3
    assert counter.runs == 2  # once for real and once to record
    assert counter.add(torch.ones(5, device="cuda"))[0] == 17
