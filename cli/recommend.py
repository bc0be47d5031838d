"""The commands that put a task to a zoo."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from task2vec.cli import options
from task2vec.cli.output import print_json, print_notice, print_table
from task2vec.errors import Task2VecError

_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}


def recommend(
    task: options.TaskSource,
    zoo: options.ZooFolder = None,
    label: options.Label = None,
    type: options.TaskType = None,
    top: options.Top = None,
    verify: Annotated[
        str,
        Option(metavar="WHOM", help="Who is scored on your images: none, shortlist or all."),
    ] = "shortlist",
    scorer: Annotated[
        str, Option(metavar="NAME", help="linear-probe, knn, logme or h-score.")
    ] = "linear-probe",
    metric: options.Metric = None,
    group: options.Group = None,
    max_params: Annotated[
        str | None, Option(metavar="N", help="Leave out larger experts: 15M, or 15000000.")
    ] = None,
    time_budget: Annotated[
        float | None, Option(metavar="SECONDS", help="Start no further pass after this time.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page that shows why.")
    ] = None,
    thumbnails: options.Thumbnails = None,
    max_samples: options.MaxSamples = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    json: options.Json = False,
) -> None:
    """Rank pretrained models for a task.

    Example: task2vec recommend photos/
    """
    from task2vec.zoo.recommend import recommend
    from task2vec.zoo.reports.destination import page_path

    if report:
        page_path(report)
    elif thumbnails:
        raise Task2VecError("--thumbnails are shown in a report. Add --report FILE.html.")
    ranking = recommend(
        task,
        zoo=zoo,
        label=label,
        type=type,
        group=group,
        verify=verify,
        scorer=scorer,
        metric=metric,
        top=top,
        max_params=None if max_params is None else _count(max_params),
        time_budget=time_budget,
        max_samples=max_samples,
        seed=seed,
        device=device,
        precision=precision,
    )
    if json:
        print_json(ranking.to_dict())
    else:
        print(ranking)
    if report:
        from task2vec.zoo.reports import page

        print_notice(f"Wrote {page.report(ranking, report, thumbnails=thumbnails or ())}.")


def _count(text: str) -> float:
    if match := re.fullmatch(
        r"(\d+(?:\.\d+)?(?:e\d{1,2})?) ?([kmb]?)", text.lower().replace("_", "")
    ):
        return float(match[1]) * _MULTIPLES[match[2]]
    raise Task2VecError(f"--max-params takes a count such as 15M or 15000000, not {text!r}.")


def similar(
    task: options.TaskSource,
    zoo: options.ZooFolder = None,
    label: options.Label = None,
    type: options.TaskType = None,
    top: options.Top = 10,
    max_samples: options.MaxSamples = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    json: options.Json = False,
) -> None:
    """List the zoo's tasks that are nearest to a task.

    Example: task2vec similar photos.safetensors --top 5
    """
    from task2vec.zoo import Zoo

    opened = Zoo(zoo)
    if opened.spec is None:
        raise Task2VecError(f"The zoo in {opened.folder} has no tasks. Add some with `zoo embed`.")
    neighbours = opened.similar(
        task,
        top=top or 10,
        label=label,
        type=type,
        max_samples=max_samples,
        seed=seed,
        device=device,
        precision=precision,
    )
    if json:
        print_json({"neighbours": [neighbour._asdict() for neighbour in neighbours]})
    else:
        print_table(["task", "distance"], ([name, f"{d:.4f}"] for name, d in neighbours))
