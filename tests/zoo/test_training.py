import json
from importlib import import_module
from types import SimpleNamespace

import pytest
import torch

from task2vec import Task2VecError, Zoo, load_backbone, train, train_expert
from task2vec.mtl import training
from task2vec.mtl.splits import TRAIN, VALIDATION
from task2vec.tasks import decode
from tests.factories import write_tree
from tests.mtl.makers import image_config, write_table


@pytest.fixture
def zoo(tmp_path, probe_file):
    """A zoo of a useful expert, and of one whose features are all but constant."""
    zoo, blind = (
        Zoo.init(tmp_path / "zoo", probe=probe_file, image_size=32),
        load_backbone(probe_file, image_size=32),
    )
    with torch.no_grad():
        blind.module.conv1.weight.zero_()
    zoo.add("blind", blind)
    zoo.add("seeing", probe_file, image_size=48)
    return zoo


@pytest.fixture
def entries(tmp_path):
    return [{"name": f"t{n}", "data": write_tree(tmp_path / f"t{n}", seed=n)} for n in (0, 1)]


def test_auto_takes_the_best_expert_for_all_tasks_and_records_why(tmp_path, zoo, entries):
    run = train(image_config("auto", entries), tmp_path / "run", zoo=zoo)
    choice = run.record["backbone"]
    assert [entry["expert"] for entry in choice["ranking"]] == ["seeing", "blind"]
    assert all(list(entry["scores"]) == ["t0", "t1"] for entry in choice["ranking"])
    assert choice["weights_hash"] == zoo.expert("seeing").weights_hash
    assert run.backbone().preprocessing.view.size == 32


def test_auto_sees_only_the_rows_that_train(tmp_path, zoo, entries, monkeypatch):
    module, asked, jobs = import_module("task2vec.zoo.recommend"), {}, []
    recommend, fit = module.recommend, training._fit

    def watched(task, **options):
        asked[task.name] = task
        return recommend(task, **options)

    monkeypatch.setattr(module, "recommend", watched)
    monkeypatch.setattr(training, "_fit", lambda job: jobs.append(job) or fit(job))
    run = train(image_config("auto", entries), tmp_path / "run", zoo=zoo)
    examples = jobs[0].examples
    for head, labels in zip(examples.heads, examples.labels, strict=True):
        with decode(asked[head.name].images, [run.view]) as decoded:
            seen = set(decoded.pixels(run.view).keys)
        assert len(labels[VALIDATION])
        assert seen == set(examples.inputs.keys[labels[TRAIN].rows])


def test_auto_averages_no_score_of_an_early_round(tmp_path, zoo, entries, monkeypatch):
    races = {
        "t0": [("blind", 0.8, 500), ("seeing", 0.4, 125)],
        "t1": [("seeing", 0.9, 500), ("blind", 0.7, 500)],
    }
    whole = races | {"t0": [("blind", 0.8, 500), ("seeing", 0.75, 500)]}

    def recommend(task, verify="shortlist", **_):
        results = (whole if verify == "all" else races)[task.name]
        return SimpleNamespace(
            entries=[
                SimpleNamespace(expert=zoo.expert(e), score=s, images=n) for e, s, n in results
            ]
        )

    monkeypatch.setattr(import_module("task2vec.zoo.recommend"), "recommend", recommend)
    best = train(image_config("auto", entries), tmp_path / "run", zoo=zoo).record["backbone"]
    assert (best["name"], best["ranking"][0]["scores"]) == ("seeing", {"t0": 0.75, "t1": 0.9})


@pytest.mark.parametrize("backbone", ["auto", "seeing"])
def test_auto_resumes_with_the_splits_that_it_began_with(tmp_path, zoo, entries, backbone):
    # A named backbone draws its splits as "auto" did in the first release.
    began = train(image_config(backbone, entries), tmp_path / "run", zoo=zoo).record
    began["status"], began["config"]["model"]["backbone"] = "running", "auto"
    (tmp_path / "run/run.json").write_text(json.dumps(began))
    ended = train(image_config("auto", entries), tmp_path / "run", zoo=zoo, resume=True).record
    assert (ended["status"], ended["scores"]) == ("finished", began["scores"])


def test_a_misspelt_expert_is_named(tmp_path, zoo, entries):
    with pytest.raises(Task2VecError, match="Did you mean 'seeing'"):
        train(image_config("seein", entries), tmp_path / "run", zoo=zoo)


def test_a_runs_trunk_joins_the_zoo(run, tmp_path, zoo, entries):
    trained = train(image_config("seeing", entries), tmp_path / "run", zoo=zoo)
    assert (
        run("zoo", "add", "both", "--weights", trained.backbone_file(), "--zoo", zoo.folder).code
        == 0
    )
    added, own = zoo.load("both"), trained.backbone()
    assert (added.weights_hash, added.preprocessing) == (own.weights_hash, own.preprocessing)


def test_zoo_train_stores_a_tuned_expert_with_its_embedding(run, zoo, entries):
    command = ["zoo", "train", "stripes", "--task", entries[0]["data"], "--zoo", zoo.folder]
    result = run(*command, "--backbone", "seeing", "--epochs", 1, "--image-size", 32, "--json").json
    expert = zoo.expert(result["expert"])
    assert expert.weights_hash != zoo.expert("seeing").weights_hash
    assert (expert.task, expert.generalist) == ("stripes", False)
    assert zoo.embedding("stripes").task.images == 24
    assert "already has 'stripes'" in run(*command).error


def test_an_experts_name_does_not_choose_its_labels(tmp_path, zoo, entries):
    files = sorted(entries[0]["data"].rglob("*.png"))
    columns = {"path": files, "label": [f.parent.name for f in files], "farm": ["x", "y"] * 12}
    manifest = write_table(tmp_path / "a.csv", columns)
    _, record = train_expert("farm", manifest, zoo=zoo, backbone="seeing", image_size=32, epochs=1)
    assert record["heads"][0]["outputs"] == sorted(set(columns["label"]))


def test_an_expert_that_cannot_be_made_is_refused_in_its_own_terms(zoo, entries):
    with pytest.raises(Task2VecError, match="cannot be a name"):
        train_expert(" ", entries[0]["data"], zoo=zoo, backbone="never/loaded.pt")
    options = {"backbone": "seeing", "image_size": 32, "epochs": 2, "learning_rate": 1e30}
    with pytest.raises(Task2VecError, match="'wild' was not added"):
        train_expert("wild", entries[0]["data"], zoo=zoo, **options)
