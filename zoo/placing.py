"""The distances from a zoo's experts to a task."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from task2vec.distances import ALPHA, distances_among, richness, symmetric_distance
from task2vec.embedding import Embedding, Vector
from task2vec.zoo.expert import Expert
from task2vec.zoo.records import Records
from task2vec.zoo.shortlist import Placement
from task2vec.zoo.zoo import Zoo

# The index proposes so many tasks by d_sym; their experts are then ranked by d_asym.
_CANDIDATE_TASKS = 1000
_TASKS_FOR_SCALE = 24
# Of the usual distance between two of a zoo's tasks.
_NEAR = 0.6


def place_experts(zoo: Zoo, experts: Sequence[Expert], embedding: Embedding) -> Placement:
    """Return the distances of the fitted experts, and of those whose tasks are near enough."""
    with zoo.store.reading() as records:
        fitted = records.fitted_names()
    tasks = {expert.task for expert in experts if expert.task and expert.name not in fitted}
    if len(tasks) > _CANDIDATE_TASKS:
        tasks = {near.task for near in zoo.similar(embedding, top=_CANDIDATE_TASKS, among=tasks)}
    with zoo.store.reading() as records:
        places = positions(records, [e for e in experts if e.name in fitted or e.task in tasks])
        distances = {
            name: float(symmetric_distance(vector, embedding.fisher)) + offset
            for name, vector, offset in places
        }
    return Placement(distances, fitted)


def positions(records: Records, experts: Iterable[Expert]) -> Iterator[tuple[str, Vector, float]]:
    """Yield each expert's name, vector and offset, to give ``d_sym(vector, task) + offset``.

    They are Model2Vec's, or else give its task's ``d_asym``. An expert with neither is left out.
    """
    fitted, settings = records.fitted(), records.fit_settings() or {}
    alpha, offset = settings.get("alpha", ALPHA), settings.get("usual_offset", 0.0)
    for expert in experts:
        if expert.name in fitted:
            yield expert.name, *fitted[expert.name]
        elif expert.task:
            origin = records.embedding(expert.task)
            yield expert.name, origin.fisher, offset - alpha * richness(origin)


def typical_tasks(zoo: Zoo) -> Vector:
    """Return the (tasks, filters) vectors of a few of the zoo's tasks, evenly spaced."""
    with zoo.store.reading() as records:
        keys = list(records.task_keys().values())
        return records.fishers(keys[:: -(-len(keys) // _TASKS_FOR_SCALE)])


def far_distance(tasks: Vector) -> float:
    """Return the distance from which a task is about as far as these are from each other."""
    pairs = distances_among(tasks)[np.triu_indices(len(tasks), 1)]
    return _NEAR * float(np.median(pairs)) if len(pairs) else np.inf
