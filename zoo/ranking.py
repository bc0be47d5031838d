"""Experts in order, each with its evidence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from task2vec.embedding import Embedding
from task2vec.text import printable, table_lines
from task2vec.zoo.expert import Expert
from task2vec.zoo.search import Neighbour
from task2vec.zoo.zoo import Zoo

if TYPE_CHECKING:
    from task2vec.backbones import Backbone

_PERCENTAGES = {"accuracy", "balanced-accuracy"}
_NO_EVIDENCE = (
    "No expert has a known task or a fitted position, so this order is only by size. "
    "Give the data set, and let it be verified."
)


@dataclass(frozen=True)
class Entry:
    """One expert's evidence; ``None`` where it was not verified, or is not known.

    Attributes:
        score: higher is better.
        interval: 95%, for the score.
        images: how many the score is from. An expert that dropped out early saw fewer.
        tied: whether the data cannot tell it from the winner.
    """

    expert: Expert
    distance: float | None = None
    score: float | None = None
    interval: tuple[float, float] | None = None
    images: int | None = None
    tied: bool = False


@dataclass(frozen=True, repr=False)
class Ranking:
    """A recommendation. It prints as a table.

    Attributes:
        entries: best first.
        nearest: the zoo's nearest task, if it has any.
        far: whether that is too far to say much.
        skipped: why each expert that could not run could not.
        unlisted: the entries that follow those that were asked for.
    """

    task: str
    metric: str
    entries: Sequence[Entry]
    zoo: Zoo
    embedding: Embedding | None = None
    nearest: Neighbour | None = None
    far: bool = False
    skipped: Mapping[str, str] = field(default_factory=dict)
    unlisted: Sequence[Entry] = ()

    def first(self, count: int | None) -> Ranking:
        """Return the ranking with only so many entries listed."""
        everyone = [*self.entries, *self.unlisted]
        listed = everyone[:count]
        return replace(self, entries=listed, unlisted=everyone[len(listed) :])

    @property
    def winner(self) -> Expert:
        """The expert to start from."""
        return self.entries[0].expert

    def load(self) -> Backbone:
        """Load the winner."""
        return self.zoo.load(self.winner.name)

    @property
    def load_line(self) -> str:
        """The line of Python that loads the winner."""
        return f"backbone = task2vec.{self.zoo!r}.load({self.winner.name!r})"

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        rows = [
            {
                "expert": entry.expert.name,
                "score": entry.score,
                "interval": entry.interval,
                "images": entry.images,
                "tied": entry.tied,
                "distance": entry.distance,
                "parameters": entry.expert.parameters,
            }
            for entry in self.entries
        ]
        return {
            "task": self.task,
            "metric": self.metric,
            "ranking": rows,
            "nearest": self.nearest and self.nearest._asdict(),
            "far": self.far,
            "skipped": dict(self.skipped),
            "load": self.load_line,
        }

    def __repr__(self) -> str:
        header, *rows = self.table()
        start = f"Start from {self.winner.name}. Name it as a training file's backbone, or load it:"
        advice = [start, f"    {self.load_line}"] * self.has_evidence
        return "\n".join([*table_lines(header, rows), "", *map(printable, self.notes() + advice)])

    @property
    def has_evidence(self) -> bool:
        """Whether a score or a distance speaks for the winner."""
        return self.entries[0].score is not None or self.entries[0].distance is not None

    @property
    def in_percent(self) -> bool:
        """Whether scores are shown as percentages."""
        return self.metric in _PERCENTAGES

    def table(self) -> list[list[str]]:
        """Return the header, then a row for each entry."""
        header = ["", "expert", self.metric, "95% interval", "images", "parameters", "distance"]
        return [header, *(self._row(place, entry) for place, entry in enumerate(self.entries, 1))]

    def _row(self, place: int, entry: Entry) -> list[str]:
        style = ".1%" if self.in_percent else ".3f"
        return [
            str(place),
            entry.expert.name,
            "-" if entry.score is None else format(entry.score, style),
            " to ".join(format(end, style) for end in entry.interval or ()) or "-",
            "-" if entry.images is None else f"{entry.images:,}",
            f"{entry.expert.parameters / 1e6:.1f} M",
            "-" if entry.distance is None else f"{entry.distance:.3f}",
        ]

    def notes(self) -> list[str]:
        """Return what a reader of the table should know."""
        notes = []
        if self.nearest:
            task, distance = self.nearest
            notes.append(f"Nearest known task: {task}, at a symmetric distance of {distance:.3f}.")
        if self.far:
            notes.append("No task in the zoo is near this one, so the distances say little.")
        if tied := [entry.expert.name for entry in (*self.entries, *self.unlisted) if entry.tied]:
            notes.append(f"Tied with the winner, within the noise: {', '.join(tied)}.")
        return notes if self.has_evidence else [*notes, _NO_EVIDENCE]
