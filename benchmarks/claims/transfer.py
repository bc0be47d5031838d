"""The claims about errors, on the selection benchmark's targets and one-architecture zoo."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from benchmarks.claims.statistics import mean_of, resampled, spearman
from benchmarks.common import markdown
from benchmarks.selection.__main__ import SETTINGS, results
from benchmarks.selection.bench import Bench
from benchmarks.selection.experts import IMAGENET
from benchmarks.selection.fine_tuning import SIZE, leaders, tuned_error, tuned_targets
from benchmarks.selection.protocol import SIZES, Target
from benchmarks.selection.selectors import ALL_ROWS
from task2vec import distance
from task2vec.zoo.reports.chart import BLUE, GREY, ORANGE, Chart, add_legend, new_axes

_RANDOM_EXPERTS = 1


def frozen_error(bench: Bench, expert: str, target: Target, size: int = SIZE) -> float:
    return float(bench.measured.mistakes(expert, target, size).mean())


def difficulty(bench: Bench) -> dict[str, Chart]:
    targets = bench.protocol.targets
    embeddings = [bench.small_probe.get(target, SIZE) for target in targets]
    errors = np.array([frozen_error(bench, IMAGENET, target) for target in targets])
    norms = np.array([embedding.norm for embedding in embeddings])
    predictors = {
        "the norm": norms,
        "the number of classes": np.array([e.task.outputs for e in embeddings]),
    }
    datasets = [target.dataset for target in targets]
    rows = [
        [name, resampled(lambda rows, x=values: spearman(x[rows], errors[rows]), datasets)]
        for name, values in predictors.items()
    ]
    markdown([f"{len(targets)} targets", "rank correlation with test error"], rows)
    axes = new_axes(3.4)
    axes.plot(norms, errors, "o", color=BLUE, markersize=4)
    axes.set(xlabel="norm of the embedding", ylabel="test error")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return {"difficulty": Chart("Norm and difficulty", "", axes)}


def transfer(bench: Bench) -> dict[str, Chart]:
    """An expert's gain is ImageNet's error less its own, with both treated alike."""
    names, random = list(bench.experts.tasks), np.random.default_rng(0)

    def points(target: Target, experts: list[str], error) -> np.ndarray:
        query = bench.small_probe.get(target, SIZE)
        origins = [bench.small_probe.get(bench.experts.tasks[e], ALL_ROWS) for e in experts]
        gains = [error(bench, IMAGENET, target) - error(bench, e, target) for e in experts]
        return np.array([[distance(origin, query, asymmetric=True) for origin in origins], gains])

    def some(target: Target) -> list[str]:
        first = [name for name in leaders(bench, target, SIZE) if name != IMAGENET]
        others = random.permutation([name for name in names if name not in first])
        return [*first, *others[:_RANDOM_EXPERTS]]

    ways = {
        "fine-tuned": {t: points(t, some(t), tuned_error) for t in tuned_targets(bench)},
        "frozen": {t: points(t, names, frozen_error) for t in bench.protocol.targets},
    }
    rows = []
    for way, found in ways.items():
        pairs, datasets = list(found.values()), [target.dataset for target in found]
        within = mean_of(np.array([spearman(*pair) for pair in pairs]), datasets)
        pooled = resampled(
            lambda rows, p=pairs: spearman(*np.hstack([p[r] for r in rows])), datasets
        )
        rows.append([way, f"{len(pairs)}, {np.hstack(pairs).shape[1]:,}", within, pooled])
    markdown(["experts", "targets, pairs", "rank correlation within a target", "over all"], rows)
    axes = new_axes(3.6)
    frozen, tuned = (np.hstack(list(ways[way].values())) for way in ("frozen", "fine-tuned"))
    marks = [
        (axes.plot(*frozen, ".", color=GREY, markersize=2)[0], "frozen"),
        (axes.plot(*tuned, "o", color=ORANGE, markersize=4)[0], "fine-tuned"),
    ]
    axes.set(xlabel="d_asym from the expert's task", ylabel="accuracy above ImageNet's")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    add_legend(axes, marks)
    return {"transfer": Chart("Distance and transfer", "", axes)}


def sample_size(bench: Bench) -> dict[str, Chart]:
    """The fine-tuned "best" is the expert that is best frozen: tuning them all costs too much."""
    cells = results(bench, SETTINGS[0], ["recommend"])["recommend"]
    cell = {(each["target"], each["size"]): each for each in cells}

    def frozen(target: Target, size: int) -> list[float]:
        own = cell[target.name, size]
        return [own["best"], own["first"], frozen_error(bench, IMAGENET, target, size)]

    def tuned(target: Target, size: int) -> list[float]:
        order = cell[target.name, size]["order"]
        best = min(order, key=lambda expert: frozen_error(bench, expert, target, size))
        return [tuned_error(bench, expert, target, size) for expert in (best, order[0], IMAGENET)]

    axes, rows, marks = new_axes(3.9), [], []
    for way, errors_of, targets, line in (
        ("frozen", frozen, bench.protocol.targets, "o-"),
        ("fine-tuned", tuned, tuned_targets(bench)[::3], "s--"),
    ):
        errors = 100 * np.array([[errors_of(target, size) for target in targets] for size in SIZES])
        counts = [np.mean([len(target.rows[:size]) for target in targets]) for size in SIZES]
        datasets = [target.dataset for target in targets]
        for count, own in zip(counts, errors, strict=True):
            gain = mean_of(own[:, 2] - own[:, 1], datasets)
            means = (f"{mean:.1f}" for mean in own.mean(0))
            rows.append([f"{way}, {len(targets)} targets", f"{count:.0f}", *means, gain])
        looks = {"best": GREY, "chosen": ORANGE, "ImageNet": BLUE}
        for (who, colour), means in zip(looks.items(), errors.mean(1).T, strict=True):
            marks.append((axes.plot(counts, means, line, color=colour)[0], f"{who}, {way}"))
    markdown(["test error, %", "mean images", *looks, "points gained by choosing"], rows)
    axes.set(xlabel="training images", ylabel="test error, %")
    add_legend(axes, marks, 2)
    return {"sample-size": Chart("Error against sample size", "", axes)}
