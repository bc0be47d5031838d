"""The commands that make embeddings and compare them."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from task2vec.cli import options
from task2vec.cli.output import print_distances, print_json, print_line
from task2vec.errors import Task2VecError


def embed(
    dataset: options.Dataset,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.safetensors", help="The file to write.")
    ],
    label: options.Label = None,
    type: options.TaskType = None,
    probe: options.Probe = None,
    image_size: options.ImageSize = None,
    max_samples: options.MaxSamples = None,
    fisher_samples: Annotated[
        str | None,
        Option(metavar="N|all", help="How many images the Fisher pass visits."),
    ] = None,
    method: options.Method = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    batch_size: options.BatchSize = None,
    json: options.Json = False,
) -> None:
    """Turn a labelled image set into a vector.

    Example: task2vec embed photos/ -o photos.safetensors
    """
    from task2vec import fisher
    from task2vec.embedding import check_destination

    check_destination(output)
    visits = _count_or_all(fisher_samples)
    embedding = fisher.embed(
        dataset,
        label=label,
        type=type,
        probe=probe,
        image_size=image_size,
        method=method or "fisher",
        max_samples=max_samples,
        fisher_samples=visits,
        seed=seed,
        device=device,
        precision=precision,
        batch_size=batch_size,
    )
    embedding.save(output)
    task, spec, filters = embedding.task, embedding.spec, len(embedding.fisher)
    if json:
        sizes = {"filters": filters, "norm": embedding.norm}
        print_json({"file": str(output), **sizes, "task": asdict(task), "spec": asdict(spec)})
        return
    print_line(f"Wrote {output}: {filters:,} filters of {spec.probe} at {spec.image_size} pixels.")
    print_line(f"Task: {task.name}, {task.images:,} images. Complexity: {embedding.norm:.4g}.")


def _count_or_all(text: str | None) -> int | Literal["all"] | None:
    if text is None:
        return None
    if text.lower() == "all":
        return "all"
    if not text.isdecimal() or int(text) < 1:
        raise Task2VecError(f"--fisher-samples must be 1 or more, or `all`, not {text!r}.")
    return int(text)


def distance(
    tasks: Annotated[
        list[str], Argument(metavar="TASK TASK...", help="Data sets or embedding files.")
    ],
    asymmetric: Annotated[
        bool, Option("--asymmetric", help="From each row, as an expert's task, to each column.")
    ] = False,
    label: options.Label = None,
    type: options.TaskType = None,
    probe: options.Probe = None,
    image_size: options.ImageSize = None,
    method: options.Method = None,
    max_samples: options.MaxSamples = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    json: options.Json = False,
) -> None:
    """Print the distances between tasks. Smaller is nearer.

    Example: task2vec distance birds.safetensors cars.safetensors photos/
    """
    from task2vec.distances import asymmetric_from, distance_matrix, diversity
    from task2vec.fisher.comparison import embed_all

    embeddings = embed_all(
        tasks,
        label=label,
        type=type,
        probe=probe,
        image_size=image_size,
        method=method,
        max_samples=max_samples,
        seed=seed,
        device=device,
        precision=precision,
    )
    names = [embedding.task.name for embedding in embeddings]
    if len(set(names)) < len(names):
        names = tasks
    symmetric = distance_matrix(embeddings)
    matrix = asymmetric_from(symmetric, embeddings) if asymmetric else symmetric
    if json:
        spread = diversity(symmetric)
        print_json({"names": names, "distances": matrix.tolist(), "diversity": spread})
        return
    print_distances(names, matrix)
    print_line(f"Diversity (mean symmetric distance): {diversity(symmetric):.4f}")
