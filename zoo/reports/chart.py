"""A figure with what its parts say when pointed at, and the look that all figures share."""

import unicodedata
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from task2vec.text import figure_style, printable

# A page swaps this colour for that of its text, so figures follow the light and the dark theme.
INK = "#1f2429"
GREY, BLUE, ORANGE = "#8c939b", "#2b83d6", "#e8710a"
# In inches. On a phone, the text is then about ten pixels high.
WIDTH = 4.8
_LONGEST_LABEL = 26
_STYLE: dict[str, Any] = {
    "font.size": 9,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.handletextpad": 0.3,
    "legend.columnspacing": 0.8,
    "grid.color": GREY,
    "grid.alpha": 0.25,
} | dict.fromkeys(
    ["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], INK
)


class NothingToDraw(Exception):
    """The message says what is missing, and how to get it."""


class Spot(NamedTuple):
    """A place on the axes, in their units, and the lines of text that belong to it."""

    x: float
    y: float
    lines: list[str]
    task: str | None = None


@dataclass
class Chart:
    """One figure.

    Attributes:
        cells: for a square matrix that fills the axes, its rows' ``names`` and its ``values``.
    """

    title: str
    caption: str
    axes: Axes
    spots: list[Spot] = field(default_factory=list)
    cells: dict[str, Any] | None = None

    @property
    def figure(self) -> Figure:
        """The figure that holds the axes."""
        assert isinstance(self.axes.figure, Figure)
        return self.axes.figure


def drawing() -> AbstractContextManager[None]:
    """Draw and save figures in this block. The user's own matplotlib settings play no part."""
    return figure_style(_STYLE)


def new_axes(height: float) -> Axes:
    """Return the axes of a new figure."""
    return Figure(figsize=(WIDTH, height), layout="constrained").subplots()


def label(name: str) -> str:
    """Return a name as a figure shows it: a long one loses its middle."""
    text = printable(name)
    wide = any(unicodedata.east_asian_width(character) in "WF" for character in text)
    half = _LONGEST_LABEL // (4 if wide else 2)
    return text if len(text) <= 2 * half else f"{text[:half]}…{text[1 - half :]}"


def add_legend(axes: Axes, marks: list[tuple[Any, str]], columns: int = 3) -> None:
    """Explain the marks below the axes. Names are passed as given, even those that begin with _."""
    assert axes.figure is not None
    handles, names = zip(*marks, strict=True)
    legend = axes.figure.legend(
        handles, ["M" * len(name) for name in names], loc="outside lower center", ncols=columns
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
