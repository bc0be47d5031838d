"""Time every command and its Python call, each beside its floor. Prints Markdown."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.common import cached, environment, markdown, parser, run_command, run_process
from benchmarks.timings.inputs import MAKERS, Inputs
from benchmarks.timings.jobs import JOBS, Job

_HEADER = [
    "command",
    "s",
    "GB",
    "call, s",
    "GB",
    "floor or alternative, s",
    "ratio",
    "where the call's time goes",
]
# A side that takes less is run three times, and its best run counts.
_SHORT_SECONDS = 2
_LEAST_SHARE = 0.12


def forget_libraries() -> None:
    assert "torch" not in sys.modules, "Files that this process has mapped would stay cached."
    for file in Path(sys.prefix).rglob("*"):
        if file.is_file():
            with file.open("rb") as opened:
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run_side(job: Job, inputs: Inputs, side: Callable[..., tuple]) -> tuple:
    """Run one side in a new folder, with empty caches and its own copy of any zoo."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in MAKERS.keys() & re.findall(r"[\w.-]+", f"{job.command} {job.floor}"):
            (shutil.copytree if name.startswith("zoo") else os.symlink)(inputs[name], folder / name)
        os.sync()
        run = partial(side, cwd=folder, env=environment(folder))
        if job.start == "again":
            run()
        elif job.start == "cold":
            forget_libraries()
        return run()


def measure(job: Job, inputs: Inputs) -> dict:
    def best(*side) -> tuple:
        run = partial(run_side, job, inputs, partial(*side))
        first = run()
        return min(first, run(), run()) if first[0] < _SHORT_SECONDS else first

    words = []
    for word in job.command.split():
        words += sorted(inputs[word[:-2]].iterdir()) if word.endswith("/*") else [word]
    module = (run_process, sys.executable, "-m")
    command = best(run_command, *words)
    *call, printed = best(*module, "benchmarks.timings.calling", job.call)
    floor, _, rest = best(*module, "benchmarks.timings.floors", job.floor)
    phases = json.loads(printed[-1])
    return {"command": command, "call": call, "phases": phases, "floor": floor + float(rest[-1])}


def row(job: Job, found: dict) -> list[str]:
    phases = Counter(found["phases"])
    shares = ((name, spent / phases.total()) for name, spent in phases.most_common(3))
    return [
        f"`{re.sub(r' -o [^ ]+| --(backbone|epochs) [^ ]+', '', job.command)}` {job.start}".strip(),
        *(
            f"{value:.3g}" if value >= 1 else f"{value:.2f}"
            for side in ("command", "call")
            for value in found[side]
        ),
        f"{found['floor']:.{2 if found['floor'] < 1 else 1}f}",
        f"{found['command'][0] / found['floor']:.2f}",
        ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= _LEAST_SHARE),
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", default="", help="a pattern that the commands must hold")
    given = options.parse_args()
    folder = given.cache / "timings"
    inputs, rows = Inputs(given.data, folder / "inputs"), []
    for job in (job for job in JOBS if re.search(given.only, job.command)):
        name = re.sub(r"[^\w.]+", "-", job.command + job.start)
        rows.append(row(job, cached(folder / f"{name}.json", partial(measure, job, inputs))))
    markdown(_HEADER, rows)


if __name__ == "__main__":
    main()
