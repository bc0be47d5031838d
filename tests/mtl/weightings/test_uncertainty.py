import pytest
import torch

from task2vec.mtl.weightings.uncertainty import Uncertainty
from tests.mtl.makers import table, tasks, trainer_of


def test_the_loss_is_the_negative_log_likelihood_of_each_type():
    weighting = Uncertainty(["regression", "classification", "regression"], [1, 1, 1])
    weighting.log_variances.data = torch.tensor([0.5, -1.0, 9.0])
    sigma, residual, entropy = (weighting.log_variances.data / 2).exp(), torch.tensor(2.0), 0.7
    normal = torch.distributions.Normal
    gaussian = normal(0, 1).log_prob(0 * residual) - normal(0, sigma[0]).log_prob(residual)
    expected = gaussian + entropy / sigma[1] ** 2 + sigma[1].log()
    found = weighting(torch.tensor([4.0, entropy]), torch.tensor([0, 1]))
    assert found.item() == pytest.approx(expected.item(), abs=1e-3)


def test_log_variances_have_no_weight_decay():
    trainer = trainer_of(tasks(table()), weighting="uncertainty", weight_decay=0.5)
    variances, groups = trainer.weighting.log_variances, trainer.optimisers.groups.items()
    assert [decay for (_, decay, _), own in groups if any(p is variances for p in own)] == [0]


def test_a_badly_scaled_loss_ends_with_the_weight_that_it_would_have_had():
    weights = []
    for scale in (1, 1000):
        entries = tasks(table(), weight=scale)
        trainer = trainer_of(
            entries,
            weighting="uncertainty",
            epochs=100,
            learning_rate=1e-9,
            head_learning_rate=1e-9,
            decay="none",
        )
        for epoch in range(1, 61):
            trainer.train_epoch(epoch, lambda _: None)
        weights.append(trainer.weighting.weights().tolist())
    assert weights[1] == pytest.approx(weights[0], rel=0.2)
