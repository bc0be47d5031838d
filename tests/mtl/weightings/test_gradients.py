import sys

import pytest
import torch

from task2vec import Task2VecError
from task2vec.mtl.splits import TRAIN
from task2vec.mtl.trainer import seeded
from tests.mtl.makers import table, tasks, trainer_of


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


@pytest.mark.parametrize(
    ("name", "options"), [("PCGrad", {}), ("CAGrad", {"c": 0.5}), ("UPGrad", {}), ("MGDA", {})]
)
def test_the_trunk_gets_torchjds_aggregate_and_each_head_its_own_gradient(name, options):
    aggregation = pytest.importorskip("torchjd.aggregation")
    trainer = trainer_of(tasks(table()), weighting=name.lower())
    shared, head = [*trainer.network.trunk.parameters()], trainer.network.heads[1].last.weight
    losses, _ = trainer.losses(trainer.examples.batch(trainer.examples.rows(TRAIN)))
    jacobian = torch.stack(
        [flat(torch.autograd.grad(x, shared, retain_graph=True)) for x in losses]
    )
    (own,) = torch.autograd.grad(losses[1], head, retain_graph=True)
    with seeded(0):
        expected = getattr(aggregation, name)(**options)(jacobian)
    with seeded(0):
        trainer.weighting.backward(losses, torch.arange(3), shared)
    torch.testing.assert_close(flat(p.grad for p in shared), expected, atol=2e-4, rtol=1e-2)
    torch.testing.assert_close(head.grad, own)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchjd.aggregation", None)
    with pytest.raises(Task2VecError, match=r"torchjd extra.*pip install.*torchjd"):
        trainer_of(tasks(table()), weighting="pcgrad")
