"""How good each way of choosing an expert is. Prints Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import lru_cache, partial
from itertools import product

import numpy as np

from benchmarks.common import cached, markdown, parser, seconds
from benchmarks.selection.bench import Bench
from benchmarks.selection.embeddings import Embeddings
from benchmarks.selection.experts import IMAGENET, STARTERS, task_of
from benchmarks.selection.protocol import DEVELOPMENT_SETS, PLANS, SETS_WITH_SERIES, Target
from benchmarks.selection.regret import Truth, with_interval
from benchmarks.selection.selectors import SELECTORS, Selector, Situation, by_distance
from task2vec.cli.process import tune_process
from task2vec.fisher.embedder import METHODS

# The generalists of each zoo, by the name of the protocol that it is measured on.
ZOOS = {"full": (IMAGENET,), "short": (IMAGENET, *STARTERS)}
SETTINGS = ("related experts present", "data set left out")
_TITLES = {"full": "One architecture", "short": "Mixed zoo"}
_HEADER = ["selector", "regret at 1", "regret at 3", "error ratio", "tau", "seconds"]
_METHODS_SIZE = 200


def situation(bench: Bench, setting: str, dataset: str) -> Situation:
    cuts = bench.protocol.expert_tasks
    names = [cut.name for cut in cuts if setting == SETTINGS[0] or cut.dataset != dataset]
    experts = [bench.record(name) for name in (*ZOOS[bench.protocol.name], *names)]
    return Situation(bench, experts, dataset, bench.small_probe, max(bench.protocol.sizes))


def judge(
    zoo: Situation, select: Selector | None, targets: Sequence[Target], sizes: Sequence[int]
) -> Iterator[dict]:
    """Yield a selector's result for each target of one data set. With none, a random choice's."""
    measured = zoo.bench.measured
    for target in (target for target in targets if target.dataset == zoo.dataset):
        for size in sizes:
            truth = Truth({name: measured.mistakes(name, target, size) for name in zoo.names})
            cell = {
                "target": target.name,
                "dataset": zoo.dataset,
                "marked": target.marked,
                "size": size,
            }
            if select is None:
                yield cell | truth.judge_random() | {"images": {}, "embedding": None}
            else:
                choice = select(zoo, target, size)
                yield cell | asdict(choice) | truth.judge(choice.order)


def results(bench: Bench, setting: str, selectors: Sequence[str]) -> dict[str, list]:
    found: dict[str, list] = {selector: [] for selector in selectors}
    zoo_of = lru_cache(maxsize=1)(partial(situation, bench, setting))

    def cells(dataset: str, name: str) -> list[dict]:
        return list(
            judge(
                zoo_of(dataset), SELECTORS.get(name), bench.protocol.targets, bench.protocol.sizes
            )
        )

    for dataset, name in product(PLANS, selectors):
        path = bench.folder / "results" / bench.protocol.name / setting / dataset / f"{name}.json"
        found[name] += cached(path, partial(cells, dataset, name))
    return found


def embedding_seconds(
    bench: Bench, probe: Embeddings, method: str, size: int, visits: int = 0
) -> float:
    def measure() -> float:
        target = next(target for target in bench.protocol.targets if target.name == "cifar10-0")
        task = task_of(bench.protocol, target, target.rows[:size])
        return seconds(partial(embedder.embed, task, fisher_samples=visits))

    embedder, visits = probe.embedder(method), visits or probe.visits(method)
    name = f"{method}-{embedder.view.size}-{size}-{visits}.json"
    return cached(bench.folder / "records" / name, measure)


def row(bench: Bench, probe: Embeddings, selector: str, cells: Sequence[dict]) -> list[str]:
    first, three, best = (np.array([c[key] for c in cells]) for key in ("first", "three", "best"))
    passes = [sum(n / bench.record(e).speed for e, n in c["images"].items()) for c in cells]
    embedding = cells[0]["embedding"]
    spent = np.mean(passes) + (embedding_seconds(bench, probe, *embedding) if embedding else 0)
    return [
        selector,
        with_interval(first - best),
        with_interval(three - best),
        f"{first.mean() / best.mean():.3f}",
        f"{np.mean([cell['tau'] for cell in cells]):.2f}",
        f"{spent:.1f}",
    ]


def coverage(bench: Bench, cells: Sequence[dict]) -> float:
    """Return how often the winner's interval holds its accuracy on the test rows."""
    targets: dict[str, Target] = {target.name: target for target in bench.protocol.targets}
    held = []
    for cell in cells:
        where = cell["order"][0], targets[cell["target"]], cell["size"]
        low, high = cell["interval"]
        held.append(low - 1e-9 <= 1 - bench.measured.mistakes(*where).mean() <= high + 1e-9)
    return float(np.mean(held))


def report(bench: Bench, found: dict[str, list]) -> None:
    for size in bench.protocol.sizes:
        print(f"### Up to {size:,} training images\n")
        at_size = {name: [c for c in cells if c["size"] == size] for name, cells in found.items()}
        markdown(
            _HEADER, [row(bench, bench.small_probe, name, cells) for name, cells in at_size.items()]
        )
        stated = at_size["recommend"]
        independent = [cell for cell in stated if cell["dataset"] not in SETS_WITH_SERIES]
        print(
            "The interval of `recommend` holds its winner's test accuracy for "
            f"{coverage(bench, stated):.0%} of the targets, and {coverage(bench, independent):.0%} "
            "of those without series.\n"
        )
    print("### Regret at 1 over all sizes\n")
    groups = {
        "all targets": lambda cell: True,
        "sets not used in development": lambda cell: cell["dataset"] not in DEVELOPMENT_SETS,
        "other labellings": lambda cell: cell["marked"],
    }
    rows = [
        [name, *(with_interval(_regret_by_target(filter(keep, cells))) for keep in groups.values())]
        for name, cells in found.items()
    ]
    markdown(["selector", *groups], rows)


def _regret_by_target(cells) -> list[float]:
    regrets: dict[str, list[float]] = {}
    for cell in cells:
        regrets.setdefault(cell["target"], []).append(cell["first"] - cell["best"])
    return [float(np.mean(values)) for values in regrets.values()]


def compare_methods(bench: Bench) -> None:
    """Rank by ``d_sym`` alone under each kind of embedding, with a probe that makes all cheap."""
    options = {"probe": bench.tiny_probe, "origin_size": _METHODS_SIZE}
    zoos = [replace(situation(bench, SETTINGS[0], dataset), **options) for dataset in PLANS]
    targets = bench.protocol.targets[::3]
    rows = []
    for method in METHODS:
        cells = [
            cell
            for zoo in zoos
            for cell in judge(zoo, by_distance(method), targets, [_METHODS_SIZE])
        ]
        rows.append(row(bench, bench.tiny_probe, f"d_sym, {method}", cells))
    print("## The methods of embedding\n")
    markdown(_HEADER, rows)


def main() -> None:
    arguments = parser(__doc__).parse_args()
    tune_process()
    full, short = (Bench(arguments.data, arguments.cache, short=each) for each in (False, True))
    for bench in (full, short):
        for setting in SETTINGS:
            print(f"## {_TITLES[bench.protocol.name]}, {setting}\n")
            report(bench, results(bench, setting, ["random", *SELECTORS]))
    compare_methods(full)


if __name__ == "__main__":
    main()
