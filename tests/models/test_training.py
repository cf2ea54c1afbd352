from dataclasses import replace

import numpy as np
import pytest
import torch

import kgalign
from kgalign import models
from kgalign.config import make_config
from kgalign.errors import InputError
from kgalign.graph import synthetic_pair

each_model = pytest.mark.parametrize("name", models.MODELS)


@each_model
def test_a_seed_fixes_the_result_and_leaves_torchs_state_alone(train, task, name):
    state = torch.get_rng_state()
    first, again, other = (train(name, task, seed=seed, epochs=6) for seed in (1, 1, 2))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(first.embeddings.left, again.embeddings.left)
    assert first.history == again.history
    assert not torch.equal(first.embeddings.left, other.embeddings.left)


@each_model
def test_holding_test_links_changes_no_link(small_config, task, name):
    config = small_config(name, epochs=12, check_every=2, patience=3, validation_share=0.2)
    options = {"model": name, "matcher": "csls", "device": "cpu", "settings": {name: vars(config)}}
    held = kgalign.align(task, **options)
    seeds_only = kgalign.align(replace(task, test_links=task.test_links[:0]), **options)
    assert held.metrics and not seeds_only.metrics
    assert len(held.links) and held.links.equals(seeds_only.links)


@each_model
def test_self_training_adds_links(train, task, name):
    assert max(row.get("pseudo_links", 0) for row in train(name, task).history) > 20
    plain = train(name, task, self_training=False, epochs=10)
    assert not any("pseudo_links" in row for row in plain.history)


@each_model
def test_early_stopping_returns_the_best_model(train, task, name):
    # These validation links are wrong, so learning the seeds does not keep improving them.
    wrong = np.column_stack([task.test_links[:30, 0], task.test_links[30:60, 1]])
    trained = train(
        name, replace(task, validation_links=wrong), epochs=60, check_every=1, patience=2
    )
    scores = [row["validation_mrr"] for row in trained.history]
    assert len(scores) == np.argmax(scores) + 3 < 60

    left, right = (
        torch.nn.functional.normalize(side)
        for side in vars(trained.embeddings).values()
        if torch.is_tensor(side)
    )
    cosines = (left @ right.T)[wrong[:, 0]]
    ranks = (cosines >= cosines[range(30), wrong[:, 1], None]).sum(1)
    assert (1 / ranks).mean().item() == pytest.approx(max(scores), rel=1e-3)


@each_model
@pytest.mark.parametrize("entities", [1, 2, 7])
def test_tiny_graphs_with_one_seed_train(train, name, entities):
    task = synthetic_pair(entities, seed_ratio=1, edge_coverage=1)
    trained = train(name, replace(task, seed_links=task.seed_links[:1]), epochs=4, check_every=1)
    assert trained.embeddings.left.shape[0] == entities
    assert trained.embeddings.right.isfinite().all()


@each_model
def test_repeated_and_many_to_one_seeds_train(train, task, name):
    crowd = np.column_stack([task.test_links[:50, 0], np.full(50, task.seed_links[0, 1])])
    task = replace(task, seed_links=np.vstack([task.seed_links, task.seed_links, crowd]))
    assert train(name, task, epochs=4).embeddings.left.isfinite().all()


@each_model
def test_the_papers_settings_train(task, name):
    config = make_config(f"{name}-paper", {f"{name}.epochs": 2})
    assert config.model == name
    with torch.no_grad():
        trained = models.train(name, task, task.seed_links, config.section(name))
    assert [row["epoch"] for row in trained.history] == [1, 2]
    assert all(weight.is_contiguous() for weight in trained.weights.values())


@each_model
def test_what_cannot_be_trained_on_is_named(train, task, name):
    with pytest.raises(InputError, match="there are none"):
        train(name, task.split(0))
    with pytest.raises(InputError, match="nothing to learn from"):
        train(name, task, without=models.MODELS[name].config().signals)
    with pytest.raises(InputError, match="out of range"):
        models.train(name, task, np.array([[0, 200]]))
    with pytest.raises(InputError, match="needs validation links"):
        train(name, task, patience=1, validation_share=0)


def test_a_diverging_loss_stops_the_run(train, task):
    with pytest.raises(InputError, match=r"diverged in epoch \d+: loss is (nan|inf), \w+_loss is"):
        train("ibmea", task, learning_rate=1e9)


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("ibmea", "epochs", 0),
        ("ibmea", "dropout", 1.0),
        ("ibmea", "beta_images", -1.0),
        ("ibmea", "decoder", "gauss"),
        ("otea", "margin", float("nan")),
        ("otea", "link_batch", 0),
    ],
)
def test_settings_out_of_range_are_named(name, setting, value):
    with pytest.raises(InputError, match=setting):
        models.MODELS[name].config(**{setting: value})
