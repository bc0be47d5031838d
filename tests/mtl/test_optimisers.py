import copy

import torch

from tests.mtl.makers import table, tasks, trainer_of


def test_steps_are_those_of_torchs_adamw():
    ours = trainer_of(tasks(table()), weighting="uncertainty", weight_decay=0.3).optimisers
    twins = copy.deepcopy(ours.groups)
    oracle = torch.optim.AdamW(
        {"params": group, "lr": rate / 2, "weight_decay": decay, "betas": betas}
        for (rate, decay, betas), group in twins.items()
    )
    pairs = list(zip(ours.parameters, (p for own in twins.values() for p in own), strict=True))
    random = torch.Generator().manual_seed(0)
    for step in range(4):
        for own, twin in pairs[step % 2 :: 2] if step else pairs:
            own.grad = torch.randn(own.shape, generator=random)
            twin.grad = own.grad.clone()
        ours.step(0, 0.5)
        oracle.step()
        oracle.zero_grad()
    for own, twin in pairs:
        torch.testing.assert_close(own, twin)
