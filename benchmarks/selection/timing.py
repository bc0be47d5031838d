"""The cold time of `recommend` on 150 experts at 224 pixels, against probing them all."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.common import cached, environment, parser, run_command, show
from benchmarks.selection.bench import Bench
from benchmarks.selection.experts import IMAGENET
from benchmarks.selection.starter import EMBEDDED_ROWS
from task2vec import Zoo, load_backbone

EXPERTS, IMAGES = 150, 200
# Probing all is timed on zoos of these sizes, with nothing to embed, and scaled to the whole.
FEW = (1, 11)


def build(bench: Bench, folder: Path, experts: int, *, tasks: bool) -> Path:
    """Weights repeat, each time with a slightly other mean, so that no features are shared."""
    zoo, backbone = Zoo.init(folder), load_backbone(IMAGENET)
    targets = [target for target in bench.protocol.targets if target.dataset != "dtd10"]
    first = zoo.add("generalist", backbone)
    for number in range(1, experts):
        mean = tuple(value + number * 1e-5 for value in first.preprocessing.mean)
        expert = replace(
            first,
            name=f"expert{number}",
            task=f"expert{number}" if tasks else None,
            generalist=False,
            preprocessing=replace(first.preprocessing, mean=mean),
        )
        embedding = bench.default_probe.get(targets[number % len(targets)], EMBEDDED_ROWS)
        zoo.store.add_expert(expert, None, embedding if tasks else None)
    return folder


def cold_seconds(zoo: Path, data: Path, verify: str) -> float:
    with tempfile.TemporaryDirectory() as empty:
        arguments = ("recommend", data, "--zoo", zoo, "--verify", verify)
        return run_command(*arguments, env=environment(Path(empty)))[0]


def main() -> None:
    arguments = parser(__doc__).parse_args()
    bench = Bench(arguments.data, arguments.cache, short=True)

    def measure() -> list[float]:
        with tempfile.TemporaryDirectory() as scratch:
            data, zoo = Path(scratch) / "target.parquet", Path(scratch) / "zoo"
            pq.write_table(pq.read_table(bench.protocol.path("dtd10")).slice(0, IMAGES), data)
            shortlist = cold_seconds(build(bench, zoo, EXPERTS, tasks=True), data, "shortlist")
            parts = [build(bench, Path(scratch) / str(n), n, tasks=False) for n in FEW]
            line = np.polyfit(FEW, [cold_seconds(part, data, "all") for part in parts], 1)
            return [shortlist, float(np.polyval(line, EXPERTS))]

    shortlist, everyone = cached(bench.folder / "timing.json", measure)
    show(
        ["shortlist, seconds", "all, seconds", "share"],
        [[shortlist, everyone, shortlist / everyone]],
    )


if __name__ == "__main__":
    main()
