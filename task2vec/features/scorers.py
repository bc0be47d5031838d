"""Ways to judge how well (examples, width) frozen features serve a task. Higher is better."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from task2vec.features.labelling import Labelling
from task2vec.features.linear_probe import LinearProbe, Scaling, principal_axes
from task2vec.features.metrics import Score

Scorer = Callable[[Tensor, Labelling], Score]

_NEIGHBOURS = 10
_EVIDENCE_STEPS = 50


def linear_probe(features: Tensor, labelling: Labelling) -> Score:
    """Return the task's metric for a linear probe, each group predicted from all the others."""
    probe = LinearProbe(
        features, labelling.matrix, weights=labelling.weights, groups=labelling.groups
    )
    return judge_held_out(probe.held_out, labelling)


def judge_held_out(held_out: NDArray, labelling: Labelling) -> Score:
    """Score a probe's (examples, outputs) held-out predictions.

    Leaving a group out makes its classes rarer, so weak features would score below chance. Each
    fold is therefore given the class shares of the whole task, as a stratified fold would have.
    The squared error goes with the score: on few examples it picks better than a count of hits.
    """
    if labelling.metric == "r2":
        return labelling.judge(held_out)
    weights, matrix, groups = labelling.weights, labelling.matrix, labelling.groups
    surplus = np.zeros((groups.max() + 1, matrix.shape[1]))
    np.add.at(surplus, groups, weights[:, None] * (matrix - weights @ matrix))
    missing = surplus / (1 - np.bincount(groups, weights)).clip(1e-12)[:, None]
    predictions = (held_out + missing[groups]).round(9)  # Rounding errors must break no tie.
    error = weights @ np.square(predictions - matrix).sum(1)
    score = labelling.judge(predictions)
    return replace(score, loss=float(error), leeway=_unfair_misses(predictions, labelling))


def _unfair_misses(predictions: NDArray, labelling: Labelling) -> float:
    """Return the share missed in classes so small that holding out takes half of them, or all."""
    labels = labelling.targets
    if labels.ndim > 1:
        return 0.0
    scarce = labelling.groups_by_class[labels] <= 2
    return float(labelling.weights @ (scarce & (predictions.argmax(1) != labels)))


def nearest_neighbours(features: Tensor, labelling: Labelling) -> Score:
    """Return the task's metric for a vote of the nearest examples outside each one's group.

    Nearness is the cosine of centred features, and the vote of the k-th nearest weighs 1 / k.
    """
    unit = functional.normalize((features - features.mean(0)).cpu(), dim=1)
    together = torch.as_tensor(labelling.groups[:, None] == labelling.groups)
    similarity = (unit @ unit.T).masked_fill_(together, -torch.inf)
    nearness, nearest = similarity.topk(min(_NEIGHBOURS, len(unit)), dim=1)
    votes = nearness.isfinite().numpy() / np.arange(1, nearest.shape[1] + 1)
    votes *= labelling.weights[nearest.numpy()]
    votes /= votes.sum(1, keepdims=True).clip(1e-30)
    return labelling.judge(np.einsum("ek,eko->eo", votes, labelling.matrix[nearest.numpy()]))


def log_evidence(features: Tensor, labelling: Labelling) -> Score:
    """Return LogME (You et al., arXiv:2102.11005): the mean log evidence of each output.

    The model is ``y ~ N(F w, 1 / beta)`` with ``w ~ N(0, 1 / alpha)``. MacKay's fixed point
    maximises the evidence over alpha and beta.
    """
    variances, axes = principal_axes(features.cpu().double())
    spectrum, targets = variances.numpy()[:, None], labelling.matrix
    if labelling.metric == "r2":
        targets = (targets - targets.mean(0)) / targets.std(0).clip(1e-30)
    targets, count = targets[:, targets.any(0)], len(targets)
    along = (axes.numpy().T @ targets) ** 2
    beyond = ((targets**2).sum(0) - along.sum(0)).clip(0)
    ratio = np.ones(targets.shape[1])  # alpha / beta
    for _ in range(_EVIDENCE_STEPS):
        determined = (spectrum / (spectrum + ratio)).sum(0)
        weight_norm = (spectrum * along / (spectrum + ratio) ** 2).sum(0)
        residual = (along * (ratio / (spectrum + ratio)) ** 2).sum(0) + beyond
        alpha = determined / (weight_norm + 1e-12)
        ratio = (alpha * residual / (count - determined).clip(1e-12)).clip(1e-6, 1e12)
    # With the ratio fixed, the best beta has a closed form.
    misfit = (along * ratio / (spectrum + ratio)).sum(0) + beyond
    complexity = np.log1p(spectrum / ratio).sum(0) / count
    return Score(float(-(np.log(2 * np.pi * misfit / count) + 1 + complexity).mean() / 2))


def shrinkage_h_score(features: Tensor, labelling: Labelling) -> Score:
    """Return ``tr(cov(f)^-1 cov(E[f | y]))``, shrunk as in Ibrahim et al. (arXiv:2110.06893).

    The covariance of the standardised features is shrunk by Ledoit and Wolf's rule.
    """
    from sklearn.covariance import ledoit_wolf_shrinkage

    count, width = features.shape
    inputs = Scaling(features, torch.full((count,), 1 / count, dtype=torch.float64))(features)
    shrinkage = float(ledoit_wolf_shrinkage(inputs.numpy(), assume_centered=True))
    variances, axes = principal_axes(inputs / count**0.5)
    targets = torch.as_tensor(labelling.matrix)
    explained = (axes.T @ principal_axes(targets - targets.mean(0))[1]).square().sum(1)
    shrunk = (1 - shrinkage) * variances + shrinkage * variances.sum() / width
    return Score(float((1 - shrinkage) * (variances * explained / shrunk).sum()))


SCORERS: dict[str, Scorer] = {
    "linear-probe": linear_probe,
    "knn": nearest_neighbours,
    "logme": log_evidence,
    "h-score": shrinkage_h_score,
}
