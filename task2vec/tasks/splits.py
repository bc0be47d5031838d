"""Telling training rows from held-out ones, by the names that people give them."""

import logging
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import TypeVar

import numpy as np

from task2vec.errors import Task2VecError
from task2vec.tasks.columns import Column, find_name
from task2vec.tasks.dataset import Columns
from task2vec.text import listed

logger = logging.getLogger(__name__)

Part = TypeVar("Part")

_SPLITS = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation", "holdout", "heldout"], "test"),
    **dict.fromkeys(["pred", "predict", "prediction", "unlabeled", "unlabelled"], "test"),
}
_FILLER = re.compile(r"(data)?set$|data$|images$")
_COLUMNS = ("split", "splits", "set", "subset", "partition", "usage", "dataset", "data set")
# A yes/no column -> the split of its rows that say no, and of those that say yes.
_FLAGS = {
    "is_valid": ("train", "validation"),
    "is_test": ("train", "test"),
    "is_train": ("test", "train"),
    "is_training_image": ("test", "train"),
}


def split_named(name: str, *, exactly: bool = False) -> str | None:
    """Return the split that ``Train``, ``val_set`` or, unless ``exactly``, ``seg_test`` means."""
    name = unicodedata.normalize("NFKC", name)
    words = [_FILLER.sub("", word.lower()) for word in re.findall(r"[A-Z]+[a-z]*|[a-z]+", name)]
    words = [word for word in words if word]
    if exactly and len(words) != 1:
        return None
    splits = {_SPLITS[word] for word in words if word in _SPLITS}
    if splits == {"train", "validation"}:
        return "train"
    return splits.pop() if len(splits) == 1 else None


def split_of_path(path: str) -> str | None:
    """Return the split of a shard or manifest: that of its folders, or else of its own name."""
    *folders, name = path.split("/")
    found = [split_named(folder, exactly=True) for folder in reversed(folders)]
    return next(filter(None, found), None) or split_named(name)


def is_held_out(path: str) -> bool:
    return split_of_path(path) not in (None, "train")


def read_each(files: Sequence[str], read: Callable[[str], Part]) -> dict[str, Part]:
    """Read the shards or manifests of a data set. A bad one that is held out stops nothing."""
    parts = {}
    for file in files:
        try:
            parts[file] = read(file)
        except Task2VecError as error:
            if not is_held_out(file) or all(map(is_held_out, files)):
                raise
            logger.warning("Left out a held-out file. %s", error)
    return parts


def is_split_column(name: str) -> bool:
    return name.lower() in _COLUMNS or name.lower() in _FLAGS


def joined_columns(parts: Mapping[str, Columns], lengths: Sequence[int]) -> Columns:
    """Put the columns of training files end to end with those of the same name in the others."""
    if len(parts) == 1:
        return next(iter(parts.values()))

    def read(name: str) -> Column:
        pieces = []
        for (file, part), length in zip(parts.items(), lengths, strict=True):
            found = find_name(name, list(part), file)
            pieces.append(part[found]() if found else Column.constant("", length))
        return Column.joined(pieces)

    training = [part for file, part in parts.items() if not is_held_out(file)]
    names: list[str] = []
    for part in training or parts.values():
        names += [name for name in part if name.casefold() not in map(str.casefold, names)]
    return {name: cache(partial(read, name)) for name in names}


def read_splits(
    origin: str, columns: Columns, files: Sequence[str], lengths: Sequence[int]
) -> np.ndarray | None:
    """Return each row's split, from the names of the files that hold them and a split column."""
    name = split_column(origin, columns)
    by_column = None if name is None else _from_column(origin, name, columns[name]())
    splits = [split_of_path(file) for file in files]
    if len(set(splits)) == 1:
        return by_column
    if "train" not in splits:
        splits = [split or "train" for split in splits]
    elif unnamed := [file for file, split in zip(files, splits, strict=True) if split is None]:
        logger.warning("%s: held out %s, whose names give no split.", origin, listed(unnamed))
    by_file = np.repeat(np.array([split or "test" for split in splits], dtype=object), lengths)
    return by_file if by_column is None else np.where(by_file == "train", by_column, by_file)


def split_column(origin: str, columns: Columns) -> str | None:
    """Return the column that gives the splits. Others with such a name are ordinary columns."""
    for name in sorted(filter(is_split_column, columns), key=lambda n: n.lower() != "split"):
        if name.lower() in _FLAGS:
            return name
        words = [str(value) for value in columns[name]().values]
        if any(split_named(word, exactly=name.lower() != "split") for word in words):
            return name
        if name.lower() == "split" and any(words):
            raise Task2VecError(
                f"{origin}: the column {name!r} holds {listed(sorted(words))}, so the training "
                "rows are unknown. Write train, validation or test there, or rename the column."
            )
    return None


def _from_column(origin: str, name: str, column: Column) -> np.ndarray:
    words = [str(value) for value in column.values]
    if sides := _FLAGS.get(name.lower()):
        flagged = [sides[word.lower() in ("1", "true", "yes")] for word in words]
        return np.array(flagged, dtype=object)[column.codes]
    splits = [split_named(word) for word in words]
    if "train" not in splits:  # Only the held-out rows are marked.
        splits = [split if word else "train" for word, split in zip(words, splits, strict=True)]
    if unknown := [repr(word) for word, split in zip(words, splits, strict=True) if not split]:
        logger.warning("%s: held out the rows whose %s is %s.", origin, name, listed(unknown))
    return np.array([split or "test" for split in splits], dtype=object)[column.codes]
