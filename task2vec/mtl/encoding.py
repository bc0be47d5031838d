"""How a table's columns become a model's inputs. All of it is learned from training rows."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from task2vec.errors import Task2VecError
from task2vec.mtl.splits import Indices
from task2vec.tasks import Table
from task2vec.text import listed

log = logging.getLogger(__name__)

_MOST_LEVELS = 500
_MOST_LEVELS_OF_ANY_TEXT = 30


@dataclass(frozen=True)
class Feature:
    """A column of numbers, read as ``(value - mean) / scale``; or of text, one input a level."""

    name: str
    mean: float = 0.0
    scale: float = 1.0
    levels: list[str] | None = None


@dataclass(frozen=True)
class Encoding:
    """The columns of all the tasks' tables, matched by name.

    An empty cell, a level that no training row has, and a column that a task does not read all
    give zeros: for a number, the training mean.
    """

    features: list[Feature]

    @classmethod
    def fit(cls, parts: Sequence[tuple[Table, Sequence[str], Indices]]) -> "Encoding":
        """Learn from tables, each with the columns to use and its training rows."""
        found: dict[str, list[tuple[Table, str, Indices]]] = {}
        for table, names, rows in parts:
            for name in names:
                found.setdefault(name, []).append((table, name, rows))
        encoding = cls([feature for places in found.values() if (feature := _fit(places))])
        if not encoding.features:
            raise Task2VecError(f"{parts[0][0].path} has no usable feature. Add a column.")
        return encoding

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Encoding":
        return cls([Feature(**feature) for feature in record["features"]])

    def layout(self) -> tuple[Indices, NDArray, NDArray, NDArray]:
        """Return, for each input: its column, its level (-1 for a number), mean and scale."""
        inputs = [
            (column, level, feature.mean, feature.scale)
            for column, feature in enumerate(self.features)
            for level in (range(len(feature.levels)) if feature.levels else [-1])
        ]
        columns, levels, means, scales = map(np.array, zip(*inputs, strict=True))
        return columns, levels, means, scales

    def encode(self, parts: Sequence[tuple[Table, Sequence[str]]]) -> NDArray[np.float32]:
        """Return (rows, inputs) of tables end to end, each with the columns to use."""
        columns, _, _, _ = self.layout()
        starts = np.searchsorted(columns, np.arange(len(self.features)))
        ends = np.cumsum([len(table) for table, _ in parts])
        inputs = np.zeros((ends[-1], len(columns)), np.float32)
        for (table, names), own in zip(parts, np.split(inputs, ends[:-1]), strict=True):
            wanted, gaps = set(names), []
            for start, feature in zip(starts, self.features, strict=True):
                if feature.name in wanted and (count := _fill(own[:, start:], table, feature)):
                    gaps.append(f"{count:,} in {feature.name}")
            if gaps:
                log.warning(
                    "%s: empty cells and new values count as the training mean, or as no "
                    "category: %s.",
                    table.path,
                    listed(gaps),
                )
        return inputs


def _fill(inputs: NDArray[np.float32], table: Table, feature: Feature) -> int:
    """Write a feature into the first columns of ``inputs``; return how many cells gave nothing."""
    if feature.levels is None:
        values = table.numbers(feature.name) - feature.mean
        empty = np.isnan(values)
        values[empty] = 0
        values /= feature.scale
        inputs[:, 0] = values.clip(-1e6, 1e6, out=values)
        return int(np.count_nonzero(empty))
    column = table.categories(feature.name)
    numbers = {level: number for number, level in enumerate(feature.levels)}
    codes = np.array([numbers.get(str(value), -1) for value in column.values], int)[column.codes]
    inputs[np.flatnonzero(codes >= 0), codes[codes >= 0]] = 1
    return int(np.sum(codes < 0))


def _fit(places: Sequence[tuple[Table, str, Indices]]) -> Feature | None:
    first, name, _ = places[0]
    if all(table.is_numeric(name) for table, _, _ in places):
        values = np.concatenate([table.numbers(name)[rows] for table, _, rows in places])
        values = values[~np.isnan(values)]
        if len(values):
            return Feature(name, float(values.mean()), float(values.std() if np.ptp(values) else 1))
        log.warning("%s: left out the column %r, which no training row fills.", first.path, name)
        return None
    counts: Counter[str] = Counter()
    for table, _, rows in places:
        column = table.categories(name)
        # In order of appearance, which breaks ties between levels.
        for code, count in Counter(column.codes[rows].tolist()).items():
            if value := column.values[code]:
                counts[str(value)] += count
    if not counts or len(counts) > max(_MOST_LEVELS_OF_ANY_TEXT, counts.total() / 2):
        log.warning("%s: left out the column %r, whose text hardly repeats.", first.path, name)
        return None
    return Feature(name, levels=sorted(level for level, _ in counts.most_common(_MOST_LEVELS)))
