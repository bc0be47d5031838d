import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from task2vec.distances import symmetric_distance
from task2vec.zoo.reports import atlas as atlas_module
from task2vec.zoo.reports.atlas import Atlas
from task2vec.zoo.reports.chart import drawing
from task2vec.zoo.reports.gallery import Gallery
from task2vec.zoo.reports.outcomes import Outcomes
from task2vec.zoo.reports.task_charts import task_map
from tests.zoo.reports.makers import filled_zoo


def test_distances_are_d_sym(zoo):
    atlas = Atlas.of(zoo)
    expected = symmetric_distance(atlas.vectors[:, None], atlas.vectors)
    assert atlas.distances == pytest.approx(expected, abs=1e-6)
    assert atlas.caveats() == []


@pytest.mark.parametrize("tasks", [6, 24])
def test_the_map_and_the_order_keep_a_domain_together(tmp_path, tasks):
    atlas = Atlas.of(filled_zoo(tmp_path / "zoo", tasks))
    apart = squareform(pdist(atlas.points)) + np.diag(np.full(tasks, np.inf))
    assert (apart.argmin(1) % 3 == np.arange(tasks) % 3).all()
    assert np.count_nonzero(np.diff(atlas.order % 3)) == 2


def test_a_large_zoo_is_sampled_and_says_so(zoo, monkeypatch):
    exact = Atlas.of(zoo).distances
    monkeypatch.setattr(atlas_module, "MOST_TASKS", 6)
    monkeypatch.setattr(atlas_module, "_MOST_COMPARISONS", 0)
    monkeypatch.setattr(atlas_module, "_FEWEST_FILTERS", 50)
    atlas = Atlas.of(zoo, keeping=["task22"])
    rows = [zoo.task_names().index(name) for name in atlas.names]
    assert atlas.distances == pytest.approx(exact[np.ix_(rows, rows)], abs=0.05)
    assert atlas.caveats() == [
        "An even sample of 7 of 24 tasks is shown.",
        "Distances are estimated from 50 of the 60 filters.",
    ]


def test_the_map_has_one_scale_in_both_directions(zoo):
    with drawing():
        chart = task_map(Atlas.of(zoo))
        chart.figure.draw_without_rendering()
    start, end = chart.axes.transData.transform([(0, 0), (1, 1)])
    assert end[0] - start[0] == pytest.approx(end[1] - start[1], rel=0.01)


def test_tasks_outside_the_maps_sample_keep_their_outcomes(zoo, monkeypatch):
    monkeypatch.setattr(atlas_module, "MOST_TASKS", 6)
    gallery = Gallery(zoo)
    assert (len(gallery.atlas.names), len(gallery.outcomes.tasks)) == (6, 24)


def test_the_chosen_expert_is_the_nearest_but_never_the_tasks_own(zoo):
    outcomes = Outcomes.of(zoo)
    chosen = outcomes.errors[np.arange(24), outcomes.distances.argmin(1)]
    assert chosen == pytest.approx([0.1] * 21 + [0.4] * 3)
    assert set(outcomes.tasks[21:]) == {expert.task for expert in zoo.experts()[:3]}
    assert outcomes.experts[outcomes.generalist].name == "broad"
    assert outcomes.regrets[3] == pytest.approx(0.1 * 21 / 24)
