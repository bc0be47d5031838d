"""Training images a second, against a plain fp32 PyTorch loop on the same model and data.

Each side is a process of its own, timed after its imports: loading the weights and the images,
training, validating each epoch, testing and saving.
"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import common
from benchmarks.training.protocol import BACKBONE, SEEDS, fit, resnet, tested
from task2vec.cli.process import tune_process

SIZE, EPOCHS = 112, 4
ROWS = {"train": 640, "validation": 96, "test": 714}
SIDES = ("plain", *common.precisions())


def write_subset(data: Path, file: Path) -> None:
    table = pq.read_table(data / "images" / "pacs.parquet", columns=["image", "label"])
    rows = np.r_[: ROWS["train"] + ROWS["validation"], len(table) - ROWS["test"] : len(table)]
    splits = pa.array(np.repeat(list(ROWS), list(ROWS.values())))
    pq.write_table(table.take(rows).append_column("split", splits), file)


def time_side(side: str, file: Path, seed: int, workers: int, all_layers: bool) -> list[float]:
    from benchmarks.training.plain_loop import train_plainly

    if side != "plain":
        tune_process()  # As the command does.
    start = time.perf_counter()
    if side == "plain":
        accuracy = train_plainly(file, BACKBONE, SIZE, EPOCHS, seed, workers)
    else:
        tasks = [{"name": "pacs", "data": file}]
        options = {"precision": side, "device": "cpu", "progressive_freezing": not all_layers}
        record = fit(tasks, resnet(SIZE), epochs=EPOCHS, seed=seed, **options)
        (accuracy,) = tested(record, "accuracy")
    return [ROWS["train"] * EPOCHS / (time.perf_counter() - start), accuracy]


def measure(data: Path, seed: int, workers: int, all_layers: bool) -> list[list[float]]:
    fresh = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool,
    ):
        file = Path(folder) / "pacs.parquet"
        write_subset(data, file)
        return [
            pool.submit(time_side, side, file, seed, workers, all_layers).result() for side in SIDES
        ]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--workers", type=int, default=0, help="of the plain loop's DataLoader")
    parser.add_argument("--all-layers", action="store_true", help="no progressive freezing")
    given = parser.parse_args()
    results = np.array(
        [
            common.cached(
                given.cache / f"training/speed-{seed}-{given.workers}-{given.all_layers}.json",
                partial(measure, given.data, seed, given.workers, given.all_layers),
            )
            for seed in given.seeds
        ]
    )
    speeds, accuracies = results.T
    ratios = speeds / speeds[0]
    common.show(
        ["loop", "images a second", "times the plain loop", "least", "test accuracy"],
        zip(SIDES, speeds.mean(1), ratios.mean(1), ratios.min(1), accuracies.mean(1), strict=True),
    )


if __name__ == "__main__":
    main()
