"""Which rows train, validate and test.

Rows that show the same example have the same identity, in whichever data set they lie. An identity
is on one side only, so that no task is scored on what any task has trained on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]

NOT_GIVEN, TRAIN, VALIDATION, TEST, LEFT_OUT = -1, 0, 1, 2, 3
SPLITS = {"train": TRAIN, "validation": VALIDATION, "test": TEST}


@dataclass(frozen=True)
class Rows:
    """One task's labelled rows: (n,) identities, given splits, and strata such as classes."""

    identities: Indices
    given: Indices
    strata: Indices


def union(parts: Sequence[Indices]) -> Indices:
    """Return the rows that any part has, ascending. ``np.unique`` is 50 times slower at this."""
    return np.flatnonzero(np.bincount(np.concatenate(parts)))


def assign_splits(tasks: Sequence[Rows], *, validation: float, seed: int) -> list[Indices]:
    """Return the split of each task's rows.

    A row with no given split follows its copies. A held-out row whose copy was given to an earlier
    split is ``LEFT_OUT``. A task with no validation rows gets a share of each stratum of its
    training rows, and always keeps one of them for training.
    """
    sides = np.full(max(int(task.identities.max(initial=0)) for task in tasks) + 1, NOT_GIVEN)
    for split in (TEST, VALIDATION, TRAIN):
        for task in tasks:
            sides[task.identities[task.given == split]] = split
    sides[sides == NOT_GIVEN] = TRAIN
    before = sides.copy()

    free = sides == TRAIN
    random = np.random.default_rng(seed)
    for task in sorted(tasks, key=lambda task: (len(task.given), -len(np.unique(task.strata)))):
        has_own = np.any((task.given == VALIDATION) & (before[task.identities] == VALIDATION))
        if validation and not has_own:
            _draw_validation(task, sides, free, validation, random)
        free[task.identities] = False
    return [
        np.where(task.given > before[task.identities], LEFT_OUT, sides[task.identities])
        for task in tasks
    ]


def _draw_validation(
    task: Rows, sides: Indices, free: NDArray[np.bool_], share: float, random: np.random.Generator
) -> None:
    usable = sides[task.identities] != TEST
    identities, first = np.unique(task.identities[usable], return_index=True)
    strata = task.strata[usable][first]
    # Strata go in order of appearance, so that renaming classes changes nothing.
    order = np.argsort(strata, kind="stable")
    parts = np.split(identities[order], np.flatnonzero(np.diff(strata[order])) + 1)
    owed = 0.5
    for members in sorted((part for part in parts if len(part)), key=lambda part: part[0]):
        held = int(np.sum(sides[members] == VALIDATION))
        owed += share * len(members) - held
        candidates = random.permutation(members[free[members]])
        count = max(0, min(int(owed), len(candidates), len(members) - held - 1))
        sides[candidates[:count]] = VALIDATION
        owed -= count
