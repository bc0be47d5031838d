import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import task2vec
from task2vec import distance
from task2vec.features import cache
from task2vec.features.extractor import FeatureExtractor
from task2vec.zoo import Zoo, verification
from tests.factories import random_network, save_resnet, write_tree


def add_scaled(zoo, name, factor, **options):
    """Add an expert whose stem is scaled: by 0 it is blind, and by 1e38 it overflows."""
    weights = random_network().state_dict()
    weights["conv1.weight"] *= factor
    path = zoo.folder.parent / f"{name}.safetensors"
    save_file(weights, path)
    zoo.add(name, path, image_size=32, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory, probe_file):
    folder = tmp_path_factory.mktemp("recommend")
    zoo = Zoo.init(folder / "zoo", probe=probe_file, image_size=32)
    for seed in range(4):
        weights = save_resnet(folder / "weights.safetensors", seed)
        zoo.add(f"e{seed}", weights, image_size=32, task=write_tree(folder / f"t{seed}", seed=seed))
    add_scaled(zoo, "[b]lind", 0, generalist=True)
    return folder


@pytest.fixture
def zoo(built, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")
    return Zoo(shutil.copytree(built / "zoo", tmp_path / "zoo"))


@pytest.fixture
def target(tmp_path):
    """Other images of the classes that e2 knows."""
    return write_tree(tmp_path / "target", each=10, seed=2)


@pytest.fixture
def passes(monkeypatch):
    """How many images each pass of a network was given."""
    counts, features = [], FeatureExtractor.features

    def counted(*arguments):
        result = features(*arguments)
        counts.append(len(result))
        return result

    monkeypatch.setattr(FeatureExtractor, "features", counted)
    return counts


def test_verified_experts_come_best_first(run, zoo, target):
    result = run("recommend", target, "--zoo", zoo.folder, "--verify", "all", "--json").json
    scores = [row["score"] for row in result["ranking"]]
    assert result["metric"] == "accuracy"
    assert scores == sorted(scores, reverse=True)
    assert scores[0] > 0.9 > 0.4 > scores[-1]
    assert result["ranking"][-1] | {"expert": "[b]lind", "distance": None} == result["ranking"][-1]
    assert all(
        row["interval"][0] <= row["score"] <= row["interval"][1] for row in result["ranking"]
    )


def test_the_table_keeps_names_and_its_last_line_loads_the_winner(run, zoo, target):
    lines = run("recommend", target, "--zoo", zoo.folder).out.splitlines()
    scope = {"task2vec": task2vec}
    exec(lines[-1].strip(), scope)
    assert scope["backbone"].weights_hash == zoo.expert(lines[1].split()[1]).weights_hash
    assert any("[b]lind" in line for line in lines)
    assert any(line.startswith("Tied with the winner") for line in lines)


def test_an_embedding_is_ranked_by_asymmetric_distance(run, zoo, built, tmp_path):
    embedding = zoo.embedder().embed(task2vec.read_task(built / "t2"), seed=1)
    embedding.save(tmp_path / "t.safetensors")
    arguments = (tmp_path / "t.safetensors", "--zoo", zoo.folder, "--json", "--top", 4)

    ranking = run("recommend", *arguments).json["ranking"]

    expected = {
        name: distance(zoo.embedding(name), embedding, asymmetric=True) for name in zoo.task_names()
    }
    assert [row["expert"] for row in ranking] == sorted(expected, key=expected.get)
    assert [row["distance"] for row in ranking] == pytest.approx(sorted(expected.values()))
    assert {row["score"] for row in ranking} == {None}
    assert ranking[0]["expert"] == run("similar", *arguments).json["neighbours"][0]["task"] == "e2"
    assert "no images" in run("recommend", *arguments, "--verify", "all").error


@pytest.mark.parametrize(("far", "verified"), [(False, 3), (True, 5)])
def test_the_shortlist_has_the_generalist_and_widens_far_from_the_zoo(
    zoo, built, monkeypatch, far, verified
):
    monkeypatch.setattr(verification, "embedding_macs", lambda *_: 0)
    source = "sample" if far else built / "t2"
    ranking = task2vec.recommend(source, zoo=zoo, max_samples=50)
    scored = {entry.expert.name for entry in ranking.entries if entry.score is not None}
    assert (ranking.far, len(scored)) == (far, verified)
    assert scored >= {"e2", "[b]lind"}


def test_the_distance_is_that_of_embed(zoo, target):
    ranking = task2vec.recommend(target, zoo=zoo, verify="none")
    alone = zoo.embedder().embed(task2vec.read_task(target))
    assert task2vec.distance(ranking.embedding, alone) < 1e-4
    assert {entry.score for entry in ranking.entries} == {None}


def test_a_shortlist_needs_only_part_of_a_large_task_embedded(zoo):
    ranking = task2vec.recommend("sample", zoo=zoo, among=["e0"])
    assert (ranking.embedding.task.images, ranking.entries[0].images) == (200, 300)
    assert ranking.embedding.task.fisher_images == 100


@pytest.mark.parametrize("verify", ["shortlist", "all"])
def test_only_a_shortlists_race_is_given_the_distances(zoo, target, monkeypatch, verify):
    race = Mock(wraps=verification.race)
    monkeypatch.setattr(verification, "race", race)
    (entry,) = task2vec.recommend(target, zoo=zoo, among=["e0"], verify=verify).entries
    expected = {"e0": entry.distance} if verify == "shortlist" else None
    assert race.call_args.kwargs["distances"] == expected


def test_a_second_run_computes_no_features(zoo, target, passes):
    first = task2vec.recommend(target, zoo=zoo, verify="all").to_dict()
    assert passes == [30] * 6
    assert task2vec.recommend(target, zoo=zoo, verify="all").to_dict() == first
    assert len(passes) == 6


def test_broken_experts_are_reported_and_the_rest_ranked(run, zoo, target):
    arguments = ("recommend", target, "--zoo", zoo.folder, "--verify", "all", "--json")
    add_scaled(zoo, "overflows", torch.tensor(3e38))
    run(*arguments)  # The features of e1 are now cached, which must not hide its damage.
    path = zoo.store.weights.path(zoo.expert("e1").file)
    path.chmod(0o600)
    path.write_bytes(path.read_bytes()[:-4] + b"\1\2\3\4")
    unreadable = zoo.store.weights.path(zoo.expert("e3").file)
    unreadable.unlink()
    unreadable.mkdir()

    outcome = run(*arguments)

    assert set(outcome.json["skipped"]) == {"e1", "e3", "overflows"}
    assert len(outcome.json["ranking"]) == 3
    assert "Skipped overflows: its features are NaN" in outcome.err


def write_manifest(path, images, **columns):
    rows = zip(images, *columns.values(), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [("path", *columns), *rows]))
    return path


def test_copies_and_groups_do_not_flatter(zoo, target, tmp_path):
    images = sorted(target.rglob("*.png"))
    copies = [shutil.copy(path, tmp_path) for path in images]
    labels = np.random.default_rng(0).permutation(30) % 2
    doubled = write_manifest(tmp_path / "a.csv", images + copies, label=np.tile(labels, 2))
    # Each look belongs to one patient, who has one label.
    patients = np.arange(30) // 10
    by_patient = write_manifest(tmp_path / "b.csv", images, label=patients % 2, patient=patients)

    def best(source, **options):
        return task2vec.recommend(source, zoo=zoo, among=["e0"], **options).entries[0].score

    assert best(doubled) < 0.75
    assert best(by_patient) > 0.9 > 0.7 > best(by_patient, group="patient")


def test_classes_of_one_image_are_ranked_but_get_no_score(run, zoo, tmp_path):
    singles = write_tree(tmp_path / "singles", classes=4, each=1)
    outcome = run("recommend", singles, "--zoo", zoo.folder, "--json")
    assert [row["score"] for row in outcome.json["ranking"]] == [None] * 5
    assert "no expert is verified" in outcome.err


def test_a_class_that_is_lost_to_damage_is_named_and_not_judged(run, zoo, target):
    (target / "damaged").mkdir()
    (target / "damaged" / "a.png").write_text("no image")
    outcome = run("recommend", target, "--zoo", zoo.folder, "--verify", "none", "--json")
    assert "nothing to learn of damaged" in outcome.err
    assert outcome.json["metric"] == "accuracy"

    for name in ("class0", "class1"):
        shutil.rmtree(target / name)
    assert "no task" in run("recommend", target, "--zoo", zoo.folder).error
    assert "no task" in run("similar", target, "--zoo", zoo.folder).error


@pytest.mark.parametrize(("type", "metric"), [("regression", "r2"), ("multi-label", "auc")])
def test_other_types_of_task_are_ranked_by_their_metric(run, zoo, target, tmp_path, type, metric):
    classes = np.arange(30) // 10
    manifest = write_manifest(
        tmp_path / "m.csv", sorted(target.rglob("*.png")), a=classes % 2, b=classes // 2
    )
    options = ("--label", "a", "--label", "b", "--type", type, "--verify", "all", "--json")
    result = run("recommend", manifest, "--zoo", zoo.folder, *options).json
    assert result["metric"] == metric
    assert result["ranking"][0]["score"] > 0.8
    assert result["ranking"][-1]["expert"] == "[b]lind"


def test_budgets_and_scorers(run, zoo, target):
    arguments = ("recommend", target, "--zoo", zoo.folder, "--json")
    hurried = run(*arguments, "--time-budget", 0.001, "--scorer", "logme").json
    assert hurried["metric"] == "logme"
    assert [row["score"] is None for row in hurried["ranking"]] == [False] + [True] * 4
    assert len(run(*arguments, "--max-params", "12M").json["ranking"]) == 5
    assert "smallest has 11,176,512" in run(*arguments, "--max-params", "11M").error
    assert "Did you mean 'knn'" in run(*arguments, "--scorer", "kn").error


def test_an_empty_zoo_says_what_to_do(run, tmp_path):
    folder = Zoo.init(tmp_path / "empty").folder
    assert "zoo add" in run("recommend", "sample", "--zoo", folder).error
    assert "no tasks" in run("similar", "sample", "--zoo", folder).error
