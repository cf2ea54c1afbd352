import itertools

import pytest
import torch

from kgalign.errors import InputError
from kgalign.graph import synthetic_pair
from kgalign.runtime import checkpoints


class Stop(Exception):
    pass


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ibmea", {}),
        ("ibmea", {"sampling": "always", "fanout": 3, "patience": 2}),
        ("otea", {"patience": 3}),
    ],
    ids=str,
)
def test_a_run_that_stops_every_third_epoch_ends_on_the_same_bytes(
    train, tmp_path, monkeypatch, name, settings
):
    task = synthetic_pair(100, image_dim=8, image_coverage=0.8)
    settings = settings | {"epochs": 14, "check_every": 2}
    expected = train(name, task, **settings)
    offer, turns = checkpoints.offer, itertools.cycle([False, False, True])

    def offer_and_stop(name, state):
        if next(turns):
            offer(name, state, now=True)
            raise Stop

    monkeypatch.setattr(checkpoints, "offer", offer_and_stop)
    for stops in itertools.count():  # noqa: B007
        try:
            with checkpoints.kept_in(tmp_path):
                resumed = train(name, task, **settings)
            break
        except Stop:
            pass
    assert stops == (len(expected.history) - 1) // 3 > 0
    assert resumed.history == expected.history
    assert torch.equal(resumed.embeddings.left, expected.embeddings.left)
    torch.testing.assert_close(resumed.weights, expected.weights, rtol=0, atol=0)


def test_divergence_leaves_the_last_good_checkpoint(train, task, tmp_path):
    with checkpoints.kept_in(tmp_path, seconds=0), pytest.raises(InputError, match="diverged"):
        train("ibmea", task, learning_rate=1e6)
    with checkpoints.kept_in(tmp_path):
        state = checkpoints.saved("training")
    assert state["progress"]["history"]
    assert all(tensor.isfinite().all() for tensor in state["tensors"])
