"""Writing CSV files that a spreadsheet can open safely."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from task2vec.files import written_whole

_FORMULA = re.compile(r"[=+\-@\t\r]")
_HARMLESS = re.compile(r"[+-]+|[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_CELLS_AT_ONCE = 200_000


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    _write(path, header, (map(_cell, row) for row in rows))


def write_columns(path: Path, columns: Mapping[str, np.ndarray | list]) -> None:
    """Write a long table in the same way, from lists of text and arrays of numbers."""
    rows, step = len(next(iter(columns.values()))), 1 + _CELLS_AT_ONCE // len(columns)

    def block(start: int) -> Iterator[tuple[object, ...]]:
        return zip(*(_cells(own[start : start + step]) for own in columns.values()), strict=True)

    _write(path, list(columns), chain.from_iterable(map(block, range(0, rows, step))))


def number_cells(values: np.ndarray) -> list[str]:
    """Return numbers as text of eight digits, and NaN as an empty cell."""
    cells = ("%.8g " * len(values) % tuple(values.tolist())).replace("nan", "")
    return cells.split(" ")[:-1]


def _write(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with written_whole(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(rows)


def _cells(values: np.ndarray | list) -> Iterable[object]:
    if isinstance(values, np.ndarray):
        return number_cells(values)
    return map({value: _cell(value) for value in set(values)}.get, values)


def _cell(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value):
        return f"'{value}"
    return value
