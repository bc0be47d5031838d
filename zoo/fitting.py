"""``zoo fit``: Model2Vec on a zoo's stored outcomes."""

from collections import Counter
from dataclasses import asdict, dataclass

import numpy as np

from task2vec.distances import richness
from task2vec.errors import Task2VecError
from task2vec.files import PathLike
from task2vec.zoo.model2vec import Evidence, fit_model
from task2vec.zoo.records import Records
from task2vec.zoo.zoo import Zoo, open_zoo

_FEWEST_TASKS = 4


@dataclass(frozen=True)
class FitReport:
    """How a fit did on data sets that were left out.

    Attributes:
        regret: the first choice's mean error above the best expert's, between 0 and 1.
        unfitted_regret: the same for the asymmetric distance alone.
        used: whether the zoo now ranks with this fit. If not, it is unchanged.
    """

    tasks: int
    datasets: int
    experts: int
    regret: float
    unfitted_regret: float
    alpha: float
    temperature: float
    used: bool


def fit_zoo(zoo: Zoo | PathLike | None = None) -> FitReport:
    """Learn where each evaluated expert stands, and keep that unless it chooses worse."""
    zoo = open_zoo(zoo)
    with zoo.store.reading() as records:
        names, evidence = _evidence(records)
    if len(evidence.tasks) < _FEWEST_TASKS:
        raise Task2VecError(
            f"A fit needs {_FEWEST_TASKS} tasks with outcomes of two experts or more, and the zoo "
            f"in {zoo.folder} has {len(evidence.tasks)}. Run `task2vec zoo evaluate` on more tasks."
        )
    model, validation = fit_model(evidence)
    report = FitReport(
        len(evidence.tasks),
        len(set(evidence.datasets)),
        len(names),
        validation.regret,
        validation.unfitted_regret,
        model.alpha,
        model.temperature,
        used=validation.regret <= validation.unfitted_regret,
    )
    if report.used:
        places = zip(model.vectors, model.offsets.tolist(), strict=True)
        settings = asdict(report) | {"usual_offset": model.usual_offset}
        with zoo.store.writing() as records:
            records.set_fit(settings, dict(zip(names, places, strict=True)))
    return report


def _evidence(records: Records) -> tuple[list[str], Evidence]:
    experts = {expert.name: expert for expert in records.experts()}
    errors = {task: row for task, row in records.errors().items() if len(row) > 1}
    # One measured on few of the tasks, as a newcomer is, would be placed by luck.
    counts = Counter(name for row in errors.values() for name in row)
    names = [name for name in experts if counts[name] >= _FEWEST_TASKS - 1]
    errors = {task: row for task, row in errors.items() if len(row.keys() & names) > 1}
    tasks = [experts[name].task for name in names]
    origins = [records.embedding(task) if task else None for task in tasks]
    known = records.task_origins()
    return names, Evidence(
        np.array([records.embedding(task).fisher for task in errors]),
        np.array([known[task].dataset or task for task in errors]),
        np.array([[row.get(name, np.nan) for name in names] for row in errors.values()]),
        [origin.fisher if origin else None for origin in origins],
        np.array([richness(origin) if origin else 0 for origin in origins]),
    )
