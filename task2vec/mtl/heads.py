"""What each ``[[tasks]]`` entry predicts: its answers and its scores."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

UNSEEN = -1
"""The index of a class or a group that no training row has."""

Scores = dict[str, float]

MAIN_METRICS = {"classification": "accuracy", "multi-label": "f1", "regression": "rmse"}

_NUMBERS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Head:
    """One entry of a run. Everything in it comes from the config and the training rows.

    Attributes:
        outputs: class names, label names or regression columns.
        mean, scale: (outputs,) regression targets are learned as ``(value - mean) / scale``.
        features: the table columns that it reads; empty for images.
        groups: the values of the column ``one_task_per``, each of which is a task.
        hidden: widths of its own hidden layers.
        inputs: names of the heads whose estimates it also reads.
        positive: which of two classes is the yes, if the config names one.
    """

    name: str
    type: str
    outputs: list[str]
    mean: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    one_task_per: str | None = None
    groups: list[str] = field(default_factory=list)
    hidden: list[int] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    positive: str | None = None

    @property
    def task_names(self) -> list[str]:
        """A name for each task that it stands for."""
        return [f"{self.name}:{group}" for group in self.groups] or [self.name]

    @property
    def columns(self) -> list[str]:
        """What a table must have for it to be answered."""
        return [*self.features, self.one_task_per] if self.one_task_per else self.features

    def answers(self, raw: NDArray) -> NDArray[np.float64]:
        """Turn a model's (n, outputs) into probabilities, or values in their own units."""
        if self.type == "regression":
            return raw * np.array(self.scale) + np.array(self.mean)
        logs = self._log_chances(raw)
        return np.exp(logs, out=logs)

    def scores(self, raw: NDArray, targets: NDArray) -> Scores:
        """Return the metrics of held-out rows.

        ``error`` is the mean squared error of the estimates: the Brier score, or the error in
        units of the training variance. It is smoother than accuracy and, unlike cross-entropy, not
        ruled by a few confident mistakes, so it picks the best epoch.
        """
        with np.errstate(all="ignore"):  # A diverged network's NaN is reported elsewhere.
            if self.type == "classification":
                scores = self._class_scores(raw, targets)
            elif self.type == "multi-label":
                scores = self._label_scores(raw, targets)
            else:
                squares = np.square(raw - targets, dtype=np.float64)
                rmse = np.sqrt(np.mean(squares * np.square(self.scale)))
                scores = {"rmse": rmse, "error": squares.mean(), "loss": squares.mean()}
        return {name: float(value) for name, value in scores.items()} | {"rows": len(raw)}

    def _log_chances(self, raw: NDArray) -> NDArray[np.float64]:
        logits = raw.astype(np.float64)
        if self.type == "multi-label":
            return -np.logaddexp(0, -logits)
        logits -= logits.max(1, keepdims=True)
        for part in np.array_split(logits, 1 + logits.size // _NUMBERS_AT_ONCE):
            part -= np.log(np.exp(part).sum(1, keepdims=True))
        return logits

    def _class_scores(self, raw: NDArray, targets: NDArray) -> Scores:
        logs, right = self._log_chances(raw), raw.argmax(1) == targets
        seen = np.flatnonzero(targets != UNSEEN)
        loss = -logs[seen, targets[seen]].sum() / max(len(seen), 1)
        # In place, since with 1,000 classes each copy is 8 kB a row.
        misses = np.exp(logs, out=logs)
        misses[seen, targets[seen]] -= 1
        classes = np.unique(targets, return_inverse=True)[1]
        return {
            "accuracy": right.mean(),
            "balanced_accuracy": np.mean(np.bincount(classes, right) / np.bincount(classes)),
            "error": np.square(misses, out=misses).sum(1).mean(),
            "loss": loss,
        }

    def _label_scores(self, raw: NDArray, targets: NDArray) -> Scores:
        said, truth = raw > 0, targets > 0.5
        return {
            "f1": 2 * np.sum(said & truth) / max(said.sum() + truth.sum(), 1),
            "accuracy": np.mean(said == truth),
            "error": 2 * np.square(self.answers(raw) - targets).mean(),
            "loss": -self._log_chances(np.where(truth, raw, -raw)).mean(),
        }
