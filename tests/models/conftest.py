import pytest
import torch

from kgalign import models, ops
from kgalign.graph import synthetic_pair

# Small enough for the suite, and still able to learn the generated pairs.
SMALL = {
    "ibmea": {"epochs": 30, "check_every": 5, "graph_size": 32, "feature_size": 16},
    "otea": {
        "epochs": 20,
        "check_every": 4,
        "dimension": 48,
        "critic_size": 16,
        "group_batches": 1,
    },
}


@pytest.fixture(scope="session")
def task():
    return synthetic_pair(200, names=False)


@pytest.fixture(scope="session")
def small_config():
    return lambda name, **settings: models.MODELS[name].config(**SMALL[name] | settings)


@pytest.fixture(scope="session")
def train(small_config):
    def run(name, task, *, without=(), device="cpu", seed=0, **settings):
        config = small_config(name, **settings)
        return models.train(
            name, task.blind(), task.seed_links, config, without=without, device=device, seed=seed
        )

    return run


@pytest.fixture(scope="session")
def hits():
    def at_one(queries, keys, links):
        links = torch.tensor(links.copy(), device=keys.device)
        ranks = ops.rank_of(queries[links[:, 0]], keys, links[:, 1], metric="cosine")
        return (ranks == 1).float().mean().item()

    return at_one


@pytest.fixture(scope="session")
def accuracy(train, hits):
    def on_test_links(name, task, **options):
        embeddings = train(name, task, **options).embeddings
        return hits(embeddings.left, embeddings.right, task.test_links)

    return on_test_links
