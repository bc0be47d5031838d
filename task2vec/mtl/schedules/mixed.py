"""Mixed training (Guo, Guo and Zhang), for yes/no tasks on separate rows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from task2vec.errors import Task2VecError
from task2vec.mtl.config import TrainOptions
from task2vec.mtl.examples import Batch, Examples, Labelled
from task2vec.mtl.heads import Head
from task2vec.mtl.history import Epoch
from task2vec.mtl.schedules.schedule import Schedule, draw
from task2vec.mtl.splits import TRAIN, union

_YES = {"1", "1.0", "yes", "y", "true", "t", "positive"}


class Mixed(Schedule):
    """Pool all rows. For each head its task's positive rows are positive, and all others negative.

    Stage n trains the trunk and head n, with a new Adam state, until the loss has changed by less
    than ``beta`` over a tenth of ``epochs``, or for ``epochs``. The trunk moves on under the
    earlier heads, so with ``refit`` a last stage trains those again and leaves the trunk alone.
    """

    def __init__(self, examples: Examples, batch_size: int, options: TrainOptions) -> None:
        super().__init__(examples, batch_size, options)
        self._rows = examples.rows(TRAIN)
        self.steps = math.ceil(len(self._rows) / batch_size)
        self._labels = [self._pooled(number) for number in range(len(examples.heads))]
        self._followed = 0
        # Batch norm's statistics would drift from the last head while the others are refitted.
        self.mixes_data = False
        self.stages = len(examples.heads) + (options.refit and len(examples.heads) > 1)

    def follow(self, history: Sequence[Epoch], epochs: int) -> None:
        window = max(1, epochs // 10) + 1
        for done in range(self._followed + 1, len(history) + 1):
            recent = history[max(self.began, done - window) : done]
            losses = [sum(epoch.losses.values()) for epoch in recent]
            settled = len(losses) == window and max(losses) - min(losses) < self.options.beta
            if settled or done - self.began >= epochs:
                self.stage, self.began = self.stage + 1, done
        self._followed = len(history)

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        if self.stage == len(self._labels):
            yield from self._refitting(random)
            return
        for rows in np.array_split(random.permutation(self._rows), self.steps):
            yield Batch(rows, {self.stage: self._labels[self.stage].among(rows)}, self.stage)

    def _refitting(self, random: np.random.Generator) -> Iterator[Batch]:
        """Train the earlier heads on their own rows.

        The trunk no longer tells their rows from the others', so among pooled labels the noes
        would drown the yeses.
        """
        earlier = range(len(self._labels) - 1)
        own = union([self.examples.labels[i][TRAIN].rows for i in earlier])
        for rows in np.array_split(draw(own, len(self._rows), random), self.steps):
            labels = self.examples.batch(rows, earlier).labels
            yield Batch(rows, labels, self.stage, trains_trunk=False)

    def _pooled(self, number: int) -> Labelled:
        yes, own = positive_class(self.examples.heads[number]), self.examples.labels[number][TRAIN]
        targets = np.where(np.isin(self._rows, own.rows[own.targets == yes]), yes, 1 - yes)
        return Labelled(self._rows, targets, np.zeros(len(self._rows), np.int64))


def positive_class(head: Head) -> int:
    """Return which of a task's two classes is the yes."""
    if head.type != "classification" or len(head.outputs) != 2:
        raise Task2VecError(
            f"Mixed training is for yes/no tasks, and {head.name!r} does not have two classes. "
            'Use schedule = "joint".'
        )
    if head.positive is not None:
        return head.outputs.index(head.positive)
    found = [number for number, name in enumerate(head.outputs) if name.casefold() in _YES]
    if len(found) != 1:
        raise Task2VecError(
            f"Task {head.name!r} has the classes {head.outputs[0]!r} and {head.outputs[1]!r}, and "
            "mixed training must know which is the yes. Name it in the task's `positive`."
        )
    return found[0]
