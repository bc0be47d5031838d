"""A trained run, for use from Python."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from task2vec.errors import Task2VecError, unknown_choice
from task2vec.files import PathLike, user_path
from task2vec.mtl.encoding import Encoding
from task2vec.mtl.folder import BACKBONE, RECORD, damaged, read_record
from task2vec.mtl.heads import UNSEEN, Head, Scores
from task2vec.mtl.predictions import Predictions
from task2vec.mtl.splits import Indices
from task2vec.mtl.tables import open_table
from task2vec.preprocessing import View
from task2vec.tasks import Dataset, Pixels, Table, decode, open_dataset
from task2vec.text import listed

if TYPE_CHECKING:
    from task2vec.backbones import Backbone

log = logging.getLogger(__name__)


class Model(Protocol):
    """What each kind of stored model offers."""

    def raw(
        self, inputs: Pixels | NDArray, groups: Mapping[int, Indices], device: str, precision: str
    ) -> list[NDArray]:
        """Return each head's (rows, outputs) logits or standardised values."""


class Run:
    """A folder that ``train`` wrote. Its weights are loaded when they are first needed.

    Attributes:
        record: what ``run.json`` holds.
        heads: what each ``[[tasks]]`` entry predicts.
        scores: ``scores["validation" or "test"][task][metric]`` of the model that was kept.
    """

    def __init__(self, folder: PathLike) -> None:
        folder = user_path(folder)
        self.folder = folder.absolute()
        self.record = record = read_record(folder)
        if record.get("status") == "running":
            raise Task2VecError(
                f"{folder} has not finished training. If it was stopped, go on with "
                "`task2vec train --resume`."
            )
        try:
            self.heads = [Head(**head) for head in record["heads"]]
            self.scores: dict[str, dict[str, Scores]] = record["scores"]
            self.encoding = record["encoding"] and Encoding.from_record(record["encoding"])
            self.view = record["view"] and View(**record["view"])
        except (KeyError, TypeError) as error:
            raise damaged(folder / RECORD) from error

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @cached_property
    def model(self) -> Model:
        """The trained model."""
        if self.record["model"] == "linear" and self.encoding:
            from task2vec.mtl.linear.stored import TableModel

            return TableModel(self.folder, self.heads)
        from task2vec.mtl.network_model import NetworkModel

        return NetworkModel(self.folder, self.record, self.heads)

    def backbone_file(self, task: str | None = None) -> Path:
        """Return the file of the trained backbone; of ``task``'s, if each task has its own."""
        names, count = [head.name for head in self.heads], self.record.get("backbones", 0)
        if not count:
            raise Task2VecError(f"{self.folder} was trained on tables, and has no backbone.")
        if task is not None and task not in names:
            raise unknown_choice("task", task, names)
        if task is None and count > 1:
            raise Task2VecError(
                f"{self.folder} has a backbone for each of {listed(names)}. Name one."
            )
        return self.folder / BACKBONE.format(names.index(str(task)) if count > 1 else 0)

    def backbone(self, task: str | None = None) -> Backbone:
        """Load the trained backbone; ``task``'s, if each task has its own."""
        from task2vec.backbones import load_backbone

        return load_backbone(self.backbone_file(task))

    def predict(self, source: Any, *, device: str = "auto", precision: str = "auto") -> Predictions:
        """Predict every row of a data set or a table, which needs no labels.

        A table may also be a data frame or a dictionary of columns.
        """
        if self.encoding:
            return self._predict_table(source, device, precision)
        dataset = open_dataset(source)
        groups = self._groups(dataset, range(len(self.heads)))
        model = self.model
        levels = self.record["levels"]
        with decode(dataset.images, [self.view], levels=levels, strict=False) as decoded:
            groups = {head: values[decoded.kept] for head, values in groups.items()}
            raw = model.raw(decoded.pixels(self.view), groups, device, precision)
        answers = [head.answers(values) for head, values in zip(self.heads, raw, strict=True)]
        if len(decoded.kept) < len(dataset):
            read, answers = answers, self._no_answers(len(dataset))
            for whole, part in zip(answers, read, strict=True):
                whole[decoded.kept] = part
        return Predictions(self.heads, answers, dataset.row_names)

    def export(self, path: PathLike) -> float:
        """Write an ONNX file. Return the largest difference of onnxruntime's results from ours."""
        from task2vec.mtl.export import export_onnx

        return export_onnx(self, user_path(path))

    def _predict_table(self, source: Any, device: str, precision: str) -> Predictions:
        table = open_table(source)
        answers = self._no_answers(len(table))
        lacking = [[name for name in head.columns if not table.find(name)] for head in self.heads]
        if all(lacking):
            fewest = min(lacking, key=len)
            raise Task2VecError(
                f"{table.path} lacks the columns {listed(fewest)}, which the run "
                "was trained on. Add them."
            )
        by_features: dict[tuple[str, ...], list[int]] = {}
        for number, (head, names) in enumerate(zip(self.heads, lacking, strict=True)):
            if names:
                log.warning("%r is left empty: %s lacks %s.", head.name, table.path, listed(names))
            else:
                by_features.setdefault(tuple(head.features), []).append(number)
        for features, numbers in by_features.items():
            inputs, groups = self.encoding.encode([(table, features)]), self._groups(table, numbers)
            raw = self.model.raw(inputs, groups, device, precision)
            for number in numbers:
                answers[number] = self.heads[number].answers(raw[number])
        return Predictions(self.heads, answers)

    def _no_answers(self, rows: int) -> list[NDArray[np.float64]]:
        return [np.full((rows, len(head.outputs)), np.nan) for head in self.heads]

    def _groups(self, rows: Dataset | Table, numbers: Iterable[int]) -> dict[int, Indices]:
        """Return each row's group for the heads with ``one_task_per``."""
        groups = {}
        for number in numbers:
            head = self.heads[number]
            if head.one_task_per:
                column = rows.categories(head.one_task_per)
                indices = _group_numbers(head.groups, map(str, column.values))
                found = zip(column.values, indices, strict=True)
                if new := [repr(value) for value, index in found if index == UNSEEN]:
                    log.warning(
                        "%r was not trained on %s %s. Those rows get the shared model.",
                        head.name,
                        head.one_task_per,
                        listed(new),
                    )
                groups[number] = np.array(indices, np.int64)[column.codes]
        return groups


def _group_numbers(groups: list[str], values: Iterable[str]) -> list[int]:
    """Find each value among the groups. pandas writes 7 as 7.0 once a column has a gap."""

    def whole(name: str) -> str:
        return re.sub(r"^(-?\d+)[.,]0$", r"\1", name)

    exact = {name: index for index, name in enumerate(groups)}
    loose = {whole(name): index for name, index in exact.items()}
    return [exact.get(value, loose.get(whole(value), UNSEEN)) for value in values]


def load_run(folder: PathLike) -> Run:
    """Open a run: ``load_run("run").predict("photos")["species"]``."""
    return Run(folder)
