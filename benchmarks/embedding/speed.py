"""How fast `task2vec embed` is, and how much memory it takes."""

import statistics
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.common import cached, parser, precisions, run_command, show


def first_rows(data: Path, name: str, count: int, folder: Path) -> Path:
    path = folder / f"{name}-{count}.parquet"
    pq.write_table(pq.read_table(data / "images" / f"{name}.parquet").slice(0, count), path)
    return path


def whole_command(data: Path, folder: Path) -> dict:
    path, output = first_rows(data, "clothing", 1000, folder), folder / "out.safetensors"
    baseline = [sys.executable, "-m", "benchmarks.embedding.baselines", path]
    embed = ("embed", path, "-o", output, "--precision")
    return {
        "published": float(subprocess.check_output(baseline)),
        **{
            precision: [run_command(*embed, precision) for _ in range(3)]
            for precision in precisions()
        },
        "help": statistics.median(run_command("--help")[0] for _ in range(5)),
    }


def memory(data: Path, folder: Path) -> list[list]:
    paths = {count: first_rows(data, "cifar100", count, folder) for count in (1000, 10_000)}
    output = folder / "out.safetensors"
    return [[count, *run_command("embed", path, "-o", output)] for count, path in paths.items()]


def main() -> None:
    arguments = parser(__doc__).parse_args()
    folder = arguments.cache / "embedding"
    folder.mkdir(parents=True, exist_ok=True)

    times = cached(folder / "command.json", lambda: whole_command(arguments.data, folder))
    rows = [["published procedure", times["published"], 1.0, "-"]]
    for precision in precisions():
        wall, peak = map(statistics.median, zip(*times[precision], strict=True))
        rows.append([f"embed, {precision}", wall, times["published"] / wall, peak])
    show(["1,000 images", "seconds", "times faster", "GB"], rows)
    show(["command", "seconds"], [["--help", times["help"]]])
    peaks = cached(folder / "memory.json", lambda: memory(arguments.data, folder))
    show(["images in the set", "seconds", "GB"], peaks)


if __name__ == "__main__":
    main()
