"""What earlier releases stored must open whole. Each zip here was written by one of them."""

import json
import zipfile
from pathlib import Path

import pytest

import task2vec
from task2vec import Embedding, Zoo
from task2vec.distances import symmetric_distance
from task2vec.mtl.trainer import Trainer
from tests.formats.writing import answers, described, distances, held


def expected_of(release):
    with zipfile.ZipFile(release) as archive:
        return json.loads(archive.read("expected.json"))


RELEASES = sorted(Path(__file__).parent.glob("*.zip"))


def runs(*, stopped):
    return [
        pytest.param(release, name, id=f"{release.stem}-{name}")
        for release in RELEASES
        for name in expected_of(release)["runs"]
        if name.startswith("stopped") == stopped
    ]


@pytest.fixture
def expected(release, tmp_path, monkeypatch):
    """Unpack a release's files into the current folder, and give the values that it saw."""
    with zipfile.ZipFile(release) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return expected_of(release)


def assert_holds(now, then, tolerance=1e-5):
    """Compare values of JSON. A later release may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, tolerance)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair, tolerance)
    else:
        assert now == (pytest.approx(then, tolerance, tolerance) if type(then) is float else then)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
class TestEmbeddingsAndZoos:
    def test_an_embedding_opens_and_a_new_one_is_comparable(self, expected):
        stored = Embedding.load("task.safetensors")
        assert_holds(described(stored), expected["embedding"])
        new = Zoo("zoo").embedder(device="cpu", precision="fp32").embed("photos1", seed=1)
        assert new.spec == stored.spec
        assert symmetric_distance(new.fisher, stored.fisher) < 1e-3

    @pytest.mark.parametrize("exported", [False, True])
    def test_a_zoo_keeps_its_rows_its_fit_and_its_weights(self, expected, exported):
        zoo = Zoo.init("merged") if exported else Zoo("zoo")
        if exported:
            zoo.merge("zoo.zip")
        assert_holds(held(zoo), expected["zoo"])
        assert_holds(distances(zoo), expected["distances"])
        assert zoo.embedder().spec == zoo.spec
        for name in ("own", "broad"):
            assert zoo.load(name).weights_hash == zoo.expert(name).weights_hash

    def test_a_manifest_that_was_done_is_not_done_again(self, expected):
        report = task2vec.embed_manifest("tasks.csv", zoo="zoo")
        assert (report.skipped, report.experts, report.failed) == (["own", "other"], [], {})


@pytest.mark.parametrize(("release", "name"), runs(stopped=False))
def test_a_run_predicts_as_it_did(expected, name):
    run = task2vec.load_run(name)
    assert_holds({"scores": run.scores, "answers": answers(run)}, expected["runs"][name], 1e-4)


@pytest.mark.parametrize(("release", "name"), runs(stopped=True))
def test_a_stopped_run_goes_on_to_the_model_of_an_unbroken_one(expected, name, monkeypatch):
    train_epoch, trained = Trainer.train_epoch, []

    def counted(trainer, number, advance):
        trained.append(number)
        return train_epoch(trainer, number, advance)

    monkeypatch.setattr(Trainer, "train_epoch", counted)
    run = task2vec.train(f"{name}.toml", name, resume=True, zoo="zoo")
    assert trained[0] == 2
    assert_holds(answers(run), expected["runs"][name]["answers"], 1e-3)
