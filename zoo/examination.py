"""A task's images, decoded once and put to the probe and to any of a zoo's experts."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from task2vec.devices import Compute
from task2vec.embedding import Embedding
from task2vec.errors import Task2VecError
from task2vec.features.cache import Cache
from task2vec.features.duplicates import copy_groups
from task2vec.features.extractor import FeatureExtractor
from task2vec.features.labelling import Labelling
from task2vec.features.metrics import Score
from task2vec.features.scorers import Scorer
from task2vec.fisher.diagonal import DEFAULT_VISITS
from task2vec.preprocessing import SMALL_VIEW, View
from task2vec.tasks import Pixels, Task, decode
from task2vec.tasks.parts import readable_part
from task2vec.zoo.expert import Expert
from task2vec.zoo.zoo import Zoo

logger = logging.getLogger(__name__)

_FEWEST_VISITS = 100


def visited_images(embedded: int) -> int:
    """Return how many images the Fisher pass visits for a shortlist: half choose as well as all."""
    return min(max(_FEWEST_VISITS, embedded // 2), DEFAULT_VISITS)


class Examination:
    """Use it in a ``with`` block, which frees the decoded images.

    Attributes:
        task: the readable rows, in an order in which any first part is a stratified sample.
        skipped: why each expert that could not run could not.
    """

    def __init__(
        self,
        zoo: Zoo,
        task: Task,
        views: Iterable[View],
        compute: Compute,
        *,
        metric: str | None = None,
        seed: int = 0,
        load: Callable[[Expert], FeatureExtractor] | None = None,
    ) -> None:
        self._zoo, self._compute, self._metric, self._seed = zoo, compute, metric, seed
        self._load = load or (lambda expert: FeatureExtractor(zoo.load(expert.name), compute))
        self._files = ExitStack()
        self.skipped: dict[str, str] = {}
        views = [SMALL_VIEW, *views]
        decoded = self._files.enter_context(decode(task.images, views))
        self._levels = decoded.levels
        task = readable_part(task, decoded.kept)
        order = _stratified_order(task, decoded.pixels(SMALL_VIEW).keys, seed)
        self.task = task.select(order)
        self._pixels = {view: decoded.pixels(view).select(order) for view in views}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def prepare(self, views: Iterable[View]) -> None:
        """Decode any views that are missing, all in one pass."""
        if missing := [view for view in views if view not in self._pixels]:
            decoded = decode(self.task.images, missing, levels=self._levels)
            self._files.enter_context(decoded)
            if len(decoded.kept) < len(self.task):
                raise Task2VecError(f"{self.task.name} changed while it was being read. Run again.")
            self._pixels |= {view: decoded.pixels(view) for view in missing}

    def pixels(self, view: View) -> Pixels:
        """Return the images in one view."""
        self.prepare([view])
        return self._pixels[view]

    @cached_property
    def labelling(self) -> Labelling:
        """The labels, with the copies of an image in one group."""
        groups = copy_groups(self._pixels[SMALL_VIEW], self.task.groups)
        if not groups.any():
            raise Task2VecError(
                f"All images of {self.task.name} are copies of one, or of one group, so none can "
                "be held out. Give images that differ, from two groups or more."
            )
        return Labelling.of(self.task.targets, self.task.type, metric=self._metric, groups=groups)

    @property
    def can_verify(self) -> bool:
        """Whether any image, once its group is held out, has others of its class to learn from."""
        return self.task.type != "classification" or self.labelling.groups_by_class.max() > 1

    @property
    def fingerprint(self) -> str:
        """A hash of the images and their labels."""
        parts = (self._pixels[SMALL_VIEW].keys, self.task.targets)
        content = b"".join([self.task.type.encode(), *(part.tobytes() for part in parts)])
        return hashlib.sha256(content).hexdigest()

    def score(self, expert: Expert, scorer: Scorer, images: int) -> Score | None:
        """Score an expert on the first images, or report why it cannot run."""
        labelling = self.labelling.first(images)
        pixels = self.pixels(expert.preprocessing.view).select(np.arange(images))
        try:
            return scorer(self._features(expert, pixels), labelling)
        except (Task2VecError, RuntimeError, OSError) as error:
            self.skipped[expert.name] = str(error).splitlines()[0]
            logger.warning("Skipped %s: %s", expert.name, self.skipped[expert.name])
            return None

    def _features(self, expert: Expert, pixels: Pixels) -> Tensor:
        cache = Cache(expert.weights_hash, expert.arch, expert.preprocessing, self._compute)
        keys = [key.tobytes() for key in pixels.keys]
        known = cache.get(keys)
        if missing := {key: row for row, key in enumerate(keys) if key not in known}:
            extractor = self._load(expert)
            fresh = extractor.features(pixels, np.array([*missing.values()]), expert.name).cpu()
            if not fresh.isfinite().all():
                raise Task2VecError("its features are NaN or infinite. Check its weights.")
            computed = {key: row.tobytes() for key, row in zip(missing, fresh.numpy(), strict=True)}
            cache.put(computed)
            known |= computed
        else:
            self._zoo.check(expert.name)
        joined = bytearray().join(known[key] for key in keys)
        return torch.frombuffer(joined, dtype=torch.float32).view(len(keys), -1)

    def embedding(self, most_images: int, *, quick: bool = False) -> Embedding:
        """Embed the first images as the zoo's tasks are, of which it must have one.

        With ``quick``, the default method, whose noise is least, visits fewer of them.
        """
        spec = self._zoo.spec
        assert spec is not None
        rows = np.arange(len(self.task))[:most_images]
        task, pixels = self.task.select(rows), self.pixels(View(spec.image_size)).select(rows)
        # To ask for all images would also turn off the sketches.
        fewer = visited_images(most_images)
        visits = fewer if quick and spec.method == "fisher" and fewer < len(rows) else None
        cache = Cache(spec, self._compute, self._seed, visits)
        key = hashlib.sha256(self.fingerprint.encode() + pixels.keys.tobytes()).digest()
        if stored := cache.get([key]).get(key):
            embedding = Embedding.from_bytes(stored)
            return replace(embedding, task=replace(embedding.task, name=task.name))
        embedder = self._zoo.embedder(
            device=str(self._compute.device), precision=self._compute.precision
        )
        features = embedder.probe.features(pixels)
        embedding = embedder.embed_features(
            task, pixels, rows, features, fisher_samples=visits, seed=self._seed
        )
        cache.put({key: embedding.to_bytes()})
        return embedding


def _stratified_order(task: Task, keys: NDArray[np.uint64], seed: int) -> NDArray[np.intp]:
    """Shuffle by content, and spread each class evenly from the start."""
    by_content = np.argsort(keys, kind="stable")
    shuffled = by_content[np.random.default_rng(seed).permutation(len(task))]
    if task.type != "classification":
        return shuffled
    classes = task.targets[shuffled]
    sizes = np.bincount(classes)
    rank = np.empty(len(task))
    rank[np.argsort(classes, kind="stable")] = np.arange(len(task)) - np.repeat(
        np.cumsum(sizes) - sizes, sizes
    )
    # Two of each class come first, since a class of one can never be predicted from the others.
    return shuffled[np.argsort(np.maximum(rank - 1, 0) / sizes[classes], kind="stable")]
