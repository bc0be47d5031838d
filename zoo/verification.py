"""Scoring the shortlist on the user's own images."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

from task2vec.backbones import download_size
from task2vec.errors import Task2VecError
from task2vec.features.scorers import SCORERS
from task2vec.preprocessing import View
from task2vec.zoo.examination import Examination
from task2vec.zoo.expert import Expert
from task2vec.zoo.race import Result, race, round_sizes
from task2vec.zoo.ranking import Entry, Ranking
from task2vec.zoo.shortlist import Placement, embedding_macs, entrants
from task2vec.zoo.zoo import Zoo

logger = logging.getLogger(__name__)

# Up to here, making a view that is never used costs less than decoding the images again.
_MOST_VIEWS_AHEAD = 6


def first_views(zoo: Zoo, experts: Sequence[Expert]) -> list[View]:
    """Return the views to decode before the shortlist is known."""
    views = list(dict.fromkeys(expert.preprocessing.view for expert in experts))
    probe = [View(spec.image_size)] if (spec := zoo.spec) else []
    return probe + (views if len(views) <= _MOST_VIEWS_AHEAD else [])


def verified(
    ranking: Ranking,
    placement: Placement,
    exam: Examination,
    scorer: str,
    everyone: bool,
    deadline: float,
) -> Ranking:
    """Put the verified experts first, by their scores. The others keep their order."""
    entries = {entry.expert.name: entry for entry in ranking.entries}
    experts = [entry.expert for entry in ranking.entries]
    chosen = experts if everyone else _shortlist(ranking, placement, len(exam.task))
    _announce_downloads(chosen)
    exam.prepare(expert.preprocessing.view for expert in chosen)
    sizes = round_sizes(exam.labelling.groups, len(exam.task.outputs))
    names = [expert.name for expert in chosen]
    results = race(
        names,
        sizes[-1:] if everyone and deadline == math.inf else sizes,
        lambda name, images: exam.score(entries[name].expert, SCORERS[scorer], images),
        distances=None if everyone else placement.distances,
        reserves=[name for name in entries if name not in names],
        deadline=deadline,
    )
    if not results:
        name, reason = next(iter(exam.skipped.items()))
        raise Task2VecError(f"No expert could be verified. {name}: {reason}")
    leaders = [_scored(entries.pop(result.name), result, results[0]) for result in results]
    rest = [entry for name, entry in entries.items() if name not in exam.skipped]
    metric = scorer if results[0].score.interval is None else ranking.metric
    return replace(ranking, metric=metric, entries=leaders + rest, skipped=exam.skipped)


def _shortlist(ranking: Ranking, placement: Placement, images: int) -> list[Expert]:
    experts = [entry.expert for entry in ranking.entries]
    if not ranking.embedding:
        return experts
    spare = embedding_macs(ranking.embedding, images)
    chosen = entrants(experts, placement, far=ranking.far, spare_macs=spare)
    if ranking.far and len(chosen) < len(experts):
        logger.info("No task in the zoo is near, so the shortlist grows to %d.", len(chosen))
    return chosen


def _announce_downloads(experts: Sequence[Expert]) -> None:
    sizes = [size for e in experts if e.hub_name and (size := download_size(e.hub_name))]
    if len(sizes) > 1:
        logger.info(
            "The shortlist needs %d downloads, %.0f MB in all.", len(sizes), sum(sizes) / 1e6
        )


def _scored(entry: Entry, result: Result, best: Result) -> Entry:
    score = result.score
    comparable = result is not best and result.images == best.images and score.interval is not None
    tied = comparable and not best.score.beats(score)
    return replace(
        entry, score=score.value, interval=score.interval, images=result.images, tied=tied
    )
