import pytest
import torch
from torch.nn.functional import normalize

from kgalign.models.otea.trainer import Trainer


def test_each_direction_aligns_through_its_own_mapping(train, hits, task):
    trained = train("otea", task, epochs=40)
    forward, reverse = trained.embeddings, trained.embeddings.reverse
    assert hits(forward.left, forward.right, task.test_links) > 0.4
    assert hits(reverse.right, reverse.left, task.test_links[:, ::-1]) > 0.4

    left, right = normalize(trained.weights["entities"]).chunk(2)
    to_right, to_left = trained.weights["mappings"]
    torch.testing.assert_close([forward.left, forward.right], [left @ to_right.T, right])
    torch.testing.assert_close([reverse.left, reverse.right], [left, right @ to_left.T])
    for side, mapping in (("left", to_right), ("right", to_left)):
        gap = (mapping @ mapping.T - torch.eye(len(mapping))).norm().item()
        assert trained.history[-1][f"{side}_orthogonality_gap"] == pytest.approx(gap, rel=1e-4)


def test_without_duality_there_is_one_mapping_and_one_critic(train, task):
    trained = train("otea", task, dual=False, epochs=2)
    assert trained.embeddings.reverse is None
    assert len(trained.weights["mappings"]) == len(trained.weights["critics.hidden"]) == 1
    assert "right_orthogonality_gap" not in trained.history[-1]


def test_the_regulariser_shortens_the_mappings_rows(train, task):
    free, held = (
        train("otea", task, regulariser=weight, epochs=5).weights["mappings"].norm(dim=2).sum()
        for weight in (0.0, 100.0)
    )
    assert held < 0.95 * free


def test_the_group_level_loss_can_be_left_out(train, task):
    assert "group_loss" in train("otea", task, epochs=1).history[0]
    assert "group_loss" not in train("otea", task, epochs=1, group_batches=0).history[0]


def test_critics_stay_clipped_and_the_group_level_loss_draws_the_graphs_together(
    small_config, task
):
    torch.manual_seed(0)
    config = small_config("otea", group_rate=1e-3)
    trainer = Trainer(task, config, ("structure",), torch.device("cpu"))
    model = trainer.model
    model.entities[:200] += model.entities.std()  # the left graph's vectors now lean one way

    def distances():
        with torch.no_grad():
            mapped, targets = model.translate(model.entities.unflatten(0, (2, 200)))
        return (mapped.mean(1) - targets.mean(1)).norm(dim=1)

    before = distances()
    for _ in range(100):
        trainer._match_groups(*trainer._groups())
    assert (distances() < before / 2).all()
    largest = max(weight.abs().max().item() for weight in model.critics.parameters())
    assert largest == pytest.approx(config.critic_clip)
