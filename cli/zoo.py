"""The ``zoo`` commands."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from task2vec.cli import options, zoo_output
from task2vec.cli.output import print_json, print_line
from task2vec.errors import Task2VecError, unknown_choice

if TYPE_CHECKING:
    from task2vec.zoo import Zoo

app = typer.Typer(
    help="Keep experts, and the tasks that they were trained on.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Name = Annotated[str, Argument(metavar="NAME")]
Generalist = Annotated[
    bool | None,
    Option(
        "--generalist/--specialist",
        help="Whether it was pretrained on a broad set. A hub model with no task is by default.",
        show_default=False,
    ),
]
Mean = Annotated[
    str | None, Option("--mean", metavar="R,G,B", help="Subtracted from pixels that run 0 to 1.")
]
Std = Annotated[str | None, Option("--std", metavar="R,G,B", help="Pixels are divided by it.")]


class _TakesChannels(TyperCommand):
    """Also takes ``--mean 0.5 0.5 0.5``, as training scripts do."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined: list[str] = []
        for word in args:
            follows_value = len(joined) > 1 and joined[-2] in ("--mean", "--std")
            if follows_value and word.rstrip(",").replace(".", "", 1).isdecimal():
                joined[-1] += f" {word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def _numbers(text: str | None, option: str) -> list[float] | None:
    if text is None:
        return None
    try:
        return [float(word) for word in text.strip("[]()").replace(",", " ").split()]
    except ValueError as error:
        raise Task2VecError(f"{option} cannot be {text!r}. Write it as 0.5,0.5,0.5.") from error


def _open(folder: Path | None) -> "Zoo":
    from task2vec.zoo import Zoo

    return Zoo(folder)


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    probe: options.Probe = None,
    image_size: options.ImageSize = None,
    method: options.Method = None,
    starter: Annotated[
        bool, Option("--starter", help="Begin as a copy of the starter zoo.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Make an empty zoo. The options govern how its tasks are embedded, not its experts."""
    from task2vec.zoo import Zoo

    made = Zoo.init(folder, probe=probe, image_size=image_size, method=method, starter=starter)
    zoo_output.show_zoo(made, as_json)


@app.command(cls=_TakesChannels)
def add(
    name: Name,
    weights: Annotated[
        str,
        Option(metavar="FILE_OR_HUB_NAME", help="A checkpoint, which is copied in; or a model."),
    ],
    zoo: options.ZooFolder = None,
    arch: Annotated[
        str | None, Option(metavar="NAME", help="A timm architecture; by default it is worked out.")
    ] = None,
    task: Annotated[
        str | None,
        Option(
            metavar="DATASET",
            help="What it was trained on: a data set, an embedding file or a task of the zoo.",
        ),
    ] = None,
    label: options.Label = None,
    type: options.TaskType = None,
    generalist: Generalist = None,
    image_size: options.ImageSize = None,
    mean: Mean = None,
    std: Std = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    as_json: options.Json = False,
) -> None:
    """Add an expert, and print how it will be fed.

    Example: task2vec zoo add leaves --weights best.ckpt --task photos/
    """
    expert = _open(zoo).add(
        name,
        weights,
        task=task,
        label=label or None,
        type=type,
        arch=arch,
        generalist=generalist,
        image_size=image_size,
        mean=_numbers(mean, "--mean"),
        std=_numbers(std, "--std"),
        device=device,
        precision=precision,
    )
    if as_json:
        return print_json(asdict(expert))
    return zoo_output.print_expert(expert)


@app.command(cls=_TakesChannels)
def scan(
    folder: Annotated[Path, Argument(metavar="FOLDER")],
    zoo: options.ZooFolder = None,
    arch: Annotated[
        str | None, Option(metavar="NAME", help="The one to take where a file fits several.")
    ] = None,
    generalist: Annotated[
        bool, Option("--generalist", help="They were pretrained on a broad set.")
    ] = False,
    image_size: options.ImageSize = None,
    mean: Mean = None,
    std: Std = None,
    as_json: options.Json = False,
) -> None:
    """Add every checkpoint under a folder. It skips copies, and says why it left any out."""
    result = _open(zoo).scan(
        folder,
        arch=arch,
        generalist=generalist,
        image_size=image_size,
        mean=_numbers(mean, "--mean"),
        std=_numbers(std, "--std"),
    )
    zoo_output.show_scan(result, as_json)
    if not result.added and not result.copies:
        raise Task2VecError(f"No checkpoint under {folder} could be added. The reasons are above.")


@app.command("list")
def list_entries(zoo: options.ZooFolder = None, as_json: options.Json = False) -> None:
    """List the experts and the tasks."""
    zoo_output.show_entries(_open(zoo), as_json)


@app.command()
def show(
    name: Annotated[str | None, Argument(metavar="[NAME]")] = None,
    zoo: options.ZooFolder = None,
    as_json: options.Json = False,
) -> None:
    """Describe an expert or a task; with no name, the zoo itself."""
    opened = _open(zoo)
    if name is None:
        return zoo_output.show_zoo(opened, as_json)
    with opened.store.reading() as records:
        expert = records.find_expert(name)
        if expert is None and not records.has_task(name):
            raise unknown_choice("expert or task", name, records.names())
        task = expert.task if expert else name
        embedding = records.embedding(task) if task else None
    return zoo_output.show_entry(opened, name, expert, embedding, as_json)


@app.command()
def remove(name: Name, zoo: options.ZooFolder = None, as_json: options.Json = False) -> None:
    """Remove an expert with its own task, or a task. Only the zoo's copies are deleted."""
    removed = asdict(_open(zoo).remove(name))
    if as_json:
        return print_json({"name": name, **removed})
    return print_line(f"Removed the {' and the '.join(k for k in removed if removed[k])} {name}.")


@app.command()
def export(
    file: Annotated[Path | None, Argument(metavar="FILE")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Another way to give FILE.")
    ] = None,
    zoo: options.ZooFolder = None,
    as_json: options.Json = False,
) -> None:
    """Write the zoo as one file."""
    path = file or output
    if path is None or (file and output):
        raise Task2VecError("Give one file to write, as in `task2vec zoo export zoo.zip`.")
    manifest = _open(zoo).export(path)
    experts, tasks = len(manifest.experts), len(manifest.tasks)
    if as_json:
        return print_json({"file": str(path), "experts": experts, "tasks": tasks})
    return print_line(f"Wrote {zoo_output.counts(experts, tasks)} to {path}.")


@app.command("import")
def import_file(
    file: Annotated[Path, Argument(metavar="FILE")],
    zoo: options.ZooFolder = None,
    as_json: options.Json = False,
) -> None:
    """Merge an exported zoo into this one: all of it, or nothing. The zoo is made if need be."""
    from task2vec.files import user_path
    from task2vec.zoo.importing import import_zoo
    from task2vec.zoo.store import Store

    result = import_zoo(Store(user_path(zoo)) if zoo else _open(None).store, user_path(file))
    if as_json:
        return print_json(asdict(result))
    added = zoo_output.counts(len(result.experts), len(result.tasks))
    return print_line(f"Added {added}; skipped {result.skipped} that the zoo had.")
