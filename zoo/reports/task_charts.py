"""Pictures of tasks: their map, and their distances."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from task2vec.embedding import Embedding
from task2vec.zoo.reports.atlas import Atlas
from task2vec.zoo.reports.chart import (
    GREY,
    INK,
    Chart,
    NothingToDraw,
    Spot,
    add_legend,
    label,
    new_axes,
)

NEIGHBOURS = 3
_COLOURS = [colormaps["tab10"](index) for index in (0, 1, 2, 3, 4, 5, 6, 8, 9)]
_MARKS = [(colour, shape) for shape in "o^" for colour in _COLOURS]
_MOST_NAMED_POINTS = 12
_MOST_NAMED_ROWS = 32


def task_map(atlas: Atlas, newcomer: Embedding | None = None) -> Chart:
    """Draw each task as a point, near its neighbours by ``d_sym``."""
    _require_two(atlas)
    axes, points, groups = new_axes(4.8), atlas.points, np.array(atlas.groups)
    size = float(np.clip(2500 / len(points), 6, 36))
    counts = Counter(filter(None, atlas.groups)).most_common(len(_MARKS))
    coloured = sorted(group for group, count in counts if count > 1)

    def dots(places: np.ndarray, colour: Any, shape: str, area: float = size) -> Artist:
        return axes.scatter(places[:, 0], places[:, 1], area, color=colour, marker=shape, lw=0)

    rest = points[~np.isin(groups, coloured)]
    grey = dots(rest, GREY, "o")
    marks = [
        (dots(points[groups == group], *look), label(group))
        for group, look in zip(coloured, _MARKS, strict=False)
    ]
    if marks and len(rest):
        marks.append((grey, "others"))
    if len(points) <= _MOST_NAMED_POINTS:
        _name_points(axes, atlas)
    others = atlas.distances + np.diag(np.full(len(points), np.inf))
    spots = [
        Spot(x, y, [name, *_nearest(atlas, row)], name)
        for name, (x, y), row in zip(atlas.names, points.tolist(), others, strict=True)
    ]
    caption = "Near points are alike. Gaps between clusters mean little."
    if newcomer:
        spots.append(_land(axes, atlas, newcomer))
        star = dots(np.array([spots[-1][:2]]), INK, "*", 170)
        marks.append((star, label(newcomer.task.name)))
        caption += " Your task is the star, placed among its nearest tasks however far they are."
    if marks:
        add_legend(axes, marks, 4 if max(len(name) for _, name in marks) < 14 else 2)
    axes.margins(0.08)
    # Otherwise tasks that lie along a line are pulled apart to fill the height.
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
    return Chart("Map of tasks", " ".join([caption, *atlas.caveats()]), axes, spots)


def heat_map(atlas: Atlas) -> Chart:
    """Draw the distance of every pair of tasks, with like tasks side by side."""
    _require_two(atlas)
    axes, order = new_axes(4.8), atlas.order
    names, values = [atlas.names[index] for index in order], atlas.distances[np.ix_(order, order)]
    image = axes.imshow(values, "viridis_r", vmin=0, vmax=max(values.max(), 1e-6), aspect="auto")
    named = range(len(names) if len(names) <= _MOST_NAMED_ROWS else 0)
    axes.set_yticks(named, [label(names[row]) for row in named], fontsize=7)
    axes.set_xticks([])
    axes.spines[:].set_visible(False)
    caption = "Rows and columns are the tasks, in the order of their clustering by average linkage."
    cells = {"names": names, "values": values}
    chart = Chart("Distances", " ".join([caption, *atlas.caveats()]), axes, cells=cells)
    chart.figure.colorbar(image, location="bottom", label="symmetric distance", aspect=35, pad=0.02)
    return chart


def _require_two(atlas: Atlas) -> None:
    if len(atlas.names) < 2:
        raise NothingToDraw(
            f"The zoo has {'only one task' if atlas.names else 'no tasks'}, and a picture of "
            "distances needs two. Add tasks with `task2vec zoo embed`."
        )


def _name_points(axes: Axes, atlas: Atlas) -> None:
    middle = atlas.points[:, 0].mean()
    for name, (x, y) in zip(atlas.names, atlas.points, strict=True):
        side = "left" if x <= middle else "right"
        axes.annotate(label(name), (x, y), (0, 5), textcoords="offset points", ha=side, fontsize=7)


def _nearest(atlas: Atlas, distances: np.ndarray) -> list[str]:
    nearest = np.argsort(distances)[: min(NEIGHBOURS, int(np.isfinite(distances).sum()))]
    return [f"{distances[index]:.3f} to {atlas.names[index]}" for index in nearest]


def _land(axes: Axes, atlas: Atlas, newcomer: Embedding) -> Spot:
    """Join a new task to its nearest. The map stays as the zoo's own report has it."""
    distances = atlas.distances_from(newcomer.fisher)
    nearest = np.argsort(distances)[:NEIGHBOURS]
    x, y = np.average(atlas.points[nearest], 0, (distances[nearest] + 1e-9) ** -3)
    for end in atlas.points[nearest]:
        axes.plot([x, end[0]], [y, end[1]], color=INK, linewidth=0.6, alpha=0.6)
    name = newcomer.task.name
    return Spot(x, y, [f"{name} (your task)", *_nearest(atlas, distances)], name)
