import numpy as np
import pytest

from tests.mtl.makers import changed, table, tasks, trainer_of, weights_of


def test_a_step_changes_the_trunk_and_one_head_with_that_tasks_own_adam_state():
    trainer = trainer_of(tasks(table(), inputs=["mass"]), schedule="alternating", weight_decay=0.1)
    for step, batch in enumerate(trainer.schedule.batches(np.random.default_rng(0))):
        before = weights_of(trainer.network)
        trainer.step(batch)
        parts = {".".join(name.split(".")[:2]) for name in changed(trainer.network, before)}
        assert parts == {"trunk.columns", f"heads.{step % 3}"}
    shared = next(trainer.network.trunk.parameters())
    states = [trainer.optimisers.states[task][shared] for task in range(3)]
    assert [int(state["step"]) for state in states] == [4, 4, 4]
    assert not states[0]["exp_avg"].equal(states[1]["exp_avg"])


def test_a_groups_step_leaves_the_other_groups_offsets():
    data = table() | {"site": ["a", "b", "c"] * 40}
    trainer = trainer_of(tasks(data, one_task_per="site")[:1], schedule="alternating")
    offsets = trainer.network.heads[0].offsets
    for step, batch in enumerate(trainer.schedule.batches(np.random.default_rng(0))):
        before = offsets.detach().clone()
        trainer.step(batch)
        assert (offsets != before).flatten(1).any(1).nonzero().flatten().tolist() == [step % 3]


@pytest.mark.parametrize("schedule", ["joint", "alternating"])
@pytest.mark.parametrize(
    ("sampling", "share"), [("turn", 1 / 2), ("size", 1 / 10), ("temperature", 1 / 4)]
)
def test_sampling_sets_the_small_data_sets_share(schedule, sampling, share):
    entries = [tasks(table(100))[0], tasks(table(900, seed=1))[1]]
    trainer = trainer_of(entries, schedule=schedule, sampling=sampling, validation=0, batch_size=10)
    random = np.random.default_rng(0)
    rows = np.concatenate([b.rows for _ in range(10) for b in trainer.schedule.batches(random)])
    assert np.mean(rows < 100) == pytest.approx(share, abs=0.03)
