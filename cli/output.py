"""Printing results. Names that come from users stay text: no markup, no control codes."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence

from task2vec.text import printable, table_lines


def print_line(text: str = "") -> None:
    """Print one line of a result."""
    print(printable(text))


def print_json(result: Mapping[str, object]) -> None:
    """Print a result for scripts."""
    print(json.dumps(result, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns."""
    print("\n".join(table_lines(header, rows)))


def print_distances(names: Sequence[str], matrix: Iterable[Iterable[float]]) -> None:
    """Print a square table of the distances between tasks."""
    rows = zip(names, matrix, strict=True)
    print_table(["", *names], ([name, *(f"{d:.4f}" for d in row)] for name, row in rows))


def print_notice(text: str) -> None:
    """Print one line that is not part of the result."""
    print(printable(text), file=sys.stderr)
