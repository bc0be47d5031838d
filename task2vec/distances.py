"""Distances between tasks, from Achille et al., "Task2Vec" (arXiv:1902.03545)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from task2vec.embedding import Embedding, Vector

ALPHA = 0.15
_NUMBERS_AT_ONCE = 70_000
_TINY = np.finfo(np.float32).tiny

Distances = NDArray[np.float64]


def symmetric_distance(a: Vector, b: Vector, room: Vector | None = None) -> Distances:
    """Return ``1 - cos(a / (a + b), b / (a + b))`` over the last axis, with broadcasting.

    A filter that is zero in both says nothing, and is left out. Two zero vectors are at
    distance 0, and a zero vector is at distance 1 from any other. ``room`` is for two
    intermediate arrays.
    """
    first, second = (None, None) if room is None else room
    total = np.add(a, b, out=second)
    total += _TINY  # Lost in rounding, except that 0/0 becomes 0.
    share_a, share_b = np.divide(a, total, out=first), np.divide(b, total, out=total)
    overlap = np.vecdot(share_a, share_b).astype(np.float64)
    square_a = np.vecdot(share_a, share_a).astype(np.float64)
    square_b = np.vecdot(share_b, share_b).astype(np.float64)
    norms = np.sqrt(square_a * square_b)
    cosine = np.where(square_a + square_b > 0, overlap / np.where(norms > 0, norms, 1), 1)
    return np.maximum(1 - cosine, 0)


def richness(embedding: Embedding) -> float:
    """Return the distance from the trivial task."""
    return float(symmetric_distance(embedding.fisher, embedding.trivial))


def asymmetric_from(symmetric: Distances, sources: Sequence[Embedding]) -> Distances:
    """Return ``d_sym(source, target) - alpha * d_sym(source, trivial)``, for each row's source.

    A source is an expert's task: the richer it is, the nearer it comes to every target.
    """
    return symmetric - ALPHA * np.array([[richness(source)] for source in sources])


def distances_among(vectors: Vector) -> Distances:
    """Return the (tasks, tasks) symmetric distances of (tasks, filters) vectors."""
    matrix = np.zeros((len(vectors), len(vectors)))
    for row, vector in enumerate(vectors[1:], 1):
        matrix[row, :row] = distances_to(vector, vectors[:row])
    return matrix + matrix.T


def distances_to(vector: Vector, others: Vector) -> Distances:
    """Return the (tasks,) symmetric distances to (tasks, filters), in pieces that fit the cache."""
    step = max(1, _NUMBERS_AT_ONCE // len(vector))
    pieces = (others[start : start + step] for start in range(0, len(others), step))
    # New arrays for each piece would go back to the kernel each time, which takes most of the time.
    room = np.empty((2, min(step, len(others)), len(vector)), np.result_type(vector, others))
    return np.concatenate([symmetric_distance(vector, p, room[:, : len(p)]) for p in pieces])


def distance_matrix(embeddings: Sequence[Embedding], *, asymmetric: bool = False) -> Distances:
    """Return the (tasks, tasks) distances, from each row's task to each column's."""
    first = embeddings[0]
    for other in embeddings[1:]:
        first.spec.require_same(other.spec, first.task.name, other.task.name)
    matrix = distances_among(np.stack([embedding.fisher for embedding in embeddings]))
    return asymmetric_from(matrix, embeddings) if asymmetric else matrix


def diversity(symmetric: Distances) -> float:
    """Return the mean distance between different tasks, given their ``distance_matrix``."""
    return float(symmetric[np.triu_indices(len(symmetric), 1)].mean())
