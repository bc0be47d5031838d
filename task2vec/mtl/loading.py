"""From opened tasks to examples: one pool of inputs, the splits, and each head's targets."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from task2vec.errors import Task2VecError, unknown_choice
from task2vec.mtl.encoding import Encoding
from task2vec.mtl.examples import Examples, Labelled
from task2vec.mtl.heads import UNSEEN, Head
from task2vec.mtl.pool import PixelPool
from task2vec.mtl.sources import TaskData
from task2vec.mtl.splits import LEFT_OUT, SPLITS, TRAIN, Indices, Rows, assign_splits, union
from task2vec.preprocessing import SMALL_VIEW, View
from task2vec.tasks import decode
from task2vec.text import listed

log = logging.getLogger(__name__)

_MOST_CLASSES_OF_ANY_SIZE = 30


def table_examples(tasks: Sequence[TaskData], *, validation: float, seed: int) -> Examples:
    """Return the examples of tasks on tables. A ``validation`` of 0 holds no further row out."""
    # Tasks that read other columns of a table have other inputs, but the same split of its rows.
    views = list(dict.fromkeys((task.table, task.features) for task in tasks if task.table))
    tables = list(dict.fromkeys(table for table, _ in views))
    firsts = dict(zip(tables, np.cumsum([0, *map(len, tables)]), strict=False))
    starts = dict(zip(views, np.cumsum([0, *(len(table) for table, _ in views)]), strict=False))
    identities = [firsts[task.table] + task.rows for task in tasks if task.table]
    splits = _split(tasks, identities, validation, seed)

    training: dict[object, list[Indices]] = {view: [] for view in views}
    for task, split in zip(tasks, splits, strict=True):
        training[task.table, task.features].append(task.rows[split == TRAIN])
    encoding = Encoding.fit([(*view, union(training[view])) for view in views])
    inputs = encoding.encode(views)
    places = [starts[task.table, task.features] + task.rows for task in tasks if task.table]
    used = {feature.name for feature in encoding.features}
    tasks = [replace(task, features=tuple(n for n in task.features if n in used)) for task in tasks]
    return replace(_examples(inputs, tasks, places, splits), encoding=encoding)


def image_examples(
    tasks: Sequence[TaskData], view: View, files: ExitStack, *, validation: float, seed: int
) -> Examples:
    """Decode each labelled image once. The pixels live until ``files`` is closed."""
    pool, levels, kept, places = _decoded(tasks, view, files)
    splits = _split_images(kept, pool, places, validation, seed)
    return replace(_examples(pool, kept, places, splits), levels=levels)


def with_fixed_splits(tasks: Sequence[TaskData], *, validation: float, seed: int) -> list[TaskData]:
    """Give every image its split now, so that a backbone can be chosen on training rows alone."""
    with ExitStack() as files:
        pool, _, kept, places = _decoded(tasks, SMALL_VIEW, files)
        splits = _split_images(kept, pool, places, validation, seed)
    fixed = []
    for task, split in zip(kept, splits, strict=True):
        given = np.full(len(task.dataset), LEFT_OUT)
        given[task.rows] = split
        fixed.append(replace(task, rows=task.rows[split != LEFT_OUT], given=given))
    return fixed


def _decoded(
    tasks: Sequence[TaskData], view: View, files: ExitStack
) -> tuple[PixelPool, tuple[float, ...] | None, list[TaskData], list[Indices]]:
    """Return the pool, its levels, the tasks' readable rows, and those rows' places in the pool."""
    datasets = list(dict.fromkeys(task.dataset for task in tasks))
    parts, readable, levels = [], [], None
    for dataset in datasets:
        rows = union([task.rows for task in tasks if task.dataset is dataset])
        decoded = files.enter_context(decode(dataset.images.select(rows), [view], levels=levels))
        levels = levels or decoded.levels
        parts.append(decoded.pixels(view))
        readable.append(rows[decoded.kept])
    pool = PixelPool(parts)

    kept, places = [], []
    for task in tasks:
        owner = datasets.index(task.dataset)
        kept.append(replace(task, rows=np.intersect1d(task.rows, readable[owner])))
        places.append(pool.places[owner][np.searchsorted(readable[owner], kept[-1].rows)])
    return pool, levels and (*map(float, levels),), kept, places


def _split_images(
    tasks: Sequence[TaskData],
    pool: PixelPool,
    places: Sequence[Indices],
    validation: float,
    seed: int,
) -> list[Indices]:
    identities = pool.identities()
    return _split(tasks, [identities[own] for own in places], validation, seed)


def _split(
    tasks: Sequence[TaskData], identities: Sequence[Indices], validation: float, seed: int
) -> list[Indices]:
    rows = [
        Rows(own, task.given[task.rows], _strata(task))
        for task, own in zip(tasks, identities, strict=True)
    ]
    splits = assign_splits(rows, validation=validation, seed=seed)
    for task, split in zip(tasks, splits, strict=True):
        name = task.options.name
        if not np.any(split == TRAIN):
            raise Task2VecError(
                f"Task {name!r} has no labelled training row in {task.dataset.origin}. Add some."
            )
        if count := np.sum(split == LEFT_OUT):
            log.warning(
                "Task %r: %d held-out rows are not scored, since the same images lie in an "
                "earlier split.",
                name,
                count,
            )
    return splits


def _strata(task: TaskData) -> Indices:
    strata = np.zeros(len(task.rows), np.int64)
    if task.options.one_task_per:
        strata = task.dataset.categories(task.options.one_task_per).codes[task.rows]
    if task.labels.type == "classification":
        strata = strata * len(task.labels.outputs) + task.labels.targets[task.rows]
    return strata


def _examples(
    inputs: PixelPool | NDArray[np.float32],
    tasks: Sequence[TaskData],
    places: Sequence[Indices],
    splits: Sequence[Indices],
) -> Examples:
    heads, labels = [], []
    for task, rows, split in zip(tasks, places, splits, strict=True):
        head, targets = _targets(task, split == TRAIN)
        groups = np.zeros(len(rows), np.int64)
        if head.one_task_per:
            column = task.dataset.categories(head.one_task_per)
            names, groups = _seen(column.values, column.codes[task.rows], split == TRAIN)
            head = replace(head, groups=names)
        order = np.argsort(rows)
        whole = Labelled(rows, targets, groups).select(order)
        heads.append(head)
        labels.append({code: whole.select(split[order] == code) for code in SPLITS.values()})
    return Examples(inputs, heads, labels)


def _seen(
    names: Sequence[object], codes: Indices, training: NDArray[np.bool_]
) -> tuple[list[str], Indices]:
    """Return the names that training rows have, and every row's index into them or ``UNSEEN``."""
    seen = union([codes[training]])
    numbers = np.full(len(names), UNSEEN)
    numbers[seen] = np.arange(len(seen))
    return [str(names[code]) for code in seen], numbers[codes]


def _targets(task: TaskData, training: NDArray[np.bool_]) -> tuple[Head, NDArray]:
    options, labels = task.options, task.labels
    head = Head(
        options.name,
        labels.type,
        list(labels.outputs),
        features=list(task.features),
        one_task_per=options.one_task_per,
        hidden=options.hidden,
        inputs=options.inputs,
        positive=options.positive,
    )
    targets = labels.targets[task.rows]
    if labels.type == "classification":
        classes, numbers = _seen(labels.outputs, targets, training)
        _check_classes(task, classes, int(training.sum()), targets[numbers == UNSEEN])
        return replace(head, outputs=classes), numbers
    if labels.type == "multi-label":
        # Columns are named by the user; the names in a list are found in the data.
        seen = targets[training].any(0) | (len(labels.columns) == len(labels.outputs))
        if not seen.any():
            raise Task2VecError(f"Task {head.name!r}: no training row has any label. Add some.")
        return replace(head, outputs=np.array(labels.outputs)[seen].tolist()), targets[:, seen]
    values = targets.astype(np.float64)
    mean = values[training].mean(0)
    scale = np.where(np.ptp(values[training], axis=0) > 0, values[training].std(0), 1)
    standard = ((values - mean) / scale).astype(np.float32)
    return replace(head, mean=mean.tolist(), scale=scale.tolist()), standard


def _check_classes(task: TaskData, classes: Sequence[str], rows: int, unseen: Indices) -> None:
    where = f"Task {task.options.name!r} in {task.dataset.origin}"
    if len(classes) < 2:
        raise Task2VecError(f"{where}: every training row is {classes[0]!r}. Add another class.")
    if task.options.type is None and len(classes) > max(_MOST_CLASSES_OF_ANY_SIZE, rows / 2):
        raise Task2VecError(
            f"{where} has {len(classes):,} classes in {rows:,} training rows. Set "
            'type = "regression" if they are numbers, or else type = "classification".'
        )
    if (positive := task.options.positive) is not None and positive not in classes:
        raise Task2VecError(f"{where}, `positive`: {unknown_choice('class', positive, classes)}")
    if len(unseen):
        names = listed(task.labels.outputs[code] for code in np.unique(unseen))
        log.warning(
            "%s: no training row has the held-out %s, which count as mistakes.", where, names
        )
