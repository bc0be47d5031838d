"""The figures that there are of a zoo, and of a recommendation."""

from collections.abc import Callable
from functools import cached_property, partial

from task2vec.files import PathLike
from task2vec.zoo.ranking import Ranking
from task2vec.zoo.reports.atlas import Atlas
from task2vec.zoo.reports.chart import Chart
from task2vec.zoo.reports.outcomes import Outcomes, error_spread
from task2vec.zoo.reports.ranking_charts import fisher_by_layer, score_by_size, score_by_speed
from task2vec.zoo.reports.task_charts import NEIGHBOURS, heat_map, task_map
from task2vec.zoo.zoo import Zoo, open_zoo

Subject = Zoo | Ranking | PathLike | None


class Gallery:
    """Draws any figure of its subject, and reads from the zoo only what that figure needs."""

    def __init__(self, subject: Subject) -> None:
        self.ranking = subject if isinstance(subject, Ranking) else None
        zoo = subject.zoo if isinstance(subject, Ranking) else subject
        self.zoo = open_zoo(zoo)
        self._embedding = self.ranking.embedding if self.ranking else None

    @cached_property
    def atlas(self) -> Atlas:
        """The zoo's tasks, among them those nearest to the ranked one."""
        near = self.zoo.similar(self._embedding, top=NEIGHBOURS) if self._embedding else []
        return Atlas.of(self.zoo, [neighbour.task for neighbour in near])

    @cached_property
    def outcomes(self) -> Outcomes:
        """The errors that were measured in the zoo."""
        return Outcomes.of(self.zoo)

    @property
    def figures(self) -> dict[str, Callable[[], Chart]]:
        """Each figure's name, and what draws it."""
        if self.ranking is None:
            return {
                "map": lambda: task_map(self.atlas),
                "distances": lambda: heat_map(self.atlas),
                "errors": lambda: error_spread(self.outcomes),
            }
        return {
            "size": partial(score_by_size, self.ranking),
            "speed": partial(score_by_speed, self.ranking),
            "map": lambda: task_map(self.atlas, self._embedding),
            "layers": partial(fisher_by_layer, self.ranking),
        }
