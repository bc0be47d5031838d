"""From rows in their own units to a linear model for each task."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from task2vec.mtl.linear.batches import Batch
from task2vec.mtl.linear.losses import LOSSES
from task2vec.mtl.linear.methods import Options, settled
from task2vec.mtl.linear.search import Choice, choose
from task2vec.mtl.linear.sharing import mean_model
from task2vec.mtl.linear.solver import Solver
from task2vec.mtl.pacing import RULES

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class LinearModels:
    """Models in the units of the data. The last is the shared one, which task -1 takes."""

    coefficients: np.ndarray  # (models, outputs, features)
    intercepts: np.ndarray  # (models, outputs)

    def outputs(self, features: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        """Return values or logits, (rows, outputs)."""
        outputs = self.intercepts[tasks]
        order = np.argsort(tasks, kind="stable")
        firsts = np.flatnonzero(np.diff(tasks[order])) + 1
        # Each piece is of one task, and short.
        for rows in np.split(order, np.union1d(firsts, np.arange(0, len(tasks), _ROWS_AT_ONCE))):
            if len(rows):
                outputs[rows] += features[rows] @ self.coefficients[tasks[rows[0]]].T
        return outputs


@dataclass(frozen=True, eq=False)
class Pacing:
    """How the weights went. Without self-pacing there are no rounds."""

    lambdas: np.ndarray  # (rounds,)
    weights: np.ndarray  # (rounds, tasks); over examples, the mean weight of a task's rows
    scores: np.ndarray  # (tasks,) loss plus penalty for each row, at the end
    row_weights: np.ndarray  # (rows,)


@dataclass(frozen=True, eq=False)
class Fit:
    coefficients: np.ndarray  # (tasks, outputs, features)
    intercepts: np.ndarray  # (tasks, outputs)
    choice: Choice
    pacing: Pacing  # of the best kind that has any

    def models(self, tasks: slice = slice(None)) -> LinearModels:
        """Return these tasks' models, then their shared one: the mean under the last weights."""
        by_round = self.pacing.weights[:, tasks]
        weights = by_round[-1] if len(by_round) else np.ones(by_round.shape[1])
        parts = (self.coefficients[tasks], self.intercepts[tasks])
        return LinearModels(
            *(np.concatenate([own, mean_model(own, weights)[None]]) for own in parts)
        )


def fit_linear(
    features: np.ndarray, targets: np.ndarray, tasks: np.ndarray, loss: str, options: Options
) -> Fit:
    """Fit (rows, features) to (rows, outputs). ``tasks`` count from 0 and leave no number out."""
    scaling = _Scaling(features)
    scaled = scaling.apply(features)
    unit = _spread(targets) if loss == "squared" else np.ones(targets.shape[1])
    targets = targets / unit
    choice = choose(scaled, targets, tasks, LOSSES[loss], options)
    models = np.zeros((tasks.max() + 1, targets.shape[1], scaled.shape[1] + 1))
    pacings = []
    for kind, settings in choice.members.items():
        batch = Batch.of(scaled, targets, tasks * (kind != "pooled"), LOSSES[loss])
        solver = settled(kind, batch, settings)
        pacings.append(_pace(solver, tasks, options.paced_over(kind), settings.rounds, options))
        models += solver.models / len(choice.members)
        baseline = batch.baseline
        del batch, solver  # Each holds a copy of the rows.
    coefficients = scaling.restore(models[..., :-1])
    intercepts = models[..., -1] + baseline - coefficients @ scaling.centre
    choice = replace(choice, held_out=choice.held_out * unit)
    pacing = next((pacing for pacing in pacings if len(pacing.lambdas)), pacings[0])
    return Fit(coefficients * unit[:, None], intercepts * unit, choice, pacing)


def _pace(
    solver: Solver, tasks: np.ndarray, over: str | None, rounds: int, options: Options
) -> Pacing:
    sizes, places = np.bincount(tasks), solver.batch.places
    lambdas, weights = [], []
    if over:
        for pace in islice(
            solver.rounds(over, RULES[options.pacing], options.first_lambda), rounds
        ):
            lambdas.append(pace)
            if over == "tasks":
                weights.append(solver.task_weights)
            else:
                weights.append(np.bincount(tasks, solver.batch.weights[places]) / sizes)
    batch = solver.batch
    losses = batch.loss.values(batch.outputs(solver.models), batch.targets)[places]
    penalties = solver.penalty.values(solver.models) if len(solver.models) == len(sizes) else 0
    return Pacing(
        np.array(lambdas),
        np.array(weights).reshape(len(lambdas), len(sizes)),
        (np.bincount(tasks, losses) + penalties) / sizes,
        batch.weights[places],
    )


class _Scaling:
    """Centres the features and gives them like scales, so that one penalty suits them all.

    A column of two values spans 1, and any other has the deviation of a fair coin, 1/2. Scaling
    by deviation alone would inflate rare categories, about which the least is known.
    """

    def __init__(self, features: np.ndarray) -> None:
        self.centre = features.mean(axis=0, dtype=np.float64)
        low, high = features.min(axis=0), features.max(axis=0)
        two_valued = ((features == low) | (features == high)).all(axis=0)
        scale = np.where(two_valued, high - low, 2 * features.std(axis=0, dtype=np.float64))
        self._factor = np.divide(1, scale, out=np.zeros(len(scale)), where=scale > 0)
        self._span: np.ndarray | None = None
        if features.shape[1] > len(features):
            # Every solution lies in the span of the rows, which is then the smaller space.
            self._span = np.linalg.qr(self.apply(features).T)[0]

    def apply(self, features: np.ndarray) -> np.ndarray:
        scaled = features - self.centre
        scaled *= self._factor
        return scaled if self._span is None else scaled @ self._span

    def restore(self, coefficients: np.ndarray) -> np.ndarray:
        return (coefficients if self._span is None else coefficients @ self._span.T) * self._factor


def _spread(targets: np.ndarray) -> np.ndarray:
    return np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), 1.0)
