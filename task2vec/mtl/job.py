"""What a kind of model is given to train on, and where backbones come from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from task2vec.mtl.config import Config
from task2vec.mtl.examples import Examples
from task2vec.mtl.folder import Record
from task2vec.mtl.sources import TaskData

if TYPE_CHECKING:
    from task2vec.backbones import Backbone


class Backbones(Protocol):
    """Turns ``[model] backbone`` into a network. The trainer itself knows no zoo."""

    def choose(self, config: Config, tasks: Sequence[TaskData]) -> Record:
        """Return the choice as JSON, with at least ``name`` and ``reason``.

        For "auto", every row's split is given by now, and only training rows may be read.
        """

    def load(self, config: Config, choice: Record) -> Backbone:
        """Load what ``choose`` chose, for the config's image size."""


@dataclass(frozen=True)
class Job:
    """A run to train.

    Attributes:
        examples: their inputs are vectors for tables and for a frozen backbone, else images.
        backbone: None for tables.
    """

    config: Config
    examples: Examples
    backbone: Backbone | None
    folder: Path
