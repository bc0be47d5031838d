"""Training with a zoo at hand: "auto" and experts' names as backbones, and new experts."""

from __future__ import annotations

import difflib
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from task2vec.errors import Task2VecError, unknown_choice
from task2vec.files import PathLike
from task2vec.mtl.config import Config
from task2vec.mtl.config_file import ConfigSource, read_config
from task2vec.mtl.folder import Record
from task2vec.mtl.run import Run
from task2vec.mtl.sources import TaskData
from task2vec.mtl.splits import TRAIN
from task2vec.mtl.training import Diverged, train_run
from task2vec.tasks import Source, Task, open_dataset, read_task
from task2vec.tasks.labels import default_label
from task2vec.zoo.entries import check_name
from task2vec.zoo.expert import Expert
from task2vec.zoo.zoo import Zoo, open_zoo

if TYPE_CHECKING:
    from task2vec.backbones import Backbone
    from task2vec.zoo.ranking import Entry

log = logging.getLogger(__name__)


def train(
    config: ConfigSource,
    folder: PathLike,
    *,
    zoo: Zoo | PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str | None = None,
    precision: str | None = None,
    compare_alone: bool | None = None,
) -> Run:
    """Train the tasks of a training file, or of a dictionary of the same shape, into ``folder``.

    ``device``, ``precision`` and ``compare_alone`` replace the file's values.
    """
    checked = read_config(config).with_training(
        device=device, precision=precision, compare_alone=compare_alone
    )
    return train_run(checked, folder, ZooBackbones(zoo), resume=resume, overwrite=overwrite)


def train_expert(
    name: str,
    source: Source,
    *,
    zoo: Zoo | PathLike | None = None,
    label: str | Sequence[str] | None = None,
    type: str | None = None,
    backbone: PathLike | Backbone = "auto",
    image_size: int | None = None,
    **options: Any,
) -> tuple[Expert, Record]:
    """Fine-tune a backbone on one task, and store it as an expert with the task's embedding.

    ``options`` are keys of ``[train]``. Returns the expert and the run's record.
    """
    check_name(name)
    zoo = open_zoo(zoo)
    if name in (*(expert.name for expert in zoo.experts()), *zoo.task_names()):
        raise Task2VecError(f"{zoo.folder} already has {name!r}. Choose another name.")
    dataset = open_dataset(source)
    if isinstance(source, Task):
        type = type or source.type
    # Spelt out, since a task with no label takes the column of its own name.
    entry = {"name": name, "data": dataset, "label": label or default_label(dataset), "type": type}
    model = {"backbone": backbone, "image_size": image_size}
    config = read_config({"model": model, "train": options, "tasks": [entry]})
    # First, so that a zoo that cannot embed the task costs no training.
    embedder = zoo.embedder(device=config.train.device, precision=config.train.precision)
    embedding = embedder.embed(read_task(dataset, label=label, type=type))
    with tempfile.TemporaryDirectory() as scratch:
        try:
            run = train(config, scratch, zoo=zoo)
        except Diverged as error:
            raise Task2VecError(
                f"The loss diverged, so {name!r} was not added. Lower --learning-rate."
            ) from error
        return zoo.add(name, run.backbone(), task=embedding), run.record


def image_task(task: TaskData) -> Task:
    """Return the training rows of a ``[[tasks]]`` entry, under its name."""
    if task.table is not None:
        raise Task2VecError(f"{task.dataset.origin} is a table. Give data sets of images.")
    found = read_task(task.dataset, label=task.labels.columns, type=task.labels.type)
    return replace(found, name=task.options.name)


def _training_part(task: TaskData) -> TaskData:
    return replace(task, dataset=task.dataset.select(task.rows[task.given[task.rows] == TRAIN]))


class ZooBackbones:
    """Finds ``[model] backbone`` among a zoo's experts, then among files, then on the hub."""

    def __init__(self, zoo: Zoo | PathLike | None) -> None:
        self._given = zoo

    @cached_property
    def zoo(self) -> Zoo:
        """Opened only when needed, so that tables never touch it."""
        return open_zoo(self._given)

    def choose(self, config: Config, tasks: Sequence[TaskData]) -> Record:
        """Return the backbone's name, where it comes from, and why it was chosen."""
        name = config.model.backbone
        if name == "auto":
            return self._recommend(config, [image_task(_training_part(task)) for task in tasks])
        located = config.locate(name)
        if not isinstance(located, str | Path):
            source = "python"
        elif any(expert.name == name for expert in self.zoo.experts()):
            source = "zoo"
        else:
            source = "file" if Path(located).exists() else "hub"
        return {"name": name, "source": source, "reason": "It was named."}

    def load(self, config: Config, choice: Record) -> Backbone:
        """Load a choice, for the config's image size."""
        from task2vec.backbones import load_backbone

        name, size = choice["name"], config.model.image_size
        if choice["source"] == "zoo":
            return self.zoo.load(name, image_size=size)
        if choice["source"] == "file":
            return load_backbone(config.locate(name), image_size=size)
        if choice["source"] == "python":
            backbone = config.locate(name)
            if size not in (None, backbone.preprocessing.view.size):
                raise Task2VecError("A Backbone has its own image size. Give it to load_backbone.")
            return backbone
        try:
            return load_backbone(name, image_size=size)
        except Task2VecError as error:
            names = ["auto", *(e.name for e in self.zoo.experts() if e.name != e.hub_name)]
            if difflib.get_close_matches(name, names, cutoff=0.75):
                raise unknown_choice("backbone", name, names) from error
            raise

    def _recommend(self, config: Config, tasks: Sequence[Task]) -> Record:
        """Verify on every task each expert that any task shortlists; take the best mean score."""
        from task2vec.zoo.recommend import recommend

        def verified(task: Task, **options: Any) -> list[Entry]:
            given = config.train
            options |= {"seed": given.seed, "device": given.device, "precision": given.precision}
            entries = recommend(task, zoo=self.zoo, **options).entries
            return [entry for entry in entries if entry.score is not None]

        races = [verified(task) for task in tasks]
        candidates = list(dict.fromkeys(entry.expert.name for race in races for entry in race))
        scores = {}
        for task, race in zip(tasks, races, strict=True):
            # A score on the few images of an early round is too low to enter a mean over tasks.
            finalists = sum(entry.images == race[0].images for entry in race)
            if len(tasks) > 1 and finalists < len(candidates):
                race = verified(task, among=candidates, verify="all")
            scores[task.name] = {entry.expert.name: entry.score for entry in race}
        ranking: list[Record] = [
            {"expert": name, "scores": {task: own[name] for task, own in scores.items()}}
            for name in candidates
            if all(name in own for own in scores.values())
        ]
        if not ranking:
            raise Task2VecError(
                f"No expert of {self.zoo.folder} could be verified. Name a backbone."
            )
        for entry in ranking:
            entry["mean"] = fmean(entry["scores"].values())
        # The order within a task tells apart experts whose scores are equal.
        orders = [list(own) for own in scores.values()]
        ranking.sort(key=lambda e: (-e["mean"], sum(own.index(e["expert"]) for own in orders)))
        best = ranking[0]
        reason = f"Its features have the best mean probe score, {best['mean']:.3f}"
        if len(ranking) > 1:
            reason += f"; next is {ranking[1]['expert']}, with {ranking[1]['mean']:.3f}"
        log.info("The backbone is %s. %s.", best["expert"], reason)
        return {"name": best["expert"], "source": "zoo", "reason": f"{reason}.", "ranking": ranking}
