"""Alternating training."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from task2vec.mtl.config import TrainOptions
from task2vec.mtl.examples import Batch, Examples
from task2vec.mtl.schedules.schedule import Schedule, draw, shares


class Alternating(Schedule):
    """Each step trains the trunk and one task's head, with that task's own Adam state.

    An epoch has as many steps as one pass over each task's rows would take.
    """

    def __init__(self, examples: Examples, batch_size: int, options: TrainOptions) -> None:
        super().__init__(examples, batch_size, options)
        self._tasks = examples.training_rows_by_task()
        self.steps = sum(math.ceil(len(rows) / batch_size) for _, rows in self._tasks)
        self.mixes_data = len(examples.streams()) == 1

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        order = self._order(random)
        queues = []
        counts = np.bincount(order, minlength=len(self._tasks)).tolist()
        for (_, rows), turns in zip(self._tasks, counts, strict=True):
            size = min(self.batch_size, len(rows))
            queues.append(iter(draw(rows, size * turns, random).reshape(turns, size)))
        for task in order.tolist():
            head = self._tasks[task][0]
            yield replace(self.examples.batch(next(queues[task]), [head]), optimiser=task)

    def _order(self, random: np.random.Generator) -> np.ndarray:
        sampling = self.options.sampling or "turn"
        if sampling == "turn":
            return np.arange(self.steps) % len(self._tasks)
        sizes = [len(rows) for _, rows in self._tasks]
        chances = shares(sizes, sampling, self.options.temperature)
        return random.choice(len(sizes), self.steps, p=chances)
