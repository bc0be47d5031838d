"""Successive halving: every entrant sees a few images, and only the leaders see them all."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from task2vec.features.metrics import Score

# A smaller first round saves time, but drops the best expert too often.
_FEWEST_IMAGES = 125
_FEWEST_FOR_EACH_OUTPUT = 5
_FEWEST_OUTSIDE_A_GROUP = 24
# On n images, a distance d beyond the nearest expert's multiplies a loss by exp(10 d / n).
# It grows no further below so many images, or it would overrule clear wins on tiny tasks.
_PRIOR_STRENGTH, _PRIOR_IMAGES = 10, 48


@dataclass(frozen=True)
class Result:
    """An entrant's score on the most images that it saw."""

    name: str
    images: int
    score: Score


def round_sizes(groups: NDArray[np.intp], outputs: int) -> list[int]:
    """Return how many images each round uses: twice those of the round before, ending with all.

    ``groups`` (images,) are held out whole, so a round that is nearly all one group is left out.
    """
    fewest = max(_FEWEST_IMAGES, _FEWEST_FOR_EACH_OUTPUT * outputs)
    halvings = math.floor(math.log2(len(groups) / fewest))
    early = (len(groups) >> step for step in range(halvings, 0, -1))
    mixed = (n for n in early if n - np.bincount(groups[:n]).max() >= _FEWEST_OUTSIDE_A_GROUP)
    return [*mixed, len(groups)]


def race(
    entrants: Sequence[str],
    sizes: Sequence[int],
    judge: Callable[[str, int], Score | None],
    *,
    distances: Mapping[str, float] | None = None,
    reserves: Iterable[str] = (),
    deadline: float = math.inf,
) -> list[Result]:
    """Return the results, best first: by the round reached, then by the score in it.

    Args:
        entrants: the most promising first, since ties and the deadline favour those.
        judge: scores an entrant on the first so many images; ``None`` if it cannot run.
        distances: from the task, where known. They settle near ties, more so on few images.
        reserves: who takes the place of an entrant that cannot run the first round.
        deadline: on ``time.monotonic``'s clock. No pass starts after it, once there is a result.
    """
    results: dict[str, Result] = {}
    running, waiting = list(entrants), iter(reserves)
    distances = distances or {}
    nearest = min(distances.values(), default=0)
    for size in sizes:
        finished = []
        for name in running:
            if results and time.monotonic() > deadline:
                return _standings(results.values())
            if score := judge(name, size):
                beyond = distances.get(name, nearest) - nearest
                doubt = _PRIOR_STRENGTH * beyond / max(size, _PRIOR_IMAGES)
                results[name] = Result(name, size, score.doubted(doubt))
                finished.append(results[name])
            elif results.pop(name, None) is None and (reserve := next(waiting, None)):
                running.append(reserve)
        running = _survivors(_best_first(finished))
    return _standings(results.values())


def _best_first(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda result: (-result.images, -result.score.merit))


def _standings(results: Iterable[Result]) -> list[Result]:
    """Order the results, and make their values agree with that order.

    Neighbours of one round that disagree share their mean. One that left earlier, and was lucky on
    its fewer images, gets no more than those that beat it.
    """
    standings: list[Result] = []
    for _, same_round in groupby(_best_first(results), key=lambda result: result.images):
        ranked = list(same_round)
        values = isotonic_regression([r.score.value for r in ranked], increasing=False).x
        ceiling = standings[-1].score.value if standings else math.inf
        standings += [
            replace(result, score=replace(result.score, value=min(float(value), ceiling)))
            for result, value in zip(ranked, values, strict=True)
        ]
    return standings


def _survivors(ranked: Sequence[Result]) -> list[str]:
    """Keep the better half, less any that have clearly lost; but two, as learning curves cross."""
    half = ranked[: math.ceil(len(ranked) / 2)]
    close = [
        result
        for result in half[2:]
        if result.score.influence is None or not ranked[0].score.beats(result.score)
    ]
    return [result.name for result in (*ranked[:2], *close)]
