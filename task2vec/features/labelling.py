"""A task's labels, as scorers need them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from task2vec.errors import unknown_choice
from task2vec.features.metrics import METRICS, Score, class_shares

# From this ratio of the largest class to the smallest, plain accuracy flatters.
_IMBALANCE = 3


@dataclass(frozen=True, eq=False)
class Labelling:
    """Labels, the metric that judges predictions of them, and which examples belong together.

    Attributes:
        targets: (examples,) class indices, or (examples, outputs) numbers.
        groups: (examples,) numbered from 0; a group is never split between folds.
    """

    targets: NDArray
    metric: str
    groups: NDArray[np.intp]

    @classmethod
    def of(
        cls,
        targets: NDArray,
        type: str,
        *,
        metric: str | None = None,
        groups: NDArray | None = None,
    ) -> "Labelling":
        """Return the labelling of a task of this type, by default with the metric that fits."""
        chosen = choose_metric(targets, type, metric)
        units = np.arange(len(targets)) if groups is None else groups
        return cls(targets, chosen, units).first(len(targets))

    def __len__(self) -> int:
        return len(self.targets)

    def first(self, count: int) -> "Labelling":
        """Return the first examples."""
        groups = np.unique(self.groups[:count], return_inverse=True)[1]
        return replace(self, targets=self.targets[:count], groups=groups)

    @property
    def matrix(self) -> NDArray[np.float64]:
        """(examples, outputs), one-hot for classes."""
        if self.targets.ndim == 1:
            return (self.targets[:, None] == np.arange(self.targets.max() + 1)).astype(np.float64)
        return self.targets.astype(np.float64)

    @property
    def weights(self) -> NDArray[np.float64]:
        """(examples,) how much each counts in the metric; they sum to 1."""
        if self.metric == "balanced-accuracy":
            return class_shares(self.targets)
        return np.full(len(self), 1 / len(self))

    @property
    def groups_by_class(self) -> NDArray[np.intp]:
        """(classes,) how many groups hold each."""
        classes, _ = np.unique([self.targets, self.groups], axis=1)
        return np.bincount(classes)

    def judge(self, predictions: NDArray) -> Score:
        """Score (examples, outputs) predictions."""
        measure = next(named[self.metric] for named in METRICS.values() if self.metric in named)
        return measure(predictions, self.targets).grouped(self.groups)


def choose_metric(targets: NDArray, type: str, metric: str | None) -> str:
    """Check ``metric`` against the type of task, or pick one."""
    if metric in METRICS[type]:
        return str(metric)
    if metric not in (None, "auto"):
        raise unknown_choice(f"{type} metric", str(metric), ["auto", *METRICS[type]])
    if type == "classification":
        sizes = np.unique(targets, return_counts=True)[1]
        # A class of one image can never be recognised, and must not weigh as a whole class.
        if sizes.max() >= _IMBALANCE * sizes[sizes > 1].min(initial=sizes.max()):
            return "balanced-accuracy"
    return next(iter(METRICS[type]))
