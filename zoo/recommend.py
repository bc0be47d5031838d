"""From a task to a ranking: the distance shortlists, and the user's own images decide."""

import logging
import math
import time
from collections.abc import Collection, Sequence

from task2vec.embedding import Embedding
from task2vec.errors import Task2VecError, unknown_choice
from task2vec.files import PathLike
from task2vec.fisher import comparison
from task2vec.tasks import Source, read_task
from task2vec.tasks.parts import sample_task
from task2vec.zoo.expert import Expert
from task2vec.zoo.placing import far_distance, place_experts, typical_tasks
from task2vec.zoo.ranking import Entry, Ranking
from task2vec.zoo.shortlist import Placement, embedded_images
from task2vec.zoo.zoo import Zoo, open_zoo

logger = logging.getLogger(__name__)

VERIFY = ("none", "shortlist", "all")
_USUAL_METRICS = {"classification": "accuracy", "multi-label": "auc", "regression": "r2"}
# With a time budget, so many images a second are embedded: about a quarter of it, on a CPU.
_EMBEDDED_EACH_SECOND, _FEWEST_EMBEDDED = 5, 60


def recommend(
    source: Source | Embedding,
    *,
    zoo: Zoo | PathLike | None = None,
    label: str | Sequence[str] | None = None,
    type: str | None = None,
    group: str | None = None,
    verify: str = "shortlist",
    scorer: str = "linear-probe",
    metric: str | None = None,
    top: int | None = None,
    among: Collection[str] | None = None,
    max_params: float | None = None,
    time_budget: float | None = None,
    max_samples: int | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
) -> Ranking:
    """Rank a zoo's experts for a data set, or by distance alone for an embedding.

    Args:
        group: a column whose values, such as patients, are never split between folds.
        verify: which experts are scored on the images: "none", "shortlist" or "all".
        among: rank only the experts of these names.
        max_params: leave out experts with more parameters.
        time_budget: seconds after which no further expert is started.
    """
    if verify not in VERIFY:
        raise unknown_choice("--verify", verify, VERIFY)
    for name, value in (("--top", top), ("--time-budget", time_budget)):
        if value is not None and not 0 < value < math.inf:
            raise Task2VecError(f"{name} must be above 0, not {value}.")
    deadline = time.monotonic() + (time_budget or math.inf)
    zoo = open_zoo(zoo)
    experts = _eligible(zoo, among, max_params)
    if given := comparison.given_embedding(source):
        comparison.warn_of_unused({"label": label, "type": type, "group": group, "metric": metric})
        if verify == "all":
            raise Task2VecError("An embedding has no images to verify on. Give the data set.")
        ranking, _ = _by_distance(zoo, experts, given, _USUAL_METRICS[given.task.type])
        return ranking.first(top)
    assert not isinstance(source, Embedding)
    task = read_task(source, label=label, type=type, group=group)

    from task2vec.devices import choose_compute
    from task2vec.features.labelling import choose_metric
    from task2vec.features.scorers import SCORERS
    from task2vec.zoo.examination import Examination
    from task2vec.zoo.verification import first_views, verified

    if scorer not in SCORERS:
        raise unknown_choice("scorer", scorer, SCORERS)
    task = sample_task(task, max_samples, seed)
    choose_metric(task.targets, task.type, metric)  # Refuses a wrong one before the slow work.
    compute = choose_compute(device, precision)
    views = first_views(zoo, [] if verify == "none" else experts)
    with Examination(zoo, task, views, compute, metric=metric, seed=seed) as exam:
        metric = choose_metric(exam.task.targets, task.type, metric)
        ranking = Ranking(task.name, metric, _entries(experts, Placement()), zoo)
        placement = Placement()
        if zoo.spec:
            most = len(task) if verify == "none" else embedded_images(len(task.outputs))
            if time_budget:
                most = min(most, max(_FEWEST_EMBEDDED, int(_EMBEDDED_EACH_SECOND * time_budget)))
            embedding = exam.embedding(most, quick=verify != "none")
            ranking, placement = _by_distance(zoo, experts, embedding, metric)
        if verify != "none" and not exam.can_verify:
            logger.warning(
                "%s: no expert is verified, since each class has only one image, or one group of "
                "them. Add images.",
                task.name,
            )
        elif verify != "none":
            ranking = verified(ranking, placement, exam, scorer, verify == "all", deadline)
    return ranking.first(top)


def _eligible(zoo: Zoo, among: Collection[str] | None, max_params: float | None) -> list[Expert]:
    experts = zoo.experts() if among is None else [zoo.expert(name) for name in among]
    if not experts:
        raise Task2VecError(f"The zoo in {zoo.folder} has no experts. Add one with `zoo add`.")
    small = [e for e in experts if max_params is None or e.parameters <= max_params]
    if not small:
        smallest = min(expert.parameters for expert in experts)
        raise Task2VecError(
            f"No expert has at most {max_params:,.0f} parameters; the smallest has {smallest:,}. "
            "Raise --max-params."
        )
    return small


def _by_distance(
    zoo: Zoo, experts: Sequence[Expert], embedding: Embedding, metric: str
) -> tuple[Ranking, Placement]:
    nearest = next(iter(zoo.similar(embedding, top=1)), None)
    placement = place_experts(zoo, experts, embedding)
    far = nearest is not None and nearest.distance > far_distance(typical_tasks(zoo))
    entries = _entries(experts, placement)
    return Ranking(embedding.task.name, metric, entries, zoo, embedding, nearest, far), placement


def _entries(experts: Sequence[Expert], placement: Placement) -> list[Entry]:
    return [Entry(e, placement.distances.get(e.name)) for e in placement.ordered(experts)]
