from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

import task2vec
from task2vec.distances import symmetric_distance
from task2vec.zoo import Zoo, fitting
from task2vec.zoo.model2vec import Evidence, Validation, _distances_and_slopes, _Problem
from tests.factories import made_up_embedding, made_up_expert
from tests.zoo.makers import contents

DOMAINS = np.random.default_rng(0).normal(size=(2, 60))


def task_in(domain, seed):
    noise = np.random.default_rng(seed).normal(0, 0.3, 60)
    return made_up_embedding(seed, np.exp(DOMAINS[domain] + noise))


@pytest.fixture
def zoo(tmp_path):
    """Two experts of unknown training are each good at a domain; one with a task is bad at all."""
    zoo = Zoo.init(tmp_path / "zoo")
    for name in ("first", "second"):
        zoo.store.add_expert(made_up_expert(name))
    zoo.store.add_expert(made_up_expert("weak", task="weak"), None, task_in(0, 100))
    with zoo.store.writing() as records:
        for number in range(16):
            name, domain = f"task{number}", number % 2
            records.add_task(name, task_in(domain, number), dataset=f"set{number // 2}")
            scores = {"first": 0.9 - 0.1 * domain, "second": 0.8 + 0.1 * domain, "weak": 0.6}
            for expert, score in scores.items():
                records.set_outcome(name, expert, "accuracy", score)
    return zoo


def winner(zoo, domain):
    return task2vec.recommend(task_in(domain, 77), zoo=zoo).winner.name


def test_a_fit_places_experts_of_unknown_training(zoo, run):
    assert winner(zoo, 1) == "weak"
    report = run("zoo", "fit", "--zoo", zoo.folder, "--json").json
    assert report["used"]
    assert (report["regret"], report["unfitted_regret"]) == pytest.approx((0, 0.3))
    assert (winner(zoo, 0), winner(zoo, 1)) == ("first", "second")


def test_an_expert_added_later_is_ranked_among_the_fitted(zoo):
    task2vec.fit_zoo(zoo.folder)
    zoo.store.add_expert(made_up_expert("late", task="late"), None, task_in(1, 101))
    order = [entry.expert.name for entry in task2vec.recommend(task_in(1, 77), zoo=zoo).entries]
    assert order.index("late") < order.index("weak")


@pytest.mark.parametrize("earlier_fit", [False, True])
def test_a_fit_that_chooses_worse_changes_nothing(zoo, monkeypatch, earlier_fit):
    fit_model = fitting.fit_model
    if earlier_fit:
        fitting.fit_zoo(zoo)
    before = contents(zoo)
    monkeypatch.setattr(fitting, "fit_model", lambda e: (fit_model(e)[0], Validation(0.2, 0.1)))
    assert not fitting.fit_zoo(zoo).used
    assert contents(zoo) == before


def test_held_out_regret_cannot_see_the_held_out_data_set(zoo):
    # Every data set has its own best expert, so there is nothing to learn from the others.
    with zoo.store.reading() as records:
        _, evidence = fitting._evidence(records)
    datasets = np.arange(16) % 2
    _, validation = fitting.fit_model(replace(evidence, datasets=datasets.astype(str)))
    assert validation.regret >= 0.1 - 1e-9


def test_too_few_outcomes_are_refused(tmp_path, run):
    assert "zoo evaluate" in run("zoo", "fit", "--zoo", Zoo.init(tmp_path / "z").folder).error


def test_the_distances_are_d_sym_and_the_slopes_are_its_differences():
    random = np.random.default_rng(0)
    tasks, places = random.lognormal(size=(3, 1, 60)), random.lognormal(1, size=(4, 60))
    directions = random.normal(size=(2, 60))
    distances, slopes = _distances_and_slopes(tasks[:, 0], places, directions)
    assert distances == pytest.approx(symmetric_distance(tasks, places))
    for number, step in enumerate(np.exp(1e-5 * directions)):
        ahead, behind = (symmetric_distance(tasks, places * step**sign) for sign in (1, -1))
        assert slopes[..., number] == pytest.approx((ahead - behind) / 2e-5, abs=1e-7)


@pytest.mark.parametrize(("strength", "each"), [(np.inf, 1), (0.3, 7)])
def test_the_gradient_of_the_loss_is_its_differences(strength, each):
    random = np.random.default_rng(0)
    tasks, errors = random.lognormal(size=(8, 60)), random.uniform(0, 0.1, (8, 3))
    errors[0, 1] = np.nan
    origins, richness = [tasks[0], None, tasks[1]], np.array([0.3, 0, 0.2])
    problem = _Problem(Evidence(tasks, np.arange(8).astype(str), errors, origins, richness))
    packed, looseness = random.normal(0.5, 0.3, 2 + 3 * each), np.array([[0.1], [1], [0.1]])
    expected = approx_fprime(packed, lambda at: problem.loss(at, strength, looseness)[0], 1e-4)
    assert problem.loss(packed, strength, looseness)[1] == pytest.approx(expected, abs=2e-3)


def test_an_experts_own_task_is_no_evidence_and_no_error_is_over_one(zoo):
    with zoo.store.writing() as records:
        records.set_outcome("weak", "weak", "r2", 0.99)
        records.set_outcome("weak", "first", "r2", -7.0)
        assert records.errors()["weak"] == {"first": 1.0}
