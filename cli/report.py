"""The commands that draw."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from task2vec.cli import options
from task2vec.cli.output import print_json, print_line
from task2vec.errors import Task2VecError, unknown_choice

# For each figure of a task, whom `recommend` must verify.
_OF_A_TASK = {"map": "none", "layers": "none", "size": "shortlist", "speed": "shortlist"}


def report(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html", help="The page.")],
    zoo: options.ZooFolder = None,
    thumbnails: options.Thumbnails = None,
    json: options.Json = False,
) -> None:
    """Write a page that maps a zoo's tasks and experts.

    Example: task2vec report --zoo lab -o lab.html
    """
    from task2vec.zoo.reports.page import report

    _show(report(zoo, output, thumbnails=thumbnails or ()), json)


def plot(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A PNG or SVG file.")],
    figure: Annotated[
        str,
        Argument(
            metavar="[FIGURE]",
            help="map, distances or errors; with --task: map, size, speed or layers.",
        ),
    ] = "map",
    zoo: options.ZooFolder = None,
    task: Annotated[
        str | None, Option("--task", metavar="TASK", help="Draw the recommendation for this task.")
    ] = None,
    label: options.Label = None,
    type: options.TaskType = None,
    json: options.Json = False,
) -> None:
    """Draw one figure of a report as a file.

    Example: task2vec plot distances --zoo lab -o distances.svg
    """
    from task2vec.zoo.recommend import recommend
    from task2vec.zoo.reports.destination import picture_path
    from task2vec.zoo.reports.plotting import plot

    picture_path(output)
    if task is None:
        if label or type or (figure != "map" and figure in _OF_A_TASK):
            raise Task2VecError("That needs a task to recommend for. Add --task.")
        return _show(plot(zoo, output, figure), json)
    if figure not in _OF_A_TASK:
        raise unknown_choice("figure of a task", figure, _OF_A_TASK)
    ranking = recommend(task, zoo=zoo, label=label, type=type, verify=_OF_A_TASK[figure])
    return _show(plot(ranking, output, figure), json)


def _show(path: Path, json: bool) -> None:
    if json:
        print_json({"file": str(path)})
    else:
        print_line(f"Wrote {path}.")
