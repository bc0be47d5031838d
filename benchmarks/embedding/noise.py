"""How much of the distance between embeddings is noise, at the defaults.

None of these data sets had a part in choosing the defaults.
"""

from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.common import parser, show
from task2vec import Embedder, Embedding, distance, read_task
from task2vec.cli.process import tune_process
from task2vec.distances import distance_matrix, diversity
from task2vec.tasks import decode

TASKS = ("pacs", "coffee_leaves:rust", "cub200", "clothing")
PAIRS = (("pacs", "pacs:style"), ("coffee_leaves:rust", "coffee_leaves:miner"))
REFERENCE_TASKS = ("pacs", "cub200")
EXPERT_TASKS = ("pacs", "cub200", "clothing")


class Embeddings:
    """Embeds the first images of the data sets, and keeps the results."""

    def __init__(self, data: Path, folder: Path) -> None:
        self._data, self._folder = data, folder
        self._embedder = cache(lambda precision: Embedder(precision=precision))
        self._seen = cache(self._see)
        folder.mkdir(parents=True, exist_ok=True)

    def _task(self, name: str):
        dataset, _, label = name.partition(":")
        task = read_task(self._data / "images" / f"{dataset}.parquet", label=label or None)
        return task.select(np.arange(1000))

    def _see(self, dataset: str, precision: str):
        embedder = self._embedder(precision)
        pixels = decode(self._task(dataset).images, [embedder.view]).pixels(embedder.view)
        return pixels, embedder.probe.features(pixels)

    def __call__(self, name, part, *, seed=0, precision="bf16", visits=None) -> Embedding:
        """``part`` is a count of images, or "even" or "odd" for half of the classes."""
        key = f"{name.replace(':', '-')}-{part}-{seed}-{precision}-{visits}"
        path = self._folder / f"{key}.safetensors"
        if not path.exists():
            pixels, features = self._seen(name.partition(":")[0], precision)
            task = self._task(name)
            halves = {"even": task.targets % 2 == 0, "odd": task.targets % 2 == 1}
            rows = np.flatnonzero(halves[part])[:200] if part in halves else np.arange(part)
            task = task.select(rows)
            self._embedder(precision).embed_features(
                task, pixels, rows, features[rows], fisher_samples=visits, seed=seed
            ).save(path)
        return Embedding.load(path)


def main() -> None:
    arguments = parser(__doc__).parse_args()
    tune_process()
    embed = Embeddings(arguments.data, arguments.cache / "embedding" / "noise")

    def noise(name: str, count: int) -> float:
        return distance(embed(name, count), embed(name, count, seed=1))

    between, rows = {}, []
    for count in (1000, 500):
        between[count] = diversity(distance_matrix([embed(name, count) for name in TASKS]))
        ratios = [noise(name, count) / between[count] for name in TASKS]
        rows.append([count, between[count], *ratios, float(np.mean(ratios))])
    show(["images", "between tasks", *(f"seeds: {name}" for name in TASKS), "mean"], rows)

    rows = []
    for first, second in PAIRS:
        labellings = distance(embed(first, 1000), embed(second, 1000))
        rows.append([first, second, labellings, labellings / noise(first, 1000)])
    show(["one labelling", "another", "d_sym", "over two seeds"], rows)

    d_asym = partial(distance, asymmetric=True)
    rows = [
        [name, *(d_asym(embed(e, "even"), embed(name, "odd")) for e in EXPERT_TASKS)]
        for name in EXPERT_TASKS
    ]
    show(["other classes of", *(f"d_asym from {name}" for name in EXPERT_TASKS)], rows)

    rows = []
    for name in REFERENCE_TASKS:
        default = embed(name, 1000)
        fp32, reference = (embed(name, 1000, precision="fp32", visits=v) for v in (None, "all"))
        rows.append([name, distance(default, fp32), distance(default, reference) / between[1000]])
    show(["task", "bf16 to fp32", "to all images in fp32, over between tasks"], rows)


if __name__ == "__main__":
    main()
