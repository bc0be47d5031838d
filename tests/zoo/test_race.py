import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from task2vec.features.metrics import Score
from task2vec.zoo.race import race, round_sizes


class Judge:
    def __init__(self, scores, noise=1.0):
        self.scores, self.noise, self.calls = scores, noise, []

    def __call__(self, name, images):
        self.calls.append((name, images))
        influence = self.noise * np.eye(len(self.scores))[list(self.scores).index(name)]
        return self.scores[name] and Score(self.scores[name], influence)


@given(st.integers(2, 10**5), st.integers(1, 1000))
def test_rounds_double_up_to_all_and_start_with_enough_of_each_class(images, outputs):
    sizes = round_sizes(np.arange(images), outputs)
    assert sizes[-1] == images
    assert [size // 2 for size in sizes[1:]] == sizes[:-1]
    fewest = max(125, 5 * outputs)
    assert min(images, fewest) <= sizes[0] < 2 * fewest


@pytest.mark.parametrize(("alone", "sizes"), [(6, [600]), (60, [300, 600]), (150, [150, 300, 600])])
def test_a_round_that_is_nearly_one_group_is_left_out(alone, sizes):
    groups, places = np.zeros(600, int), np.linspace(0, 599, alone).astype(int)
    groups[places] = 1 + np.arange(alone)
    assert round_sizes(groups, 1) == sizes


def test_each_round_keeps_the_better_half_and_at_least_two():
    judge = Judge({name: (place + 1) / 10 for place, name in enumerate("abcdefgh")})
    results = race("abcdefgh", [10, 20, 40, 80], judge)
    assert "".join(result.name for result in results) == "hgfedcba"
    assert [result.images for result in results] == [80, 80, 20, 20, 10, 10, 10, 10]


def test_clear_losers_leave_at_once():
    judge = Judge({name: (place + 1) / 10 for place, name in enumerate("abcdefgh")}, noise=1e-3)
    race("abcdefgh", [10, 20], judge)
    assert judge.calls[8:] == [("h", 20), ("g", 20)]


def test_a_reserve_takes_the_place_of_one_that_cannot_run():
    judge = Judge({"a": None, "b": 0.5, "c": 0.7, "d": 0.9})
    assert [result.name for result in race("ab", [10], judge, reserves="cd")] == ["c", "b"]


def test_after_the_deadline_only_the_first_is_scored():
    judge = Judge({"a": 0.1, "b": 0.5})
    results = race("ab", [10, 20], judge, deadline=time.monotonic() - 1)
    assert [(result.name, result.images) for result in results] == judge.calls == [("a", 10)]


def test_the_loss_orders_and_values_that_disagree_share_their_mean():
    scores = {
        "a": Score(0.9, loss=2),
        "b": Score(0.8, loss=1),
        "c": Score(0.5, loss=3),
    }
    results = race("abc", [10], lambda name, _: scores[name])
    assert [result.name for result in results] == ["b", "a", "c"]
    assert [result.score.value for result in results] == pytest.approx([0.85, 0.85, 0.5])


def test_one_that_left_early_shows_no_more_than_those_that_beat_it():
    values = {10: {"a": 0.9, "b": 0.85, "c": 0.8}, 20: {"a": 0.75, "b": 0.7}}
    results = race("abc", [10, 20], lambda name, images: Score(values[images][name]))
    assert [result.score.value for result in results] == [0.75, 0.7, 0.7]


@pytest.mark.parametrize(
    ("far_loss", "images", "winner"),
    [(0.49, 50, "near"), (0.49, 1000, "far"), (0.4, 50, "far"), (0.4, 10, "far")],
)
def test_distance_settles_only_a_near_tie_on_few_images(far_loss, images, winner):
    scores = {"near": Score(0.8, loss=0.5), "far": Score(0.8, loss=far_loss)}
    distances = {"near": 0.1, "far": 0.4}
    results = race(list(scores), [images], lambda name, _: scores[name], distances=distances)
    assert results[0].name == winner


def test_an_entrant_with_no_distance_is_not_doubted():
    scores = {"near": Score(0.8, loss=0.5), "unplaced": Score(0.8, loss=0.499)}
    results = race(list(scores), [50], lambda name, _: scores[name], distances={"near": 0.3})
    assert results[0].name == "unplaced"
