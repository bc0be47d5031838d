"""Opening every task's data and labels, so that faults show before any slow work."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from task2vec.errors import Task2VecError, unknown_choice
from task2vec.mtl.config import Config, TaskOptions
from task2vec.mtl.splits import NOT_GIVEN, SPLITS, Indices
from task2vec.mtl.tables import open_either
from task2vec.tasks import Dataset, Labels, Table, read_labels
from task2vec.tasks.splits import split_column

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TaskData:
    """One ``[[tasks]]`` entry's data. Entries on one file hold the same ``dataset``.

    Attributes:
        rows: the rows that have a label and, with ``one_task_per``, a group.
        given: (data set's rows,) the split that each must have, or ``NOT_GIVEN``.
        features: the columns of ``table`` that it reads.
    """

    options: TaskOptions
    dataset: Dataset
    labels: Labels
    rows: Indices
    given: Indices
    features: tuple[str, ...] = ()

    @property
    def table(self) -> Table | None:
        """The features, unless the data set is one of images."""
        return self.dataset.table


def open_tasks(config: Config) -> list[TaskData]:
    """Open each file once. No image is read."""
    files: dict[object, Dataset] = {}
    opened = []
    for task in config.tasks:
        source = config.locate(task.data)
        key = source.resolve() if isinstance(source, Path) else task.data
        if key not in files:
            files[key] = open_either(source, is_table=task.features is not None)
        opened.append((task, files[key], _read_labels(task, files[key])))
    kinds = {dataset.table is None: dataset.origin for dataset in files.values()}
    if len(kinds) > 1 or (True in kinds and any(task.features for task in config.tasks)):
        table_name = kinds.get(False, "a task with `features`")
        raise Task2VecError(
            f"{kinds[True]} holds images and {table_name} is a table. Train them in separate runs."
        )
    reserved = {column.casefold() for *_, labels in opened for column in labels.columns}
    reserved |= {task.one_task_per.casefold() for task in config.tasks if task.one_task_per}
    given = {dataset: _given_splits(dataset) for dataset in files.values()}
    spellings: dict[str, str] = {}
    tasks = []
    for task, dataset, labels in opened:
        names = [] if dataset.table is None else _features(task, dataset, labels, reserved)
        own = {name.casefold(): name for name in names}
        if len(own) == len(names):  # Across files, a column may be written in another case.
            names = [spellings.setdefault(folded, name) for folded, name in own.items()]
        rows = _usable_rows(task, dataset, labels)
        tasks.append(TaskData(task, dataset, labels, rows, given[dataset], tuple(names)))
    _check_inputs(tasks)
    _warn_of_twins(tasks)
    return tasks


def _given_splits(dataset: Dataset) -> Indices:
    given = np.full(len(dataset), NOT_GIVEN)
    if dataset.splits is not None:
        for name, split in SPLITS.items():
            given[dataset.splits == name] = split
    return given


def _check_inputs(tasks: Sequence[TaskData]) -> None:
    """A head's inputs come from its own pass of the trunk, which sees only its own columns."""
    columns = {task.options.name: set(task.features) for task in tasks}
    for task in tasks:
        for name in task.options.inputs:
            if odd := columns[name] ^ set(task.features):
                raise Task2VecError(
                    f"Task {task.options.name!r} has {name!r} among its `inputs`, but only one of "
                    f"them reads the column {min(odd)!r}. Give both the same `features`."
                )


def _warn_of_twins(tasks: Sequence[TaskData]) -> None:
    """A name that matches no column falls back on the default labels, which may be another's."""
    for first, second in combinations(tasks, 2):
        alike = first.dataset is second.dataset and first.labels.columns == second.labels.columns
        if alike and not (first.options.label and second.options.label):
            log.warning(
                "Tasks %r and %r both learn the column %r. If that is not meant, set `label`.",
                first.options.name,
                second.options.name,
                first.labels.columns[0],
            )


def _read_labels(task: TaskOptions, dataset: Dataset) -> Labels:
    try:
        return read_labels(dataset, label=task.label or dataset.find(task.name), type=task.type)
    except Task2VecError as error:
        # The readers' remedies name options of the command line.
        message = str(error).replace("--label", "`label`").replace("pass --type", "set `type` to")
        message = message.replace("Pass --type", "Set `type` to")
        raise Task2VecError(f"Task {task.name!r}: {message}") from error


def _usable_rows(task: TaskOptions, dataset: Dataset, labels: Labels) -> Indices:
    usable = labels.known
    if task.one_task_per:
        if dataset.find(task.one_task_per) in labels.columns:
            raise Task2VecError(
                f"Task {task.name!r} has its label as `one_task_per`, which gives the answer away. "
                "Name another column."
            )
        usable = usable & (dataset.column(task.one_task_per) != "")
        if count := np.sum(labels.known & ~usable):
            log.warning(
                "Task %r skips %d rows whose %s is empty.", task.name, count, task.one_task_per
            )
    if not usable.any():
        raise Task2VecError(
            f"Task {task.name!r}: no row of {dataset.origin} has a label. Add some."
        )
    return np.flatnonzero(usable)


def _features(task: TaskOptions, dataset: Dataset, labels: Labels, reserved: set[str]) -> list[str]:
    if task.features is None:
        splits = split_column(dataset.origin, dataset.columns) or "split"
        unread = reserved | {"split", splits.casefold()}
        names = [name for name in dataset.names if name.casefold() not in unread]
        if not names:
            raise Task2VecError(f"{dataset.origin} has only labels. Add features, or image paths.")
        return names
    names = []
    for name in task.features:
        if (found := dataset.find(name)) is None:
            raise Task2VecError(
                f"{dataset.origin}: {unknown_choice('column', name, dataset.names)}"
            )
        if found in labels.columns:
            raise Task2VecError(f"Task {task.name!r} has its label among its features. Remove it.")
        names.append(found)
    return list(dict.fromkeys(names))
