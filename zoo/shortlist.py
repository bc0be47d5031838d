"""Which experts are worth verifying on the user's images."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from task2vec.embedding import Embedding
from task2vec.zoo.expert import Expert

_FEWEST, _MOST, _SHARE = 3, 12, 5
_EMBEDDED_IMAGES, _EMBEDDED_FOR_EACH_OUTPUT = 200, 3
# Multiply-accumulates to embed one pixel: about two passes of a ResNet-34.
_EMBEDDING_MACS = 2 * 3.7e9 / 224**2


@dataclass(frozen=True)
class Placement:
    """Where a zoo's experts stand from one task.

    Attributes:
        distances: of each expert that has one. In a large zoo, far experts have none.
        fitted: the experts that Model2Vec has placed.
    """

    distances: Mapping[str, float] = field(default_factory=dict)
    fitted: Collection[str] = ()

    def ordered(self, experts: Sequence[Expert]) -> list[Expert]:
        """Sort by distance. Of experts without one, generalists come first, the largest first."""

        def key(expert: Expert) -> tuple[float, bool, int]:
            distance = self.distances.get(expert.name, float("inf"))
            return distance, not expert.generalist, -expert.parameters

        return sorted(experts, key=key)


def shortlist_size(experts: int) -> int:
    """Return a fifth of the zoo, within bounds."""
    return min(max(_FEWEST, experts // _SHARE), _MOST)


def choose_shortlist(experts: Sequence[Expert], placement: Placement, size: int) -> list[Expert]:
    """Return the nearest experts, with those that always join, in the order of their distance.

    The best generalist joins, and takes one of the ``size`` places. Beyond them join every expert
    that nothing else can judge, and the nearest of those that came after a fit.
    """
    ordered = placement.ordered(experts)
    placed = [e for e in ordered if e.task is not None or e.name in placement.fitted]
    generalist = [expert for expert in ordered if expert.generalist][:1]
    nearest = [expert for expert in placed if expert not in generalist][: size - len(generalist)]
    newcomer = [expert for expert in placed if expert.name not in placement.fitted][:1]
    chosen = {expert.name for expert in (*generalist, *nearest, *newcomer)}
    passed_over = {expert.name for expert in placed} - chosen
    return [expert for expert in ordered if expert.name not in passed_over]


def entrants(
    experts: Sequence[Expert], placement: Placement, *, far: bool, spare_macs: float
) -> list[Expert]:
    """Return whom to verify: twice as many for a far task, and all if that adds little work."""
    size = shortlist_size(len(experts))
    chosen = choose_shortlist(experts, placement, 2 * size if far else size)
    extra = sum(expert.macs for expert in experts) - sum(expert.macs for expert in chosen)
    return placement.ordered(experts) if extra <= spare_macs else chosen


def embedded_images(outputs: int) -> int:
    """Return how many images are embedded to draw up a shortlist."""
    return max(_EMBEDDED_IMAGES, _EMBEDDED_FOR_EACH_OUTPUT * outputs)


def embedding_macs(embedding: Embedding, images: int) -> float:
    """Return about what an embedding cost, for each of a task's images."""
    return _EMBEDDING_MACS * embedding.spec.image_size**2 * embedding.task.images / images
