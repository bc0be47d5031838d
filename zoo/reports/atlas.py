"""Some tasks, their distances, and where they lie on a map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from task2vec.distances import Distances, distances_among, distances_to
from task2vec.embedding import Vector
from task2vec.zoo.zoo import Zoo

MOST_TASKS = 2000
# Pairs of tasks times filters: about a second. Beyond it, a sample of the filters is used.
_MOST_COMPARISONS = 600_000_000
_FEWEST_FILTERS = 512
# t-SNE keeps neighbourhoods, and with fewer tasks there are none.
_FEWEST_FOR_TSNE = 12


@dataclass(frozen=True, eq=False)
class Atlas:
    """What the pictures of tasks are drawn from.

    Attributes:
        groups: what colours each task, such as its data set; "" if nothing does.
        vectors: (tasks, filters).
        total: how many tasks there are, of which these may be a sample.
    """

    names: Sequence[str]
    groups: Sequence[str]
    vectors: Vector
    total: int

    @classmethod
    def of(cls, zoo: Zoo, keeping: Sequence[str] = ()) -> "Atlas":
        """Read a zoo's tasks: of a very large one, an even sample and those in ``keeping``."""
        with zoo.store.reading() as records:
            keys, origins = records.task_keys(), records.task_origins()
            everyone = list(keys)
            spaced = np.linspace(0, len(keys) - 1, min(len(keys), MOST_TASKS)).round().astype(int)
            names = list(dict.fromkeys([*(everyone[place] for place in spaced), *keeping]))
            vectors = records.fishers(map(keys.__getitem__, names)) if names else np.empty((0, 0))
        groups = [origins[name].dataset or "" for name in names]
        return cls(names, groups, vectors.astype(np.float32, copy=False), len(keys))

    @cached_property
    def filters(self) -> NDArray[np.intp]:
        """The filters from which distances are computed."""
        pairs = len(self.names) ** 2 // 2 + 1
        count = max(_FEWEST_FILTERS, _MOST_COMPARISONS // pairs)
        return np.sort(np.random.default_rng(0).permutation(self.vectors.shape[1])[:count])

    @cached_property
    def _compared(self) -> Vector:
        return np.ascontiguousarray(self.vectors[:, self.filters])

    @cached_property
    def distances(self) -> Distances:
        """(tasks, tasks) ``d_sym``."""
        return distances_among(self._compared)

    def distances_from(self, vector: Vector) -> Distances:
        """Return the (tasks,) ``d_sym`` of another vector."""
        return distances_to(vector[self.filters], self._compared)

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The tasks as the leaves of their tree of average linkage."""
        from scipy.cluster.hierarchy import leaves_list, linkage

        pairs = self.distances[np.triu_indices(len(self.names), 1)]
        return leaves_list(linkage(pairs, "average"))

    @cached_property
    def points(self) -> NDArray[np.float64]:
        """(tasks, 2) places: by classical scaling, and from there by t-SNE if there are enough."""
        from scipy.linalg import eigh

        # d_sym grows as the square of a small change, so its root is the length.
        count, squares = len(self.names), self.distances
        centred = squares - squares.mean(0) - squares.mean(1, keepdims=True) + squares.mean()
        values, axes = eigh(-centred / 2, subset_by_index=(count - 2, count - 1))
        points = (axes * values.clip(0) ** 0.5)[:, ::-1]
        if count < _FEWEST_FOR_TSNE or not points[:, 1].any():
            return points
        from sklearn.manifold import TSNE

        start = 1e-4 * points / points[:, 0].std()
        options = {"metric": "precomputed", "max_iter": 500, "random_state": 0}
        tsne = TSNE(perplexity=min(30, count / 5), init=start, **options)
        return tsne.fit_transform(squares**0.5).astype(np.float64)

    def caveats(self) -> list[str]:
        """Return how the pictures fall short of all the tasks and all the filters."""
        notes = []
        if len(self.names) < self.total:
            notes.append(f"An even sample of {len(self.names):,} of {self.total:,} tasks is shown.")
        if len(self.filters) < self.vectors.shape[1]:
            notes.append(
                f"Distances are estimated from {len(self.filters):,} of the "
                f"{self.vectors.shape[1]:,} filters."
            )
        return notes
