"""A zoo's rows: its entries, with the outcomes measured and the Model2Vec fit learned of them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from task2vec.embedding import Vector
from task2vec.errors import Task2VecError
from task2vec.zoo.entries import FLOAT, Entries

_OUTCOMES = """FROM outcomes JOIN tasks ON outcomes.task = tasks.id
    JOIN experts ON expert = experts.id"""


class Outcome(NamedTuple):
    """How well an expert did on a task."""

    task: str
    expert: str
    metric: str
    score: float


class Records(Entries):
    """All of a zoo's rows. Outcomes and fitted vectors go when their task or expert goes."""

    def outcomes(self) -> list[Outcome]:
        """Return every outcome, by task and then by expert."""
        rows = self._run(
            f"SELECT tasks.name, experts.name, metric, score {_OUTCOMES} "
            "ORDER BY tasks.id, experts.id"
        )
        return [Outcome(*row) for row in rows]

    def errors(self) -> dict[str, dict[str, float]]:
        """Return one minus each score that says how well an expert transfers, by task and expert.

        An expert has seen its own task's images, so its score there is left out. An r2 has no
        floor, and one far below zero would outweigh all other tasks, so it counts as zero.
        """
        errors: dict[str, dict[str, float]] = {}
        for task, expert, error in self._run(
            f"SELECT tasks.name, experts.name, 1 - max(score, 0.0) {_OUTCOMES} "
            "WHERE experts.task IS NOT tasks.id ORDER BY tasks.id, experts.id"
        ):
            errors.setdefault(task, {})[expert] = error
        return errors

    def add_outcomes(self, outcomes: Iterable[Outcome]) -> None:
        """Store checked outcomes of the zoo's entries, wherever it has none yet."""
        self._run_many(
            "INSERT OR IGNORE INTO outcomes SELECT tasks.id, experts.id, ?, ? "
            "FROM tasks, experts WHERE tasks.name = ? AND experts.name = ?",
            ((metric, score, task, expert) for task, expert, metric, score in outcomes),
        )

    def set_outcome(self, task: str, expert: str, metric: str, score: float) -> None:
        """Store an expert's outcome on a task, in place of any earlier one."""
        if not math.isfinite(score):
            raise Task2VecError(f"{expert!r} scored {score} on {task!r}. Check that it loads.")
        self._run(
            "INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?)",
            (self._task_id(task), self._expert_id(expert), metric, float(score)),
        )

    def fit_settings(self) -> dict[str, Any] | None:
        """Return what the fit holds besides its vectors, if there is a fit."""
        return self.setting("fit")

    def fitted_names(self) -> frozenset[str]:
        """Return the experts in the fit, without reading their vectors."""
        rows = self._run("SELECT name FROM fitted JOIN experts ON expert = id")
        return frozenset(name for (name,) in rows)

    def fitted(self) -> dict[str, tuple[Vector, float]]:
        """Return the (filters,) vector and the offset of each expert in the fit."""
        rows = self._run(
            "SELECT name, vector, shift FROM fitted JOIN experts ON expert = id ORDER BY id"
        )
        return {name: (np.frombuffer(vector, FLOAT).copy(), shift) for name, vector, shift in rows}

    def set_fit(
        self, settings: Mapping[str, Any], vectors: Mapping[str, tuple[Vector, float]]
    ) -> None:
        """Replace the whole fit."""
        self._run("DELETE FROM fitted")
        self.set("fit", settings)
        filters = sum(self.setting("layers") or ())
        for name, (vector, offset) in vectors.items():
            if vector.shape != (filters,) or not np.isfinite(np.append(vector, offset)).all():
                raise Task2VecError(
                    f"The fitted vector of {name!r} is not {filters} finite numbers. Fit it again."
                )
            row = (self._expert_id(name), float(offset), vector.astype(FLOAT).tobytes())
            self._run("INSERT INTO fitted VALUES (?, ?, ?)", row)
