"""The one exception that users meet, and the messages that many modules share."""

import difflib
import importlib
import re
import sys
from collections.abc import Iterable
from types import ModuleType

_MOST_CHOICES_LISTED = 12


class Task2VecError(Exception):
    """A fault that the user can mend. The message is one line: the cause, then the remedy."""


def unknown_choice(what: str, given: str, choices: Iterable[str]) -> Task2VecError:
    """Return the error for a name that is not among ``choices``, with the nearest that is."""
    names = list(choices)
    message = f"Unknown {what} {given!r}."
    nearest = difflib.get_close_matches(given, names, n=_MOST_CHOICES_LISTED)
    if nearest:
        message += f" Did you mean {nearest[0]!r}?"
    if len(names) > _MOST_CHOICES_LISTED:
        message += f" Choose from: {', '.join(nearest or names[:_MOST_CHOICES_LISTED])}, ..."
    elif names:
        message += f" Choose from: {', '.join(names)}."
    return Task2VecError(message)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        cause = " ".join(str(error).split())
        raise Task2VecError(f"This needs the {extra} extra ({cause}). {_remedy(extra)}") from error


def _remedy(extra: str) -> str:
    """Name the extra's own packages: task2vec is on no index, and its source may be gone."""
    from importlib import metadata

    ours = next(iter(metadata.distributions(name="task2vec")), None)
    requirements = (line.partition(";") for line in (ours and ours.requires) or [])
    packages = [name.strip() for name, _, marker in requirements if f'"{extra}"' in marker]
    if ours is None or not packages:
        return f"In your clone of task2vec, run: pip install '.[{extra}]'"
    # The pip on the path may belong to another environment, and those that uv makes have none.
    if (ours.read_text("INSTALLER") or "").strip() == "uv":
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        command = [sys.executable, "-m", "pip", "install"]
    return f"Run: {' '.join(map(_quoted, [*command, *packages]))}"


def _quoted(word: str) -> str:
    """Use double quotes, which Windows' shells also read."""
    return word if re.fullmatch(r"[\w./:\\-]+", word) else f'"{word}"'
