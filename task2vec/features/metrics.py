"""Scores of predictions, with their uncertainty. Higher is better."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_Z = 1.96  # Intervals are 95%.


@dataclass(frozen=True, eq=False)
class Score:
    """A metric's value, and each independent unit's part in its error.

    Attributes:
        influence: (units,) what each example, or group of them, adds to the value's deviation.
            Its norm is the standard error. Two scores on the same units compare in pairs.
            A score that is not a mean over examples has none.
        proportion: whether the value lies between 0 and 1.
        loss: a less noisy sign of the same quality, if there is one. It is not negative.
        leeway: how much the value may understate, beyond chance.
    """

    value: float
    influence: Floats | None = None
    proportion: bool = True
    loss: float | None = None
    leeway: float = 0.0

    @property
    def merit(self) -> float:
        """What scores of one scorer on the same examples are best ordered by."""
        return self.value if self.loss is None else -self.loss

    def doubted(self, doubt: float) -> "Score":
        """Return the score with its loss, if it has one, multiplied by ``exp(doubt)``."""
        return self if self.loss is None else replace(self, loss=self.loss * float(np.exp(doubt)))

    def grouped(self, groups: NDArray[np.intp]) -> "Score":
        """Count examples of one group as one unit, since they are not independent."""
        return replace(self, influence=np.bincount(groups, self.influence).astype(np.float64))

    @property
    def interval(self) -> tuple[float, float] | None:
        """Where the score on as many new examples should lie, 95 times in 100.

        Both samples are noisy, hence twice the variance. For a proportion it is Wilson's interval,
        which stays wide at a perfect score.
        """
        if self.influence is None:
            return None
        variance = 2 * float(np.square(self.influence).sum())
        if not self.proportion:
            return self.value - _Z * variance**0.5, min(1.0, self.value + _Z * variance**0.5)
        spread = self.value * (1 - self.value)
        count = spread / variance if min(spread, variance) > 1e-12 else len(self.influence) / 2
        centre = self.value + _Z**2 / (2 * count)
        reach = _Z * (spread / count + _Z**2 / (4 * count**2)) ** 0.5
        scale = 1 + _Z**2 / count
        return max(0.0, (centre - reach) / scale), min(1.0, (centre + reach) / scale + self.leeway)

    def beats(self, other: "Score") -> bool:
        """Whether this is higher by more than chance would make it, on the same examples."""
        if self.influence is None or other.influence is None:
            return self.value > other.value
        error = float(np.linalg.norm(self.influence - other.influence))
        return self.value - other.value > _Z * error


def class_shares(labels: NDArray) -> Floats:
    """Return (examples,) weights that sum to 1 and make the classes count equally."""
    _, inverse, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return 1 / (len(sizes) * sizes[inverse])


def accuracy(predictions: NDArray, labels: NDArray) -> Score:
    """Score (examples, classes) predictions against (examples,) class indices."""
    return _mean(predictions.argmax(1) == labels, np.full(len(labels), 1 / len(labels)))


def balanced_accuracy(predictions: NDArray, labels: NDArray) -> Score:
    """Return the mean over classes of the share of each that is recognised."""
    return _mean(predictions.argmax(1) == labels, class_shares(labels))


def mean_auc(predictions: NDArray, labels: NDArray) -> Score:
    """Return the area under the ROC curve, averaged over the labels that are both 0 and 1."""
    areas, influences = [], []
    for scores, positive in zip(predictions.T, labels.T > 0.5, strict=True):
        if positive.any() and not positive.all():
            # DeLong's placements: the share of the other class that each example is right about.
            placements = np.empty(len(scores))
            placements[positive] = _share_below(scores[~positive], scores[positive])
            placements[~positive] = 1 - _share_below(scores[positive], scores[~positive])
            areas.append(placements[positive].mean())
            influences.append(2 * class_shares(positive) * (placements - areas[-1]))
    if not areas:
        return Score(0.5, np.zeros(len(labels)))
    return Score(float(np.mean(areas)), np.mean(influences, axis=0))


def r_squared(predictions: NDArray, values: NDArray) -> Score:
    """Return the share of the variance explained, averaged over the targets that vary."""
    varies = np.ptp(values, axis=0) > 0
    if not varies.any():
        return Score(0.0, np.zeros(len(values)), proportion=False)
    values = values[:, varies].astype(np.float64)
    errors, deviations = (predictions[:, varies] - values) ** 2, (values - values.mean(0)) ** 2
    unexplained = errors.sum(0) / deviations.sum(0)
    influence = ((unexplained * deviations - errors) / deviations.sum(0)).mean(1)
    return Score(float(1 - unexplained.mean()), influence, proportion=False)


def _mean(credits: NDArray, weights: Floats) -> Score:
    value = min(1.0, float(weights @ credits))
    return Score(value, weights * (credits - value))


def _share_below(population: NDArray, scores: NDArray) -> Floats:
    """Return the share of ``population`` below each score, with ties counted half."""
    ordered = np.sort(population)
    below = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return below / (2 * len(ordered))


Metric = Callable[[NDArray, NDArray], Score]

# For each type of task, its metrics by name.
METRICS: dict[str, dict[str, Metric]] = {
    "classification": {"accuracy": accuracy, "balanced-accuracy": balanced_accuracy},
    "multi-label": {"auc": mean_auc},
    "regression": {"r2": r_squared},
}
