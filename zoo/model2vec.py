"""Model2Vec: placing each expert so that distance predicts its measured errors.

An expert stands at ``m = F * exp(b)``, where ``F`` is its training task's embedding, or the
geometric mean of all tasks if that is unknown. Its distance to a task ``t`` is
``d_sym(m, t) - alpha * d_sym(F, trivial) + c``. The bias ``b``, the offset ``c``, alpha and a
temperature minimise the cross-entropy between ``softmax(-distance / temperature)`` and soft
targets made from the errors.

A few dozen tasks cannot determine thousands of numbers for each expert, so ``b`` lies in the span
of the tasks' first principal components, and is penalised. The offset is not in the paper: it
says how good an expert is in general, which a position alone says poorly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from task2vec.distances import ALPHA, distances_to
from task2vec.embedding import Vector

Floats = NDArray[np.float64]

# The penalties on the bias that are tried; with the first there is none but the offset.
STRENGTHS = (np.inf, 3.0, 0.3)
# The factors that are tried on both penalties of an expert whose task is known. A specialist looks
# bad until a task near its own is measured, and a free fit holds that against it.
TRUSTS = (100.0, 1.0)
_FOLDS = 4
_COMPONENTS = 6
# An expert this much worse than the best has 1/e of its soft target.
_ERROR_SCALE = 0.02
_OFFSET_PENALTY = 0.1
_LOG_SHARPNESS = 2.0
# On the distance of alpha and of the log of the sharpness from where they start.
_SHARED_PENALTIES = (10.0, 0.5)
# The change that a bias makes to d_sym is estimated from so many filters.
_FILTERS = 256
_FLOOR = 1e-30
# A line search may try any bias, and float32 holds no exponential much beyond this.
_LARGEST_LOG = 80


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a fit learns from.

    Attributes:
        tasks: (tasks, filters) embeddings.
        datasets: (tasks,) the data set of each; they are held out whole.
        errors: (tasks, experts), NaN where not measured.
        origins: each expert's training task's embedding, if known.
        richness: (experts,) that task's distance from the trivial one; 0 if unknown.
    """

    tasks: Vector
    datasets: NDArray[np.str_]
    errors: Floats
    origins: Sequence[Vector | None]
    richness: Floats

    def select(self, rows: NDArray[np.bool_]) -> "Evidence":
        """Return the evidence of some tasks."""
        return replace(
            self, tasks=self.tasks[rows], datasets=self.datasets[rows], errors=self.errors[rows]
        )


@dataclass(frozen=True, eq=False)
class Model:
    """Fitted experts: the distance to a task is ``d_sym(vector, task) + offset``.

    Attributes:
        vectors: (experts, filters).
        offsets: (experts,) with the asymmetric term included.
        usual_offset: the ``c`` that a new expert with a known task is given.
    """

    vectors: Vector
    offsets: Floats
    alpha: float
    temperature: float
    usual_offset: float

    def distances(self, tasks: Vector) -> Floats:
        """Return (tasks, experts) distances."""
        return _cross_distances(tasks, self.vectors) + self.offsets


@dataclass(frozen=True)
class Validation:
    """Mean regret, in error above the best expert's, on tasks of data sets that were left out."""

    regret: float
    unfitted_regret: float


def fit_model(evidence: Evidence) -> tuple[Model, Validation]:
    """Choose the penalties by leaving whole data sets out, then fit on all the tasks."""
    units = np.unique(evidence.datasets, return_inverse=True)[1]
    if not units.any():
        units = np.arange(len(units))
    any_known = any(origin is not None for origin in evidence.origins)
    penalties = list(product(STRENGTHS, TRUSTS if any_known else TRUSTS[:1]))
    logits = np.empty((len(penalties), *evidence.errors.shape))
    for fold in np.unique(units % _FOLDS):
        held = units % _FOLDS == fold
        problem = _Problem(evidence.select(~held))
        for row, penalty in enumerate(penalties):
            model = problem.solve(*penalty)
            logits[row, held] = -model.distances(evidence.tasks[held]) / model.temperature
    best = int(np.argmin([_cross_entropy(each, evidence.errors)[0] for each in logits]))
    validation = Validation(
        _regret(-logits[best], evidence.errors), _regret(_unfitted(evidence), evidence.errors)
    )
    return _Problem(evidence).solve(*penalties[best]), validation


class _Problem:
    """The parts of a fit that do not depend on the penalty."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        logs = np.log(np.maximum(evidence.tasks, _FLOOR))
        # One task's dead filter must not drag the mean of all down with it.
        middle = np.median(logs, axis=0)
        logs = np.clip(logs, middle - 5, middle + 5)
        centre = logs.mean(0)
        self._starts = np.stack(
            [np.exp(centre) if origin is None else origin for origin in evidence.origins]
        )
        # Each direction is one standard deviation of the tasks along a principal component.
        mixes = np.linalg.eigh((logs - centre) @ (logs - centre).T)[1][:, -_COMPONENTS:]
        self._directions = mixes.T @ (logs - centre) / len(logs) ** 0.5
        self._base = _cross_distances(evidence.tasks, self._starts)
        some = np.random.default_rng(0).permutation(len(centre))[:_FILTERS]
        self._some_directions = self._directions[:, some]
        self._some_tasks = np.exp(logs[:, some])
        self._some_starts = np.log(np.maximum(self._starts[:, some], _FLOOR))
        self._unbiased = self._estimates(np.zeros((1, len(self._directions)), np.float32))[0]

    def _estimates(self, mix: Vector) -> tuple[Floats, Floats]:
        logs = self._some_starts + mix @ self._some_directions
        places = np.exp(logs.clip(-_LARGEST_LOG, _LARGEST_LOG))
        return _distances_and_slopes(self._some_tasks, places, self._some_directions)

    def loss(self, packed: Floats, strength: float, looseness: Floats) -> tuple[float, Floats]:
        """Return the penalised cross-entropy and its gradient.

        ``packed`` holds alpha, the log of the sharpness, and then for each expert its offset in
        logits and its bias, both in units of its (experts, 1) ``looseness``.
        """
        evidence, (alpha, log_sharpness) = self._evidence, packed[:2]
        bonus, mix = _bonus_and_mix(packed, looseness)
        distances, sharpness = self._base - alpha * evidence.richness, np.exp(log_sharpness)
        slopes = np.zeros((*distances.shape, 0))
        if mix.size:
            biased, slopes = self._estimates(mix.astype(np.float32))
            distances = distances + biased - self._unbiased
        loss, by_logit = _cross_entropy(bonus.T - sharpness * distances, evidence.errors)
        by_distance = -sharpness * by_logit
        by_own = np.column_stack([by_logit.sum(0), np.einsum("te,ted->ed", by_distance, slopes)])
        by_shared = [-(by_distance @ evidence.richness).sum(), (by_distance * distances).sum()]
        own_penalties = np.tile([_OFFSET_PENALTY, *[strength] * mix.shape[1]], len(mix))
        penalties, away = (
            np.r_[_SHARED_PENALTIES, own_penalties],
            packed - _start(len(own_penalties)),
        )
        gradient = np.r_[by_shared, (by_own * looseness).ravel()] + 2 * penalties * away
        return loss + penalties @ away**2, gradient

    def solve(self, strength: float, trust: float) -> Model:
        evidence = self._evidence
        known = np.array([origin is not None for origin in evidence.origins])
        looseness = np.where(known, trust**-0.5, 1)[:, None]
        directions = self._directions if strength < np.inf else self._directions[:0]
        packed = minimize(
            self.loss,
            _start(len(known) * (1 + len(directions))),
            args=(strength, looseness),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": 40, "ftol": 1e-6},
        ).x
        alpha, log_sharpness = packed[:2].tolist()
        bonus, mix = _bonus_and_mix(packed, looseness)
        temperature = float(np.exp(-log_sharpness))
        offsets = -temperature * bonus[:, 0]
        return Model(
            self._starts * np.exp(mix.astype(np.float32) @ directions),
            offsets - alpha * evidence.richness,
            alpha,
            temperature,
            float(np.median(offsets[known] if known.any() else offsets)),
        )


def _bonus_and_mix(packed: Floats, looseness: Floats) -> list[Floats]:
    """Return the (experts, 1) offsets in logits, and the (experts, directions) biases."""
    return np.split(packed[2:].reshape(len(looseness), -1) * looseness, [1], axis=1)


def _start(own_numbers: int) -> Floats:
    """Return the packed parameters that the penalties pull towards."""
    return np.r_[ALPHA, _LOG_SHARPNESS, np.zeros(own_numbers)]


def _distances_and_slopes(
    tasks: Vector, places: Vector, directions: Vector
) -> tuple[Floats, Floats]:
    """Return ``d_sym`` (tasks, experts), and its slopes (tasks, experts, directions).

    A slope is for a step of ``log(place)`` along a direction. With the shares
    ``s = place / (place + task)``, ``d_sym`` depends only on the means of ``s`` and ``s^2``, and
    ``ds / dlog(place) = s - s^2``.
    """
    filters = tasks.shape[1]
    weights = np.column_stack([np.ones(filters, np.float32), directions.T]) / filters
    moments = np.empty((3, len(tasks), len(places), weights.shape[1]))
    for row, task in enumerate(tasks):
        shares = places / (places + task)
        squares = shares * shares
        moments[:, row] = shares @ weights, squares @ weights, (squares * shares) @ weights
    first, second, _ = moments[..., :1]
    first_slope, second_slope = (moments[0] - moments[1]), 2 * (moments[1] - moments[2])
    other = 1 - 2 * first + second
    squared_norms = np.maximum(second * other, 1e-12)
    norms = np.sqrt(squared_norms)
    cosines = (first - second) / norms
    norm_slopes = second_slope * other + second * (second_slope - 2 * first_slope)
    slopes = cosines * norm_slopes / (2 * squared_norms) - (first_slope - second_slope) / norms
    return 1 - cosines[..., 0], slopes[..., 1:]


def _cross_distances(tasks: Vector, vectors: Vector) -> Floats:
    return np.stack([distances_to(task, vectors) for task in tasks])


def _cross_entropy(logits: Floats, errors: Floats) -> tuple[float, Floats]:
    """Return the sum over the tasks, each among the experts measured on it, and its gradient."""
    measured = ~np.isnan(errors)
    soft = softmax(np.where(measured, -errors / _ERROR_SCALE, -np.inf), axis=1)
    log_chances = log_softmax(np.where(measured, logits, -np.inf), axis=1)
    return -float(soft[measured] @ log_chances[measured]), np.exp(log_chances) - soft


def _unfitted(evidence: Evidence) -> Floats:
    """Return ``d_asym``; experts with no known task all come last."""
    distances = np.full(evidence.errors.shape, 9.0)
    for column, origin in enumerate(evidence.origins):
        if origin is not None:
            distances[:, column] = distances_to(origin, evidence.tasks)
    return distances - ALPHA * evidence.richness


def _regret(distances: Floats, errors: Floats) -> float:
    """Return the nearest measured expert's mean regret. A tie counts as a random choice."""
    distances = np.where(np.isnan(errors), np.inf, distances)
    nearest = distances == distances.min(1, keepdims=True)
    chosen = np.where(nearest, errors, 0).sum(1) / nearest.sum(1)
    return float((chosen - np.nanmin(errors, axis=1)).mean())
