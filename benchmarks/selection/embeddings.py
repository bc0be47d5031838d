"""The embeddings of the targets and of the experts' tasks, kept on disk."""

from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from torch import Tensor

from benchmarks.selection.experts import task_of
from benchmarks.selection.protocol import Cut, Protocol, Rows, Target
from task2vec import Embedder, Embedding
from task2vec.tasks import decode

# Under the default, since this method costs several times what the others do.
_VARIATIONAL_IMAGES = 400


class Embeddings:
    """Embeds the first rows of a cut with one probe, by any method.

    Args:
        visits: how many images the Fisher pass visits, unless ``get`` asks for fewer.
        pooled: the probe's features of a data set's rows, if it is an expert too.
    """

    def __init__(
        self,
        protocol: Protocol,
        folder: Path,
        probe: str,
        image_size: int,
        visits: int,
        pooled: Callable[[str, Rows], Tensor] | None = None,
    ) -> None:
        self._protocol, self._folder = protocol, folder / f"{probe}-{image_size}"
        self._visits, self._pooled = visits, pooled
        self.embedder = cache(lambda method: Embedder(probe, image_size=image_size, method=method))
        self._seen = lru_cache(maxsize=1)(self._see)
        self.get = cache(self._get)
        self._folder.mkdir(parents=True, exist_ok=True)

    def visits(self, method: str) -> int:
        return _VARIATIONAL_IMAGES if method == "variational" else self._visits

    def _see(self, cut: Cut, size: int):
        task, embedder = task_of(self._protocol, cut, cut.rows[:size]), self.embedder("fisher")
        pixels = decode(task.images, [embedder.view]).pixels(embedder.view)
        if self._pooled and isinstance(cut, Target):
            features = self._pooled(cut.dataset, cut.rows[:size])
        else:
            features = embedder.probe.features(pixels)
        return task, pixels, np.arange(len(task)), features

    def _get(self, cut: Cut, size: int, method: str = "fisher", visits: int = 0) -> Embedding:
        size, visits = min(size, len(cut.rows)), visits or self.visits(method)
        fewer = f"-{visits}" if visits < min(size, self.visits(method)) else ""
        pool = self._protocol.name if isinstance(cut, Target) else "own"
        path = self._folder / f"{cut.name}-{pool}-{size}-{method}{fewer}.safetensors"
        if not path.exists():
            embedder = self.embedder(method)
            embedder.embed_features(*self._seen(cut, size), fisher_samples=visits).save(path)
        return Embedding.load(path)
