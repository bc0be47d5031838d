"""What the benchmarks share: arguments, cached results, timing and tables."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from task2vec.cli.output import print_table
from task2vec.files import cache_folder, written_whole

# A child inherits its parent's peak memory, so a small process starts the command.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the arguments ``data`` and ``--cache``."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("data", type=Path, help="the folder that holds images/ and tables/")
    result.add_argument(
        "--cache",
        type=Path,
        default=cache_folder() / "benchmarks",
        help="where finished parts are kept, so that a stopped run resumes",
    )
    return result


def cached(path: Path, compute: Callable[[], Any]) -> Any:
    """Return the JSON at ``path``, computing and storing it first if it is missing."""
    if not path.exists():
        result = compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as scratch:
            scratch.write_text(json.dumps(result))
    return json.loads(path.read_text())


def precisions() -> list[str]:
    """Return fp32, and bf16 too where the processor has it."""
    from task2vec.devices import choose_compute

    return list(dict.fromkeys(["fp32", choose_compute("cpu").precision]))


def seconds(work: Callable[[], object]) -> float:
    """Return the wall time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run_process(*arguments: object, **options: Any) -> tuple[float, float, list[str]]:
    """Return a process's seconds, its peak memory in GB, and the lines that it printed."""
    meter = [sys.executable, "-c", _METER, *map(str, arguments)]
    *lines, measured = subprocess.check_output(meter, text=True, **options).splitlines()
    wall, peak = map(float, measured.split())
    return wall, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, lines


def run_command(*arguments: object, **options: Any) -> tuple[float, float]:
    """Run ``task2vec`` as a process of its own. Return its seconds and its peak memory in GB."""
    return run_process(Path(sys.executable).with_name("task2vec"), *arguments, **options)[:2]


def environment(folder: Path) -> dict[str, str]:
    """Return an environment whose zoo and caches, but not downloads, lie in ``folder``."""
    from huggingface_hub.constants import HF_HOME

    own = {f"XDG_{kind}_HOME": str(folder / kind.lower()) for kind in ("CACHE", "DATA")}
    return os.environ | own | {"HF_HOME": HF_HOME, "PYTHONPATH": str(Path(__file__).parents[1])}


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with numbers to four significant digits."""
    cells = ([f"{c:.4g}" if isinstance(c, float) else str(c) for c in row] for row in rows)
    print_table(header, cells)
    print()


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table for a page of the manual."""
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, cells))} |")
    print()
