"""From a training file to a finished run, for every kind of model."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from task2vec.errors import Task2VecError
from task2vec.files import PathLike, user_path
from task2vec.mtl import folder as folders
from task2vec.mtl.config import Config
from task2vec.mtl.examples import Examples
from task2vec.mtl.folder import Record
from task2vec.mtl.job import Backbones, Job
from task2vec.mtl.launch import is_launched, is_leader
from task2vec.mtl.loading import image_examples, table_examples, with_fixed_splits
from task2vec.mtl.pool import PixelPool
from task2vec.mtl.run import Run
from task2vec.mtl.sources import open_tasks
from task2vec.mtl.splits import SPLITS
from task2vec.mtl.tables import release_tables

if TYPE_CHECKING:
    from task2vec.backbones import Backbone

log = logging.getLogger(__name__)

# These change how a run is computed or reported, not what it learns.
_FREE_ON_RESUME = {"train": {"device", "precision", "checkpoint_seconds", "compare_alone"}}


class Diverged(Task2VecError):
    """The loss ran away. The run's folder holds the best earlier model."""


def train_run(
    config: Config,
    folder: PathLike,
    backbones: Backbones,
    *,
    resume: bool = False,
    overwrite: bool = False,
) -> Run:
    """Train into ``folder``. Nothing there is touched until all the data has been read."""
    folder = user_path(folder)
    earlier = _from_leader(
        config, folders.inspect_folder, folder, resume=resume, overwrite=overwrite
    )
    record: Record = {"status": "running", "config": config.model_dump(mode="json")}
    if earlier:
        _require_same_config(folder, config, earlier)
        if earlier["status"] != "running":
            log.info("%s has already ended.", folder)
            return _ended(folder)
    with ExitStack() as files:
        examples, backbone, choice = _read(config, backbones, earlier, files)
        if backbone is None:
            release_tables()
        else:
            record["backbone"] = choice | {"weights_hash": backbone.weights_hash}
        record |= _describe(examples, backbone)
        if earlier:
            _require_same_data(folder, record, earlier)
        else:
            _from_leader(config, folders.claim_folder, folder, record, overwrite=overwrite)
        try:
            record |= _fit(Job(config, _frozen(config, examples, backbone), backbone, folder))
        except Exception:
            if is_leader():
                folders.release_folder(folder)
            raise
    _from_leader(config, folders.finish_folder, folder, record)
    return _ended(folder)


def _read(
    config: Config, backbones: Backbones, earlier: Record | None, files: ExitStack
) -> tuple[Examples, Backbone | None, Record]:
    """Return the examples and, for images, the backbone and how it was chosen."""
    tasks, validation, seed = open_tasks(config), config.validation, config.train.seed
    auto = config.model.backbone == "auto"
    if tasks[0].table is not None:
        if not auto:
            raise Task2VecError(
                f"{tasks[0].dataset.origin} is a table with no column of images, so it takes no "
                "backbone. Remove `backbone`, or add the images' paths."
            )
        return table_examples(tasks, validation=validation, seed=seed), None, {}
    _check_machine(config)
    # A run resumes with its own splits, and older releases drew them after the choice.
    split_first = earlier["backbone"].get("split_first", False) if earlier else auto
    if split_first:
        tasks, validation = with_fixed_splits(tasks, validation=validation, seed=seed), 0.0
    choice = (
        earlier["backbone"] if earlier else _from_leader(config, backbones.choose, config, tasks)
    )
    backbone = _viewed(backbones.load(config, choice), config)
    view = backbone.preprocessing.view
    examples = image_examples(tasks, view, files, validation=validation, seed=seed)
    return examples, backbone, (choice | {"split_first": True} if split_first else choice)


def _fit(job: Job) -> Record:
    """Train and write the model. Return ``status``, ``model``, ``scores`` and any details."""
    if job.config.model.is_linear:
        from task2vec.mtl.linear.training import train_linear

        return _from_leader(job.config, train_linear, job)
    from task2vec.mtl.network_training import train_network

    return train_network(job)


def _from_leader(config: Config, work: Any, /, *arguments: Any, **options: Any) -> Any:
    """Do ``work`` in one process only, and give every process its result."""
    if not is_launched():
        return work(*arguments, **options)
    from task2vec.mtl.team import join_team

    team = join_team(config.train)
    return team.from_leader(work(*arguments, **options) if team.leads else None)


def _ended(folder: Path) -> Run:
    run = Run(folder)
    if run.record["status"] == "diverged":
        raise Diverged(
            f"The loss diverged in epoch {run.record['epochs'] + 1}; {folder} keeps the model of "
            f"epoch {run.record['best_epoch']}. Lower the learning rates and train again."
        )
    return run


def _check_machine(config: Config) -> None:
    """Refuse a missing device or extra now, since choosing a backbone takes long."""
    from task2vec.devices import choose_compute
    from task2vec.mtl.weightings import WEIGHTINGS

    choose_compute(config.train.device, config.train.precision)
    WEIGHTINGS[config.weighting](["classification"], [1.0])


def _viewed(backbone: Backbone, config: Config) -> Backbone:
    if config.model.view == "centre":
        return backbone
    view = replace(backbone.preprocessing.view, crop_fraction=1.0, squash=True)
    return replace(backbone, preprocessing=replace(backbone.preprocessing, view=view))


def _frozen(config: Config, examples: Examples, backbone: Backbone | None) -> Examples:
    """Replace images by their features, if the backbone is not tuned."""
    if backbone is None or not config.model.frozen or not isinstance(examples.inputs, PixelPool):
        return examples
    from task2vec.features.extractor import extract_features
    from task2vec.mtl.team import join_team

    pool, compute = examples.inputs, join_team(config.train).compute
    features = np.empty((len(pool), backbone.width), np.float32)
    done = 0
    for pixels, places in zip(pool.parts, pool.places, strict=True):
        if len(new := np.flatnonzero(places >= done)):
            features[places[new]] = extract_features(backbone, pixels.select(new), compute).numpy()
            done += len(new)
    return replace(examples, inputs=features)


def _describe(examples: Examples, backbone: Backbone | None) -> Record:
    return {
        "heads": [asdict(head) for head in examples.heads],
        "rows": {
            head.name: {name: len(labels[split]) for name, split in SPLITS.items()}
            for head, labels in zip(examples.heads, examples.labels, strict=True)
        },
        "encoding": examples.encoding and asdict(examples.encoding),
        "view": backbone and asdict(backbone.preprocessing.view),
        "levels": examples.levels,
        "data_hash": examples.fingerprint(),
    }


def _require_same_config(folder: Path, config: Config, earlier: Record) -> None:
    before = Config.model_validate(earlier["config"]).model_dump(exclude=_FREE_ON_RESUME)
    now = config.model_dump(exclude=_FREE_ON_RESUME)
    changed = [
        key
        for part in ("model", "train")
        for key in now[part]
        if now[part][key] != before[part][key]
    ]
    if changed or now["tasks"] != before["tasks"]:
        raise Task2VecError(
            f"Cannot resume {folder}: it began with other {', '.join(changed) or 'tasks'}. Restore "
            "the training file, or choose another folder."
        )


def _require_same_data(folder: Path, record: Record, earlier: Record) -> None:
    for key, what in (("data_hash", "data"), ("backbone", "backbone")):
        if record.get(key) != earlier.get(key):
            raise Task2VecError(
                f"Cannot resume {folder}: its {what} has changed. Restore it, or start again with "
                "--overwrite."
            )
