"""A zoo's measured errors, and the picture of how well its choice does among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from task2vec.distances import distances_to
from task2vec.zoo.expert import Expert
from task2vec.zoo.placing import positions
from task2vec.zoo.reports.chart import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    NothingToDraw,
    Spot,
    add_legend,
    label,
    new_axes,
)
from task2vec.zoo.zoo import Zoo

_MOST_NAMED_ROWS = 70
_MOST_VECTOR_DOTS = 2000
_LOOKS: dict[str, dict[str, Any]] = {
    "generalist": {"marker": "s", "color": BLUE, "markerfacecolor": "none"},
    "chosen": {"marker": "x", "color": ORANGE},
}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The tasks that have outcomes, easiest first.

    Attributes:
        errors: (tasks, experts) one minus the score; NaN if unmeasured or on its own task.
        distances: (tasks, experts) infinite where an expert has no position or no error.
    """

    tasks: Sequence[str]
    experts: Sequence[Expert]
    errors: NDArray[np.float64]
    distances: NDArray[np.float64]

    @classmethod
    def of(cls, zoo: Zoo) -> "Outcomes":
        """Read them from a zoo."""
        with zoo.store.reading() as records:
            experts, measured, keys = records.experts(), records.errors(), records.task_keys()
            tasks = sorted(measured, key=lambda task: min(measured[task].values()))
            errors = np.array([[measured[t].get(e.name, np.nan) for e in experts] for t in tasks])
            errors = errors.reshape(len(tasks), len(experts))
            distances = np.full(errors.shape, np.inf)
            if tasks:
                vectors = records.fishers(keys[task] for task in tasks)
                columns = {expert.name: column for column, expert in enumerate(experts)}
                tried = compress(experts, np.isfinite(errors).any(0))
                for name, vector, offset in positions(records, tried):
                    distances[:, columns[name]] = distances_to(vector, vectors) + offset
        distances[np.isnan(errors)] = np.inf
        return cls(tasks, experts, errors, distances)

    @cached_property
    def regrets(self) -> np.ma.MaskedArray:
        """(experts,) the mean error above each task's best; masked where there is none."""
        errors = np.ma.masked_invalid(self.errors)
        if not self.tasks:
            return np.ma.masked_all(len(self.experts))
        return (errors - errors.min(1, keepdims=True)).mean(0)

    @property
    def generalist(self) -> int | None:
        """The column of the generalist with the least regret."""
        regrets = np.ma.masked_where([not e.generalist for e in self.experts], self.regrets)
        return int(regrets.argmin()) if regrets.count() else None


def error_spread(outcomes: Outcomes) -> Chart:
    """Draw each task's errors, with those of the nearest expert and of the best generalist."""
    if not outcomes.tasks:
        raise NothingToDraw(
            "No expert has been measured on a task. Do that with `task2vec zoo evaluate`."
        )
    errors, count = outcomes.errors, len(outcomes.tasks)
    named, rows = count <= _MOST_NAMED_ROWS, np.arange(count)
    axes, size = new_axes(1.3 + 0.125 * count if named else 6), 4.5 if named else 1.5
    dots = partial(axes.plot, ls="", markersize=size, rasterized=errors.size > _MOST_VECTOR_DOTS)
    heights = rows.repeat(errors.shape[1])
    marks = [(dots(errors.ravel(), heights, marker=".", c=GREY, alpha=0.6)[0], "each expert")]
    chosen = np.where(np.isfinite(outcomes.distances).any(1), outcomes.distances.argmin(1), -1)
    generalist = np.full(count, -1 if outcomes.generalist is None else outcomes.generalist)
    lines = [[task] for task in outcomes.tasks]
    for role, columns in (
        ("best", np.nanargmin(errors, 1)),
        ("generalist", generalist),
        ("chosen", chosen),
    ):
        own = np.where(columns >= 0, errors[rows, columns], np.nan)
        for row in np.flatnonzero(np.isfinite(own)):
            lines[row].append(f"{role}: {outcomes.experts[columns[row]].name}, {own[row]:.1%}")
        if (look := _LOOKS.get(role)) and np.isfinite(own).any():
            marks.append((dots(own, rows, **look)[0], role))
    axes.set_yticks(rows[: count * named], [*map(label, outcomes.tasks)][: count * named], size=7)
    axes.set(ylim=(count, -1), xlabel="error", ylabel="" if named else f"{count:,} tasks")
    axes.xaxis.set_major_formatter(lambda error, _: f"{100 * round(error, 9):g}%")
    axes.grid(axis="x")
    add_legend(axes, marks)
    middles = np.nanmedian(errors, 1)
    spots = [Spot(middles[row], row, lines[row], outcomes.tasks[row]) for row in range(count)]
    caption = (
        "Each row is a task, easiest first. The chosen expert is the nearest one, before any "
        "verification; a fitted zoo has learned from these very errors. The generalist is the one "
        "that is best on average. An expert is not shown on its own task."
    )
    return Chart("Errors of the experts", caption, axes, spots)
