"""What each expert achieves on each target, and what each scorer sees of that."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.selection.features import PoolFeatures
from benchmarks.selection.protocol import SIZES, Protocol, Target
from task2vec.features.labelling import Labelling
from task2vec.features.linear_probe import LinearProbe
from task2vec.features.metrics import Score
from task2vec.features.scorers import judge_held_out, log_evidence
from task2vec.files import written_whole
from task2vec.zoo.race import round_sizes


class Measurements:
    """Computes all that concerns one expert and one data set together, and keeps it on disk."""

    def __init__(self, protocol: Protocol, features: PoolFeatures, folder: Path) -> None:
        self._protocol, self._features, self._folder = protocol, features, folder
        self.of = cache(self._of)
        self.cross_validated = cache(self._cross_validated)
        self.labelling = cache(self._labelling)

    def mistakes(self, expert: str, target: Target, size: int) -> NDArray[np.bool_]:
        """The truth: which test rows a linear probe trained on ``size`` rows gets wrong."""
        return self.of(expert, target.dataset)[f"{target.name} mistakes {size}"]

    def logme(self, expert: str, target: Target, size: int) -> float:
        return float(self.of(expert, target.dataset)[f"{target.name} logme {size}"])

    def _cross_validated(self, expert: str, target: Target, images: int) -> Score:
        """What verification sees on the first training rows."""
        labelling = self.labelling(target).first(images)
        held_out = self.of(expert, target.dataset)[f"{target.name} held out {len(labelling)}"]
        return judge_held_out(held_out, labelling)

    def rounds(self, target: Target, size: int) -> list[int]:
        labelling = self.labelling(target)
        return round_sizes(labelling.groups[:size], labelling.targets.max() + 1)

    def _labels(self, target: Target) -> NDArray[np.intp]:
        """Return each row of the data set's class among the target's."""
        column = self._protocol.column(target.dataset, target.column)
        return np.searchsorted(np.unique(column[target.rows]), column)

    def _labelling(self, target: Target) -> Labelling:
        labels = self._labels(target)[target.rows]
        return Labelling.of(labels, "classification", metric="accuracy")

    def _of(self, expert: str, dataset: str) -> dict[str, NDArray]:
        path = self._folder / expert / f"{dataset}.npz"
        if not path.exists():
            results = {
                f"{target.name} {key}": value
                for target in self._protocol.targets
                if target.dataset == dataset
                for key, value in self._measure(expert, target)
            }
            path.parent.mkdir(parents=True, exist_ok=True)
            with written_whole(path) as scratch, scratch.open("wb") as file:
                np.savez(file, **results)
        return dict(np.load(path))

    def _measure(self, expert: str, target: Target):
        features = self._features(expert, target.dataset, target.rows)
        labelling, labels = self.labelling(target), self._labels(target)
        probes = {
            count: LinearProbe(features[:count], labelling.first(count).matrix)
            for count in {count for size in SIZES for count in self.rounds(target, size)}
        }
        for count, probe in probes.items():
            yield f"held out {count}", probe.held_out.astype(np.float32)
        for size in SIZES:
            train, test = target.split(size)
            guesses = probes[len(train)].predict(self._features(expert, target.dataset, test))
            yield f"mistakes {size}", guesses.argmax(1) != labels[test]
            yield f"logme {size}", log_evidence(features[:size], labelling.first(size)).value
