"""Text for a terminal or a figure. Users' names stay text: no markup, no control codes."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey or could not encode."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def listed(names: Iterable[object], most: int = 8) -> str:
    """Join the first few names for a message."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(word if word.isprintable() else repr(word) for word in words[:most]) + rest


def table_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Return aligned columns, with no name cut short or folded."""
    from rich.cells import cell_len, set_cell_size

    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines]


@contextmanager
def figure_style(*settings: dict[str, Any]) -> Iterator[None]:
    """Draw and save figures in this block, with matplotlib's defaults and ``settings`` alone.

    A dollar sign starts no formula, and a letter that the font lacks brings no warning.
    """
    from matplotlib import style

    plain = {"text.parse_math": False}
    with style.context(["default", plain, *settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
