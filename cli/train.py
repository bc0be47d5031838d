"""The commands that train, and those that use what was trained."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from task2vec.cli import options, train_output
from task2vec.cli.output import print_distances, print_json, print_line
from task2vec.errors import Task2VecError

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that `train` wrote.")]


def train(
    config: Annotated[Path, Argument(metavar="CONFIG.toml", help="The training file.")],
    output: Annotated[Path, Option("--output", "-o", metavar="RUN", help="The folder to write.")],
    zoo: options.ZooFolder = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing run.")] = False,
    compare_alone: Annotated[
        bool, Option("--compare-alone", help="Also train each task alone, and say who gained.")
    ] = False,
    device: Annotated[
        str | None, Option("--device", metavar="DEVICE", help="auto, cpu, cuda or mps.")
    ] = None,
    precision: Annotated[
        str | None, Option("--precision", metavar="TYPE", help="auto, fp32 or bf16.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Train one model for all the tasks of a training file.

    Example: task2vec train tasks.toml -o run
    """
    from task2vec.mtl.launch import is_leader
    from task2vec.zoo import training

    run = training.train(
        config,
        output,
        zoo=zoo,
        resume=resume,
        overwrite=overwrite,
        device=device,
        precision=precision,
        compare_alone=compare_alone or None,
    )
    if not is_leader():
        return
    if json:
        print_json({"run": str(output), **train_output.summary(run.record)})
    else:
        train_output.show_run(run.record)
        print_line(f"Wrote {output}.")


def predict(
    run: RunFolder,
    source: Annotated[
        str, Argument(metavar="INPUT", help="Images or a table, with or without labels.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.csv", help="The file to write.")
    ],
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for every class and label.")
    ] = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    json: options.Json = False,
) -> None:
    """Predict every task of a run for new images or rows.

    Example: task2vec predict run photos/ -o predictions.csv
    """
    from task2vec.mtl.run import load_run

    _check_output(output, run)
    if output.exists() and Path(source).exists() and output.samefile(source):
        raise Task2VecError(f"{output} is the input. Choose another file to write.")
    predictions = load_run(run).predict(source, device=device, precision=precision)
    predictions.save(output, probabilities=probabilities)
    if json:
        print_json({"file": str(output), "rows": predictions.rows, "tasks": list(predictions)})
    else:
        print_line(f"Wrote {output}: {predictions.rows:,} rows.")


def export(
    run: RunFolder,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")
    ],
    json: options.Json = False,
) -> None:
    """Write a run as one ONNX file, checked against onnxruntime.

    Example: task2vec export run -o model.onnx
    """
    from task2vec.mtl.run import load_run

    _check_output(output, run)
    difference = load_run(run).export(output)
    if json:
        print_json({"file": str(output), "difference": difference})
    else:
        print_line(f"Wrote {output}. onnxruntime agrees with the run to {difference:.1e}.")


def _check_output(output: Path, run: Path) -> None:
    from task2vec.files import check_writable
    from task2vec.mtl.folder import is_own_file

    check_writable(output)
    if is_own_file(output, run):
        raise Task2VecError(f"{output} is part of the run. Choose another name.")


def group(
    tasks: Annotated[
        list[str],
        Argument(metavar="CONFIG.toml | TASK...", help="A training file, data sets or embeddings."),
    ],
    groups: Annotated[
        int | None, Option("--groups", metavar="N", min=1, help="How many trunks you can afford.")
    ] = None,
    label: options.Label = None,
    type: options.TaskType = None,
    probe: options.Probe = None,
    image_size: options.ImageSize = None,
    max_samples: options.MaxSamples = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    json: options.Json = False,
) -> None:
    """Propose which tasks should share a trunk.

    Example: task2vec group tasks.toml --groups 2
    """
    from task2vec.zoo import grouping

    found = grouping.group(
        tasks,
        groups=groups,
        label=label,
        type=type,
        probe=probe,
        image_size=image_size,
        max_samples=max_samples,
        seed=seed,
        device=device,
        precision=precision,
    )
    if json:
        print_json(
            {"groups": found.groups, "names": found.names, "distances": found.distances.tolist()}
        )
        return
    print_distances(found.names, found.distances)
    print_line()
    for number, members in enumerate(found.groups, 1):
        print_line(f"Trunk {number}: {', '.join(members)}")


def zoo_train(
    name: Annotated[str, Argument(metavar="NAME", help="The new expert's name.")],
    task: Annotated[str, Option("--task", metavar="DATASET", help="The data set to train on.")],
    backbone: Annotated[
        str,
        Option(
            "--backbone", "--weights", metavar="NAME", help="auto, an expert, a hub name or a file."
        ),
    ] = "auto",
    zoo: options.ZooFolder = None,
    label: options.Label = None,
    type: options.TaskType = None,
    image_size: options.ImageSize = None,
    epochs: Annotated[
        int | None, Option("--epochs", metavar="N", min=1, help="By default 10.")
    ] = None,
    learning_rate: Annotated[
        float | None, Option("--learning-rate", metavar="RATE", help="Of the backbone.")
    ] = None,
    batch_size: options.BatchSize = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    json: options.Json = False,
) -> None:
    """Fine-tune a backbone on one task, and add it as an expert. The task is embedded too.

    Example: task2vec zoo train birds --task birds/ --backbone resnet18.tv_in1k
    """
    from task2vec.zoo.training import train_expert

    expert, record = train_expert(
        name,
        task,
        zoo=zoo,
        label=label,
        type=type,
        backbone=backbone,
        image_size=image_size,
        epochs=epochs,
        learning_rate=learning_rate,
        batch_size=batch_size,
        seed=seed,
        device=device,
        precision=precision,
    )
    if json:
        print_json({"expert": expert.name, **train_output.summary(record)})
    else:
        train_output.show_run(record)
        print_line(f"Added the expert {expert.name}.")
