"""The files that the jobs are timed on. None of their images are from the development sets."""

import io
import shutil
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import task2vec
from benchmarks.batch.making import write_csv
from benchmarks.reading import make_photos
from task2vec import Embedding, Zoo

SMALL_MODEL = "mobilenetv3_small_100.lamb_in1k"
RESNET = "resnet18.tv_in1k"
_MEASURED_TASKS = 62


class Inputs:
    """Makes each input of ``MAKERS`` when it is first asked for, and keeps it."""

    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self._folder = data, folder.absolute()

    def __getitem__(self, name: str) -> Path:
        path, unfinished = self._folder / name, self._folder / "unfinished" / name
        if not path.exists():
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.parent.mkdir(parents=True, exist_ok=True)
            MAKERS[name](self, unfinished)
            unfinished.rename(path)
        return path

    def table(self, name: str) -> pa.Table:
        return pq.read_table(self.data / "images" / f"{name}.parquet", columns=["image", "label"])

    def files(self, name: str, rows: slice) -> Iterator[tuple[str, bytes]]:
        for number, row in enumerate(self.table(name)[rows].to_pylist()):
            yield f"{name}-{row['label']}/{number}.jpg", row["image"]["bytes"]


def _folder(inputs: Inputs, path: Path, rows: slice = slice(200), name: str = "dtd10") -> None:
    for file, content in inputs.files(name, rows):
        (path / file).parent.mkdir(parents=True, exist_ok=True)
        (path / file).write_bytes(content)


def _tar(inputs: Inputs, path: Path) -> None:
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, count in (("cub200", 6000), ("cifar10", 2000), ("clothing", 2000)):
            for file, content in inputs.files(name, slice(count)):
                member = tarfile.TarInfo(file)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


def _birds(inputs: Inputs, path: Path, species: int) -> None:
    """Deal each species into five classes, and mark a tenth of the rows for each held-out part."""
    table = inputs.table("cub200").sort_by("label")
    codes = np.unique(table["label"].to_pylist(), return_inverse=True)[1]
    rows = np.flatnonzero(codes < species)
    labels = [f"{code}-{row % 5}" for row, code in zip(rows, codes[rows], strict=True)]
    splits = np.array(["validation", "test", *["train"] * 9])[rows % 11]
    table = pa.table({"image": table["image"].take(rows), "label": labels, "split": splits})
    pq.write_table(table.take(np.random.default_rng(0).permutation(len(table))), path)


def _table(inputs: Inputs, path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    values, sites = random.normal(size=(20, rows)).round(4), random.integers(0, 100, rows)
    signal = (values * random.normal(1, 0.3, (20, 100))[:, sites]).sum(0)
    columns = {f"x{number}": column for number, column in enumerate(values)}
    amount = (signal + random.normal(size=rows)).round(4)
    labels = {"site": sites, "amount": amount, "kind": np.where(signal > 0, "high", "low")}
    pyarrow.csv.write_csv(pa.table(columns | labels), path)


def _embeddings(inputs: Inputs, count: int) -> Iterator[Embedding]:
    """Yield the starter zoo's embeddings in turn, each time with other noise."""
    starter, random = Zoo(inputs["zoo-10"]), np.random.default_rng(0)
    real = [starter.embedding(name) for name in starter.task_names()]
    for number in range(count):
        one = real[number % len(real)]
        noise = random.lognormal(0, 0.3, len(one.fisher)).astype(np.float32)
        yield replace(one, fisher=one.fisher * noise)


def _embedding_files(inputs: Inputs, path: Path, count: int) -> None:
    path.mkdir()
    for number, embedding in enumerate(_embeddings(inputs, count)):
        embedding.save(path / f"{number}.safetensors")


def _large_zoo(inputs: Inputs, path: Path) -> None:
    """The experts share one small file, but no features. Outcomes follow the distances."""
    from task2vec.distances import distances_among

    zoo, embeddings = Zoo.init(path), list(_embeddings(inputs, 1000))
    first = zoo.add("0", inputs["checkpoints-5"] / "0.pt", task=embeddings[0])
    scores = 1 - distances_among(np.stack([embedding.fisher for embedding in embeddings])) / 2
    with zoo.store.writing() as records:
        for number, embedding in enumerate(embeddings[1:], 1):
            mean = tuple(value + number * 1e-5 for value in first.preprocessing.mean)
            fed = replace(first.preprocessing, mean=mean)
            records.add_task(str(number), embedding)
            records.add_expert(
                replace(first, name=str(number), task=str(number), preprocessing=fed)
            )
        for (task, expert), score in np.ndenumerate(scores[:_MEASURED_TASKS]):
            records.set_outcome(str(task), str(expert), "accuracy", score)


def _checkpoints(inputs: Inputs, path: Path, count: int) -> None:
    import timm
    import torch

    path.mkdir()
    weights = timm.create_model(SMALL_MODEL, pretrained=True).state_dict()
    for number in range(count):
        torch.save(weights | {"conv_head.bias": torch.randn(1024) / 100}, path / f"{number}.pt")


def _small_probe_zoo(inputs: Inputs, path: Path) -> None:
    Zoo.init(path, probe=RESNET, image_size=112).scan(inputs["checkpoints-5"])


def _manifest(inputs: Inputs, path: Path, count: int) -> None:
    path.mkdir()
    for number in range(count):
        _folder(inputs, path / str(number), slice(50 * number, 50 * number + 50), "clothing")
    write_csv(path / "tasks.csv", "name dataset", ([f"t{n}", n] for n in range(count)))


def _image_training(inputs: Inputs, path: Path, data: str) -> None:
    path.write_text(
        f"model = {{backbone = '{RESNET}', image_size = 64}}\ntrain = {{epochs = 1}}\n"
        f"tasks = [{{name = 'label', data = '{inputs[data]}'}}]\n"
    )


def _table_training(inputs: Inputs, path: Path, data: str) -> None:
    amount = f"{{name = 'amount', data = '{inputs[data]}', type = 'regression'}}"
    kind = f"{{name = 'kind', data = '{inputs[data]}'}}"
    path.write_text(f"train = {{epochs = 1}}\ntasks = [{amount}, {kind}]\n")


def _linear_training(inputs: Inputs, path: Path, data: str) -> None:
    path.write_text(
        f"model = {{kind = 'mmtl'}}\n[[tasks]]\nname = 'amount'\ndata = '{inputs[data]}'\n"
        f"type = 'regression'\none_task_per = 'site'\nfeatures = {[f'x{n}' for n in range(20)]}\n"
    )


MAKERS: dict[str, Callable[[Inputs, Path], object]] = {
    "images-200": _folder,
    "images-10k.tgz": _tar,
    "photos-12mp": lambda inputs, path: make_photos(inputs.data, path),
    "classes-100.parquet": partial(_birds, species=20),
    "classes-1k.parquet": partial(_birds, species=200),
    "rows-10k.csv": partial(_table, rows=10_000),
    "rows-1m.csv": partial(_table, rows=1_000_000),
    "embeddings-10": partial(_embedding_files, count=10),
    "embeddings-1k": partial(_embedding_files, count=1000),
    "task.safetensors": lambda inputs, path: next(_embeddings(inputs, 1)).save(path),
    "checkpoints-5": partial(_checkpoints, count=5),
    "checkpoints-50": partial(_checkpoints, count=50),
    "tasks-3": partial(_manifest, count=3),
    "tasks-30": partial(_manifest, count=30),
    "zoo-5": _small_probe_zoo,
    "zoo-10": lambda _, path: Zoo.init(path, starter=True),
    "zoo-1k": _large_zoo,
    "export-10.zip": lambda inputs, path: Zoo(inputs["zoo-10"]).export(path),
    "export-1k.zip": lambda inputs, path: Zoo(inputs["zoo-1k"]).export(path),
    "classes-100.toml": partial(_image_training, data="classes-100.parquet"),
    "classes-1k.toml": partial(_image_training, data="classes-1k.parquet"),
    "rows-10k.toml": partial(_table_training, data="rows-10k.csv"),
    "rows-1m.toml": partial(_table_training, data="rows-1m.csv"),
    "mmtl-10k.toml": partial(_linear_training, data="rows-10k.csv"),
    "mmtl-1m.toml": partial(_linear_training, data="rows-1m.csv"),
    "image-run": lambda inputs, path: task2vec.train(inputs["classes-100.toml"], path),
    "table-run": lambda inputs, path: task2vec.train(inputs["rows-10k.toml"], path),
}
