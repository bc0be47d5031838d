"""All tasks' examples in one pool, and batches of them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from task2vec.mtl.encoding import Encoding
from task2vec.mtl.heads import Head
from task2vec.mtl.pool import PixelPool
from task2vec.mtl.splits import TRAIN, Indices, union


@dataclass(frozen=True)
class Labelled:
    """One head's labels.

    Attributes:
        rows: (n,) ascending places in the pool, or in a batch.
        targets: (n,) class indices; or (n, outputs) zeros and ones, or standardised values.
        groups: (n,) indices into the head's groups; 0 if it has none.
    """

    rows: Indices
    targets: NDArray
    groups: Indices

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, which: NDArray) -> "Labelled":
        return Labelled(self.rows[which], self.targets[which], self.groups[which])

    def among(self, rows: Indices) -> "Labelled":
        """Return the labels of those ``rows`` that have one, with their places in ``rows``."""
        found = self._numbers.take(rows - (self.rows[0] - 1), mode="clip")
        places = np.flatnonzero(found >= 0)
        return Labelled(places, self.targets[found[places]], self.groups[found[places]])

    @cached_property
    def _numbers(self) -> NDArray[np.int32]:
        """Each row's label or -1, from the row before the first to the one after the last."""
        numbers = np.full(self.rows[-1] - self.rows[0] + 3, -1, np.int32)
        numbers[self.rows - (self.rows[0] - 1)] = np.arange(len(self))
        return numbers


@dataclass(frozen=True)
class Batch:
    """One step's rows of the pool, the labels by head, and which Adam state the step uses."""

    rows: Indices
    labels: dict[int, Labelled]
    optimiser: int = 0
    trains_trunk: bool = True


@dataclass(frozen=True)
class Examples:
    """The data of a run.

    Attributes:
        inputs: the pool: images, or (rows, width) vectors.
        labels: for each head, its labels by split (``TRAIN``, ``VALIDATION``, ``TEST``).
        encoding: how tables became vectors; None for images and their features.
        levels: the values that became black and white in images of over 8 bits, if any.
    """

    inputs: PixelPool | NDArray[np.float32]
    heads: list[Head]
    labels: list[dict[int, Labelled]]
    encoding: Encoding | None = None
    levels: tuple[float, ...] | None = None

    def rows(self, split: int) -> Indices:
        """Return the rows of a split that any head has a label for."""
        return union([labels[split].rows for labels in self.labels])

    def batch(self, rows: Indices, heads: Sequence[int] | None = None) -> Batch:
        """Return these training rows, with the labels that ``heads`` (by default all) have."""
        chosen = range(len(self.heads)) if heads is None else heads
        found = {head: self.labels[head][TRAIN].among(rows) for head in chosen}
        return Batch(rows, {head: labels for head, labels in found.items() if len(labels)})

    def streams(self) -> list[Indices]:
        """Return the training rows of each data set. Heads that share most rows make one."""
        streams: list[Indices] = []
        for rows in sorted((labels[TRAIN].rows for labels in self.labels), key=len, reverse=True):
            for number, stream in enumerate(streams):
                if np.isin(rows, stream).mean() > 0.5:
                    streams[number] = union([stream, rows])
                    break
            else:
                streams.append(rows)
        return streams

    def training_rows_by_task(self) -> list[tuple[int, Indices]]:
        """Return the head and the training rows of each task, with a task for each group."""
        tasks = []
        for number, labels in enumerate(splits[TRAIN] for splits in self.labels):
            by_group = labels.rows[np.argsort(labels.groups, kind="stable")]
            ends = np.bincount(labels.groups).cumsum()
            tasks += [(number, rows) for rows in np.split(by_group, ends[:-1])]
        return tasks

    def only(self, head: int) -> "Examples":
        """Return the data of one head on its own, with the same splits."""
        return replace(
            self, heads=[replace(self.heads[head], inputs=[])], labels=[self.labels[head]]
        )

    def fingerprint(self) -> str:
        """Return a hash of the inputs, the labels and the splits."""
        inputs = self.inputs if isinstance(self.inputs, np.ndarray) else self.inputs.keys
        digest = hashlib.sha256(np.ascontiguousarray(inputs).data)
        for labels in (part for splits in self.labels for part in splits.values()):
            digest.update(
                labels.rows.tobytes() + labels.targets.tobytes() + labels.groups.tobytes()
            )
        return digest.hexdigest()
