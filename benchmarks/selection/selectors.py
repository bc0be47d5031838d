"""The ways to order a zoo's experts for a target. None is given the target's test rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

import numpy as np

from benchmarks.selection.bench import Bench
from benchmarks.selection.embeddings import Embeddings
from benchmarks.selection.protocol import SIZES, Target
from task2vec import distance
from task2vec.distances import richness, symmetric_distance
from task2vec.embedding import Embedding
from task2vec.zoo.examination import visited_images
from task2vec.zoo.expert import Expert
from task2vec.zoo.model2vec import Evidence, Model, fit_model
from task2vec.zoo.placing import far_distance
from task2vec.zoo.race import race
from task2vec.zoo.shortlist import Placement, embedded_images, embedding_macs, entrants

ALL_ROWS = max(SIZES)


@dataclass(frozen=True)
class Choice:
    """Experts in order, and the work that it took.

    Attributes:
        images: how many images each expert had to see.
        embedding: the method by which the target had to be embedded, on how many rows, and with
            how many visits, if not the probe's usual number.
        interval: what is stated for the first expert's accuracy.
    """

    order: Sequence[str]
    images: Mapping[str, int] = field(default_factory=dict)
    embedding: tuple[str, int] | tuple[str, int, int] | None = None
    interval: tuple[float, float] | None = None


@dataclass(eq=False)
class Situation:
    """A zoo as the targets of one data set meet it. It has learned from the other sets alone.

    Attributes:
        known_size: how many rows of each of the other sets' targets the zoo has embedded.
        origin_size: the same for each expert's training task.
    """

    bench: Bench
    experts: Sequence[Expert]
    dataset: str
    probe: Embeddings
    known_size: int = ALL_ROWS
    origin_size: int = ALL_ROWS

    def __post_init__(self) -> None:
        self.names = [expert.name for expert in self.experts]
        self.known = [t for t in self.bench.protocol.targets if t.dataset != self.dataset]
        self.fixed_order = cache(self._fixed_order)

    def origin(self, expert: Expert, method: str = "fisher"):
        """Return the embedding of an expert's training task, if it has one."""
        cut = self.bench.experts.tasks.get(expert.name)
        return cut and self.probe.get(cut, self.origin_size, method)

    @cached_property
    def evidence(self) -> Evidence:
        """What `zoo evaluate` would have stored."""
        origins = [self.origin(expert) for expert in self.experts]
        score = partial(self.bench.measured.cross_validated, images=ALL_ROWS)
        return Evidence(
            np.stack([self.probe.get(task, self.known_size).fisher for task in self.known]),
            np.array([task.dataset for task in self.known]),
            1 - np.array([[score(name, task).value for name in self.names] for task in self.known]),
            [origin and origin.fisher for origin in origins],
            np.array([richness(origin) if origin else 0 for origin in origins]),
        )

    @cached_property
    def model(self) -> Model:
        return fit_model(self.evidence)[0]

    @cached_property
    def _tasks(self) -> np.ndarray:
        own = [origin for origin in self.evidence.origins if origin is not None]
        return np.stack([*own, *self.evidence.tasks])

    @cached_property
    def _far_distance(self) -> float:
        return far_distance(self._tasks[:: -(-len(self._tasks) // 24)])

    def is_far(self, query: Embedding) -> bool:
        return symmetric_distance(query.fisher, self._tasks).min() > self._far_distance

    def _fixed_order(self, size: int) -> list[str]:
        def mean_error(name: str) -> float:
            return np.mean([self.bench.measured.mistakes(name, t, size).mean() for t in self.known])

        return sorted(self.names, key=mean_error)


Selector = Callable[[Situation, Target, int], Choice]


def best_fixed(zoo: Situation, target: Target, size: int) -> Choice:
    return Choice(zoo.fixed_order(size))


def generalist(zoo: Situation, target: Target, size: int) -> Choice:
    broad = {expert.name for expert in zoo.experts if expert.generalist}
    return Choice(sorted(zoo.fixed_order(size), key=lambda name: name not in broad))


def on_all(score: Callable[[Situation, str, Target, int], float]) -> Selector:
    def select(zoo: Situation, target: Target, size: int) -> Choice:
        # Ties go to the generalists, as in a zoo that has not been fitted.
        names = [expert.name for expert in Placement().ordered(zoo.experts)]
        order = sorted(names, key=lambda name: -score(zoo, name, target, size))
        return Choice(order, dict.fromkeys(order, len(target.rows[:size])))

    return select


def _plain_placement(zoo: Situation, query: Embedding, alpha: bool) -> Placement:
    method = query.spec.method
    origins = {expert.name: zoo.origin(expert, method) for expert in zoo.experts if expert.task}
    apart = partial(distance, asymmetric=alpha)
    return Placement({name: apart(origin, query) for name, origin in origins.items()})


def _fitted_placement(zoo: Situation, query: Embedding) -> Placement:
    distances = zoo.model.distances(query.fisher[None])[0]
    return Placement(dict(zip(zoo.names, distances.tolist(), strict=True)), zoo.names)


def by_distance(method: str, *, alpha: bool = False) -> Selector:
    def select(zoo: Situation, target: Target, size: int) -> Choice:
        ordered = _plain_placement(zoo, zoo.probe.get(target, size, method), alpha).ordered(
            zoo.experts
        )
        return Choice([expert.name for expert in ordered], embedding=(method, size))

    return select


def model2vec(zoo: Situation, target: Target, size: int) -> Choice:
    ordered = _fitted_placement(zoo, zoo.probe.get(target, size)).ordered(zoo.experts)
    return Choice([expert.name for expert in ordered], embedding=("fisher", size))


def shortlist(
    *, fitted: bool = True, widens: bool = False, most_params: float = np.inf
) -> Selector:
    """With ``widens``, this is `recommend`. Without, it verifies a fifth of the zoo and no more."""

    def select(zoo: Situation, target: Target, size: int) -> Choice:
        embedded = min(size, embedded_images(zoo.bench.measured.labelling(target).matrix.shape[1]))
        visits = visited_images(embedded)
        query = zoo.probe.get(target, embedded, "fisher", visits)
        placement = _fitted_placement(zoo, query) if fitted else _plain_placement(zoo, query, True)
        experts = placement.ordered([e for e in zoo.experts if e.parameters <= most_params])
        spare = embedding_macs(query, len(target.rows[:size]))
        far = widens and zoo.is_far(query)
        chosen = entrants(experts, placement, far=far, spare_macs=spare if widens else 0)
        results = race(
            [expert.name for expert in chosen],
            zoo.bench.measured.rounds(target, size),
            lambda name, images: zoo.bench.measured.cross_validated(name, target, images),
            distances=placement.distances,
        )
        images = {result.name: result.images for result in results}
        order = [*images, *(expert.name for expert in experts if expert.name not in images)]
        return Choice(order, images, ("fisher", embedded, visits), results[0].score.interval)

    return select


SELECTORS: dict[str, Selector] = {
    "always the generalist": generalist,
    "best fixed expert": best_fixed,
    "LogME on all": on_all(lambda zoo, *cell: zoo.bench.measured.logme(*cell)),
    "probe on all, by accuracy": on_all(
        lambda zoo, *c: zoo.bench.measured.cross_validated(*c).value
    ),
    "probe on all": on_all(lambda zoo, *c: zoo.bench.measured.cross_validated(*c).merit),
    "d_sym, mean features": by_distance("domain"),
    "d_sym, fisher": by_distance("fisher"),
    "d_asym": by_distance("fisher", alpha=True),
    "Model2Vec": model2vec,
    "shortlist, unfitted": shortlist(fitted=False),
    "shortlist": shortlist(),
    "recommend": shortlist(widens=True),
}
