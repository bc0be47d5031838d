"""What a run says about each row of an input."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from task2vec.files import PathLike, user_path
from task2vec.mtl.csv_output import number_cells, write_columns
from task2vec.mtl.heads import Head

_SEPARATOR = "|"


class Predictions(Mapping[str, list]):
    """For each task, a list with an entry for each row, or None where a row could not be read.

    An entry is a class name, a list of the labels that apply, a value, or a list of values.

    Attributes:
        rows: how many there are.
        row_names: each image's path; None for a table.
    """

    def __init__(
        self, heads: Sequence[Head], answers: Sequence[NDArray], row_names: list[str] | None = None
    ) -> None:
        self._heads = {head.name: head for head in heads}
        self._answers = dict(zip(self._heads, answers, strict=True))
        self.rows, self.row_names = len(answers[0]), row_names

    def __iter__(self) -> Iterator[str]:
        return iter(self._heads)

    def __len__(self) -> int:
        return len(self._heads)

    def __getitem__(self, task: str) -> list:
        head, answers = self._heads[task], self._answers[task]
        names = np.array(head.outputs, dtype=object)
        if head.type == "classification":
            entries = names[answers.argmax(1)].tolist()
        elif head.type == "multi-label":
            entries = [list(compress(head.outputs, row.tobytes())) for row in answers > 0.5]
        else:
            entries = (answers if len(names) > 1 else answers[:, 0]).tolist()
        for row in np.flatnonzero(np.isnan(answers[:, 0])):
            entries[row] = None
        return entries

    def outputs(self, task: str) -> dict[str, NDArray[np.float64]]:
        """Return each class's or label's probabilities, or each target's values; NaN if unread."""
        return dict(zip(self._heads[task].outputs, self._answers[task].T, strict=True))

    def save(self, path: PathLike, *, probabilities: bool = False) -> None:
        """Write a CSV file with a column under each task's name.

        A class is followed by its probability or, with ``probabilities``, by every class's.
        """
        columns: dict[str, NDArray | list] = {}

        def add(name: str, values: NDArray | list) -> None:
            while name in columns or name in self._heads:
                name += "_"
            columns[name] = values

        if self.row_names is not None:
            add("image", self.row_names)
        for task, head in self._heads.items():
            columns[task] = self._column(task)
            several_values = head.type == "regression" and len(head.outputs) > 1
            if several_values or (probabilities and head.type != "regression"):
                for output, values in self.outputs(task).items():
                    add(f"{task}:{output}", values)
            elif head.type == "classification":
                add(f"{task}:probability", self._answers[task].max(1))
        write_columns(user_path(path), columns)

    def _column(self, task: str) -> NDArray | list:
        head, answers = self._heads[task], self._answers[task]
        if head.type == "classification":
            return self[task]
        if head.type == "multi-label":
            return [_SEPARATOR.join(labels or ()) for labels in self[task]]
        if len(head.outputs) == 1:
            return answers[:, 0]
        rows = zip(*map(number_cells, answers.T), strict=True)
        return [_SEPARATOR.join(values) if values[0] else "" for values in rows]
