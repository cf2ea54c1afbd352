from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy import sparse
from torch.nn import functional

from kgalign import models, ops
from kgalign.config import make_config
from kgalign.features.descriptions import named
from kgalign.graph import SIGNALS, synthetic_pair
from kgalign.models.ibmea.bernoulli import bernoulli_loss
from kgalign.models.ibmea.sparse_matrix import SparseMatrix
from kgalign.models.ibmea.sums import AnchorEncoder

ATTENTION = {
    "graph_encoder": "attention",
    "bag_encoder": "relu",
    "learning_rate": 0.02,
    "momentum": 0.9,
    "dropout": 0.45,
}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"decoder": "bernoulli"},
        {"sampling": "always", "fanout": 6},
        ATTENTION | {"graph_variance": "separate", "residual": 0.0},
        ATTENTION | {"sampling": "always", "fanout": 6},
    ],
    ids=str,
)
def test_aligns_a_generated_pair(accuracy, task, settings):
    assert accuracy("ibmea", task, without=["values"], **settings) > 0.6


@pytest.mark.parametrize("signal", ["names", "values"])
def test_names_or_values_alone_link_the_entities_that_share_one(accuracy, signal):
    task = named(synthetic_pair(500, names=signal == "names", values=signal == "values"))
    left, right = (
        {(row["entity"], row["value"]) for row in graph.literals.to_pylist()}
        for graph in (task.left, task.right)
    )
    partner = dict(task.test_links.tolist())
    alike = {(own, partner[own]) for own, value in left if (partner.get(own), value) in right}
    assert len(alike) > 30
    task, others = replace(task, test_links=np.array(sorted(alike))), set(SIGNALS) - {signal}
    assert accuracy("ibmea", task, without=others, feature_size=128, epochs=8) > 0.9


def test_the_papers_settings_read_no_names_or_values():
    assert not {"names", "values"} & {*make_config("ibmea-paper").section("ibmea").signals}


def test_graphs_that_share_no_token_still_train(train):
    task = synthetic_pair(40, values=False)  # its labels are no values
    names = [pa.array([letter * 3] * 40) for letter in "aя"]
    task = replace(
        task, left=replace(task.left, names=names[0]), right=replace(task.right, names=names[1])
    )
    assert train("ibmea", task, epochs=2).embeddings.left.isfinite().all()


def test_a_link_is_hardly_evidence_for_itself(task):
    """Not even a wrong one, whose anchor comes back to both its entities from their neighbours."""
    torch.manual_seed(0)
    encoder = AnchorEncoder(task, models.IbmeaConfig(), True, torch.device("cpu"))
    wrong = np.column_stack([task.test_links[:5, 0], task.test_links[5:10, 1]])
    shift = torch.tensor([0, task.left.num_entities])

    def cosine(links):
        encoder.place(torch.tensor(links) + shift, torch.ones(len(links)))
        left, right = encoder.all_means()[(torch.tensor(wrong) + shift).T]
        return functional.cosine_similarity(left, right).mean().item()

    assert cosine(np.vstack([task.seed_links, wrong])) < cosine(task.seed_links) + 0.03


def test_without_relations_their_labels_change_nothing(train, task):
    def relabelled(graph):
        triples = graph.triples.copy()
        triples[:, 1] = (triples[:, 1] + triples[:, 0]) % graph.num_relations
        return replace(graph, triples=triples)

    other = replace(task, left=relabelled(task.left), right=relabelled(task.right))
    first, second = (train("ibmea", t, without=["relations"], epochs=3) for t in (task, other))
    assert torch.equal(first.embeddings.left, second.embeddings.left)


@pytest.mark.parametrize("encoders", [{}, ATTENTION], ids=["anchors", "attention"])
def test_the_kernels_and_the_references_train_alike(train, encoders):
    # The two draw different noise, so there must be next to none, and no mean may be zero.
    task = synthetic_pair(200, triples_per_entity=12, names=False, values=False)
    quiet = {"dropout": 0.0, "epochs": 5, "precision": "float32", "initial_noise": 1e-6}
    settings = encoders | quiet
    with ops.use_reference():
        expected = train("ibmea", task, **settings).history[-1]["loss"]
    assert train("ibmea", task, **settings).history[-1]["loss"] == pytest.approx(expected, rel=1e-3)


def test_uses_the_modalities_that_both_graphs_have(train):
    task = synthetic_pair(40, image_dim=4)
    one_sided = replace(task, left=replace(task.left, images=None))
    bare = synthetic_pair(40, values=False, names=False)
    for given, without, signals in [
        (task, (), ("structure", "relations", "attributes", "values", "images")),
        (task, ("structure", "attributes", "values"), ("relations", "images")),
        (one_sided, (), ("structure", "relations", "attributes", "values")),
        (bare, ("relations",), ("structure",)),
    ]:
        trained = train("ibmea", given, without=without, epochs=1)
        assert trained.signals == signals
        encoders = {name.split(".")[1] for name in trained.weights if name.startswith("encoders")}
        assert encoders == set(signals)


def test_informative_images_help_and_noise_does_not_hurt(accuracy):
    def with_images(**images):
        task = synthetic_pair(1000, triples_per_entity=1.5, names=False, values=False, **images)
        return accuracy("ibmea", task, feature_size=48)

    none = with_images()
    assert with_images(image_dim=64, image_noise=0.5) > none + 0.15
    assert with_images(image_dim=64, image_noise=0.5, image_coverage=0.5) > none + 0.02
    assert with_images(image_dim=256, image_noise=1e3) > none - 0.05


def test_each_beta_squeezes_its_own_modality(train, task):
    def noise(**betas):
        weights = train("ibmea", task, epochs=10, **betas).weights
        return [weights[f"encoders.{m}.log_variance"].mean() for m in ("relations", "attributes")]

    relations, attributes = noise(beta_relations=10.0, beta_attributes=0.0)
    assert relations > attributes
    relations, attributes = noise(beta_relations=0.0, beta_attributes=10.0)
    assert relations < attributes


def test_the_bernoulli_decoder_is_binary_cross_entropy():
    torch.manual_seed(0)
    left, right = torch.randn(2, 16, 4)
    logits = (functional.normalize(left) @ functional.normalize(right).T - 0.5) / 0.2
    expected = functional.binary_cross_entropy_with_logits(logits, torch.eye(16), reduction="sum")
    torch.testing.assert_close(bernoulli_loss(left, right, 0.2), expected / 16)


def test_a_sparse_matrix_multiplies_like_a_dense_one():
    rng = np.random.default_rng(0)
    dense = (rng.random((700, 7)) * (rng.random((700, 7)) < 0.3)).astype(np.float32)
    dense[-1] = dense[:, -1] = dense[:, 0] = 0
    weight = torch.from_numpy(rng.random((7, 3), np.float32)).requires_grad_()
    found = SparseMatrix(sparse.csr_array(dense), torch.device("cpu")) @ weight
    expected = torch.from_numpy(dense) @ weight
    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(out.square().sum(), weight) for out in (found, expected)]
    torch.testing.assert_close(*gradients)
