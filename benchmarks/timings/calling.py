"""Makes a call of the Python API, such as ``embed("photos")``, and prints where its time went."""

import json
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from types import FrameType

import task2vec

_INTERVAL = 0.01
# A moment belongs to the first of these that is anywhere on the stack.
_PHASES = {
    "imports": ("importlib._bootstrap",),
    "loading": ("task2vec.backbones", "task2vec.features.folding"),
    "Fisher": ("task2vec.fisher.backward",),
    "head": ("task2vec.fisher.head",),
    "features": ("task2vec.features.extractor",),
    "scoring": ("task2vec.features.scorers",),
    "finding copies": ("task2vec.features.duplicates",),
    "reading": ("task2vec.tasks", "task2vec.mtl.encoding", "task2vec.embedding"),
    "distances": ("task2vec.distances",),
    "fitting": ("task2vec.zoo.model2vec", "task2vec.mtl.linear"),
    "training": ("task2vec.mtl.loop",),
    "predicting": ("task2vec.mtl.inference",),
    "ONNX": ("task2vec.mtl.export",),
    "drawing": ("matplotlib", "task2vec.zoo.reports"),
    "the store": ("task2vec.zoo.entries", "task2vec.zoo.database", "task2vec.zoo.archive"),
}


def phase(frame: FrameType | None) -> str:
    modules = []
    while frame:
        modules.append(frame.f_globals.get("__name__", ""))
        frame = frame.f_back
    found = (name for name, homes in _PHASES.items() if any(m.startswith(homes) for m in modules))
    return next(found, "other")


def watch(spent: Counter, done: threading.Event) -> None:
    last = time.perf_counter()
    while not done.wait(_INTERVAL):
        before, last = last, time.perf_counter()
        spent[phase(sys._current_frames()[threading.main_thread().ident])] += last - before


class _Api(dict):
    def __missing__(self, name: str) -> object:
        if name not in task2vec.__all__:
            raise KeyError(name)
        return getattr(task2vec, name)


if __name__ == "__main__":
    spent, done = Counter(), threading.Event()
    watcher = threading.Thread(target=watch, args=(spent, done), daemon=True)
    watcher.start()
    eval(sys.argv[1], {"files": lambda folder: sorted(Path(folder).iterdir())}, _Api())
    done.set()
    watcher.join()
    print(json.dumps(spent))
