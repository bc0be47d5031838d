"""What happened in each epoch, as records, a CSV file and a picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from task2vec.files import written_whole
from task2vec.mtl.csv_output import write_csv
from task2vec.mtl.heads import MAIN_METRICS, Head, Scores
from task2vec.text import figure_style

_METRICS = ("loss", "error", "accuracy", "balanced_accuracy", "f1", "rmse")
_MOST_IN_LEGEND = 12


@dataclass(frozen=True)
class Epoch:
    """One epoch.

    Attributes:
        losses: each head's mean training loss, if it had a step.
        weights: each task's weight at the end.
        validation: the scores of each head that has validation rows.
    """

    number: int
    losses: dict[str, float]
    weights: list[float]
    validation: dict[str, Scores]

    @property
    def error(self) -> float | None:
        """The mean validation error, by which epochs are compared."""
        errors = [scores["error"] for scores in self.validation.values()]
        return fmean(errors) if errors else None


def write_metrics(path: Path, history: Sequence[Epoch], heads: Sequence[Head]) -> None:
    """Write a row for each epoch and head."""
    used = [name for name in _METRICS if any(name in s for s in history[-1].validation.values())]
    header = ["epoch", "task", "train_loss", *(f"validation_{name}" for name in used)]
    rows = (
        [epoch.number, name, epoch.losses.get(name), *map(epoch.validation.get(name, {}).get, used)]
        for epoch in history
        for name in (head.name for head in heads)
    )
    write_csv(path, header, rows)


def write_weights(path: Path, weights: Sequence[Sequence[float]], names: Sequence[str]) -> None:
    """Write each task's weight by round, from (rounds, tasks). A network's rounds are epochs."""
    rows = (
        [number, name, weight]
        for number, row in enumerate(weights, 1)
        for name, weight in zip(names, row, strict=True)
    )
    write_csv(path, ["round", "task", "weight"], rows)


@figure_style()
def draw_curves(path: Path, history: Sequence[Epoch], heads: Sequence[Head], best: int) -> None:
    """Draw each head's losses and validation score, with the kept epoch marked."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    def series(name: str, metric: str) -> list[float]:
        return [epoch.validation.get(name, {}).get(metric, math.nan) for epoch in history]

    figure = Figure(figsize=(12, 3.8), layout="constrained")
    panels = figure.subplots(1, 3)
    numbers = [epoch.number for epoch in history]
    metrics = ["error" if head.type == "regression" else MAIN_METRICS[head.type] for head in heads]
    for head, metric in zip(heads, metrics, strict=True):
        training = [epoch.losses.get(head.name, math.nan) for epoch in history]
        curves = (training, series(head.name, "loss"), series(head.name, metric))
        for panel, values in zip(panels, curves, strict=True):
            panel.plot(numbers, values, marker="." if len(history) < 40 else "")
    titles = ("training loss", "validation loss", "validation " + ", ".join(dict.fromkeys(metrics)))
    for panel, title in zip(panels, titles, strict=True):
        panel.set(title=title, xlabel="epoch")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panel.axvline(best, color="grey", linestyle=":")
    names = [head.name for head in heads[:_MOST_IN_LEGEND]]
    figure.legend(panels[0].lines[: len(names)], names, loc="outside right upper")
    with written_whole(path) as scratch:
        figure.savefig(scratch, format="png", dpi=100)
