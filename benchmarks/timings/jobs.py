"""Every command, with its Python call and its floor, on a small input and on a large one."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.timings.inputs import RESNET, SMALL_MODEL
from task2vec.embedding import DEFAULT_PROBE


@dataclass(frozen=True)
class Job:
    """The three sides run in a folder that holds each input that they name.

    Attributes:
        floor: a call of ``floors``.
        start: "again" runs each side twice and times the second run. "cold" first drops Python
            and its libraries from the system's file cache.
    """

    command: str
    call: str
    floor: str
    start: str = ""


def _embedding() -> Iterator[Job]:
    def embed(data: str, size: int = 224, most: int | None = None, start: str = "") -> Job:
        return Job(
            f"embed {data}{f' --image-size {size}' * (size != 224)} -o out.safetensors",
            f"embed({data!r}, image_size={size}).save('out.safetensors')",
            f"forward({data!r}, {DEFAULT_PROBE!r}, size={size}, most={most})",
            start,
        )

    yield embed("images-200")
    yield embed("images-200", start="cold")
    yield embed("images-10k.tgz", most=2000)
    yield embed("photos-12mp")
    yield embed("classes-1k.parquet", size=112, most=5000)
    for files in ("embeddings-10", "embeddings-1k"):
        floor = f"distances({files!r})"
        yield Job(f"distance {files}/*", f"pairwise_distances(files({files!r}))", floor)
        yield Job(f"group {files}/*", f"group(files({files!r}))", floor)


def _ranking() -> Iterator[Job]:
    def recommend(data: str, zoo: str, floor: str, start: str = "") -> Job:
        return Job(
            f"recommend {data} --zoo {zoo}", f"recommend({data!r}, zoo={zoo!r})", floor, start
        )

    yield recommend("images-200", "zoo-10", "forward('images-200', *experts('zoo-10'))")
    yield recommend("images-200", "zoo-5", "decode('images-200', 224, None)", "again")
    for data, zoo, most, experts in (
        ("photos-12mp", "zoo-5", None, 5),
        ("images-10k.tgz", "zoo-1k", 2000, 1000),
        ("classes-1k.parquet", "zoo-5", 5000, 5),
    ):
        yield recommend(
            data, zoo, f"forward({data!r}, {SMALL_MODEL!r}, most={most}, times={experts})"
        )
    for zoo in ("zoo-10", "zoo-1k"):
        floor = f"distances({zoo!r}, 1)"
        yield recommend("task.safetensors", zoo, floor)
        call = f"Zoo({zoo!r}).similar('task.safetensors')"
        yield Job(f"similar task.safetensors --zoo {zoo}", call, floor)
        yield Job(
            f"report --zoo {zoo} -o out.html",
            f"report(Zoo({zoo!r}), 'out.html')",
            f"draw({zoo!r}, 3)",
        )
        yield Job(
            f"plot --zoo {zoo} -o out.svg", f"plot(Zoo({zoo!r}), 'out.svg')", f"draw({zoo!r}, 1)"
        )


def _keeping() -> Iterator[Job]:
    yield Job("--help", "Task2VecError", "read()")
    yield Job("zoo init out", "Zoo.init('out')", "read()")
    yield Job("zoo init out --starter", "Zoo.init('out', starter=True)", "unpack('export-10.zip')")
    for zoo, name, file in (
        ("zoo-10", SMALL_MODEL, "export-10.zip"),
        ("zoo-1k", "7", "export-1k.zip"),
    ):
        for command, call, floor in (
            ("list", "experts()", f"read({zoo!r})"),
            (f"show {name}", f"expert({name!r})", f"read({zoo!r})"),
            (f"remove {name}", f"remove({name!r})", f"read({zoo!r})"),
            ("export out.zip", "export('out.zip')", f"pack({zoo!r})"),
            (
                "add new --weights checkpoints-5/1.pt",
                "add('new', 'checkpoints-5/1.pt')",
                f"keep('checkpoints-5/1.pt', {SMALL_MODEL!r})",
            ),
        ):
            yield Job(f"zoo {command} --zoo {zoo}", f"Zoo({zoo!r}).{call}", floor)
        yield Job(
            f"zoo import {file} --zoo out", f"Zoo.init('out').merge({file!r})", f"unpack({file!r})"
        )
        yield Job(f"zoo fit --zoo {zoo}", f"fit_zoo({zoo!r})", f"distances({zoo!r}, 62)")
    for folder, tasks in (("checkpoints-5", "tasks-3"), ("checkpoints-50", "tasks-30")):
        yield Job(
            f"zoo scan {folder} --zoo zoo-10",
            f"Zoo('zoo-10').scan({folder!r})",
            f"keep({folder!r}, {SMALL_MODEL!r})",
        )
        yield Job(
            f"zoo embed {tasks}/tasks.csv --zoo zoo-5",
            f"embed_manifest('{tasks}/tasks.csv', zoo='zoo-5')",
            f"forward({tasks!r}, {RESNET!r}, size=112)",
        )
        yield Job(
            f"zoo evaluate {tasks}/tasks.csv --zoo zoo-5",
            f"evaluate_zoo('{tasks}/tasks.csv', zoo='zoo-5')",
            f"forward({tasks!r}, {SMALL_MODEL!r}, times=5)",
        )


def _training() -> Iterator[Job]:
    def train(name: str, floor: str) -> Job:
        return Job(f"train {name}.toml -o out", f"train('{name}.toml', 'out')", floor)

    def predict(run: str, data: str, floor: str) -> Job:
        call = f"load_run({run!r}).predict({data!r}).save('out.csv')"
        return Job(f"predict {run} {data} -o out.csv", call, floor)

    for classes in ("classes-100", "classes-1k"):
        yield train(classes, f"tune('{classes}.parquet', {RESNET!r})")
    for rows in ("10k", "1m"):
        yield train(f"rows-{rows}", f"train_table('rows-{rows}.csv')")
        yield train(f"mmtl-{rows}", f"ridge_by_site('rows-{rows}.csv')")
        yield predict("table-run", f"rows-{rows}.csv", f"predict_table('rows-{rows}.csv')")
    for data in ("images-200", "images-10k.tgz", "photos-12mp"):
        yield predict("image-run", data, f"forward({data!r}, {RESNET!r}, size=64)")
    for run, model in (("table-run", None), ("image-run", RESNET)):
        call = f"load_run({run!r}).export('out.onnx')"
        yield Job(f"export {run} -o out.onnx", call, f"export({model!r})")
    for data in ("classes-100.parquet", "classes-1k.parquet"):
        yield Job(
            f"zoo train new --task {data} --backbone {RESNET} --image-size 64 "
            "--epochs 1 --zoo zoo-5",
            f"train_expert('new', {data!r}, backbone={RESNET!r}, image_size=64, "
            "epochs=1, zoo='zoo-5')",
            f"tune({data!r}, {RESNET!r})",
        )


JOBS = [*_embedding(), *_ranking(), *_keeping(), *_training()]
