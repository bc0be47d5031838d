import json
import zipfile

import numpy as np
import pytest

from task2vec.embedding import EmbeddingSpec
from task2vec.errors import Task2VecError
from task2vec.zoo import Zoo, archive
from task2vec.zoo.settings import ProbeChoice
from task2vec.zoo.store import Store
from tests.zoo.makers import SPEC, add_fake, contents, some_embedding


@pytest.fixture
def source(tmp_path):
    choice = ProbeChoice("resnet18", SPEC.weights_hash, None, SPEC.image_size)
    Store(tmp_path / "source").create(choice, b"probe")
    zoo = Zoo(tmp_path / "source")
    add_fake(zoo, "../a", b"first", seed=0)
    add_fake(zoo, "b", b"second")
    with zoo.store.writing() as records:
        records.add_task("c", some_embedding(1), dataset="set", fingerprint="print")
        records.set_outcome("c", "b", "accuracy", 0.1)
        records.set_fit({"alpha": 0.2}, {"b": (np.arange(12, dtype=np.float32), -1.5)})
    return zoo


@pytest.fixture
def exported(source, tmp_path):
    source.export(tmp_path / "zoo.zip")
    return tmp_path / "zoo.zip"


@pytest.fixture
def target(tmp_path):
    return Zoo.init(tmp_path / "deep" / "target")


def rewrite(path, change):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    manifest = json.loads(members["zoo.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in {**members, "zoo.json": json.dumps(manifest)}.items():
            new.writestr(name, content)


def test_an_export_carries_everything(source, exported, target, tmp_path):
    assert target.merge(exported).experts == ["../a", "b"]
    assert contents(target) == contents(source)
    target.export(tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == exported.read_bytes()


def test_a_second_import_adds_nothing_and_mends_files(source, exported):
    before = contents(source)
    source.store.weights.path(source.expert("b").file).write_bytes(b"rot")
    result = source.merge(exported)
    assert (result.experts, result.tasks, result.skipped) == ([], [], 4)
    assert contents(source) == before


def test_a_zoo_keeps_its_own_outcomes_and_fit(source, exported):
    with source.store.writing() as records:
        records.set_outcome("c", "b", "accuracy", 0.9)
        records.set_fit({"alpha": 0.7}, {})
    before = contents(source)
    source.merge(exported)
    assert contents(source) == before


def test_conflicts_are_all_named_and_nothing_is_imported(exported, target):
    add_fake(target, "b", b"other")
    target.add_task("c", some_embedding(7))
    before = contents(target)
    with pytest.raises(Task2VecError, match="differ in task 'c', expert 'b'"):
        target.merge(exported)
    assert contents(target) == before


def test_tasks_of_another_spec_are_refused(exported, target):
    target.add_task("own", some_embedding(spec=EmbeddingSpec("other", "b" * 64, 32)))
    before = contents(target)
    with pytest.raises(Task2VecError, match="Cannot compare"):
        target.merge(exported)
    assert contents(target) == before


def test_members_names_are_never_paths(exported, target, tmp_path):
    strays = {"../stray": b"x", "weights/../../stray": b"x", str(tmp_path / "stray"): b"x"}
    rewrite(exported, lambda _, members: members.update(strays))
    target.merge(exported)
    assert list(tmp_path.rglob("stray")) == []


def swap_weights(manifest, members):
    members[f"weights/{manifest['experts'][1]['file']}.safetensors"] = b"swapped"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format=2, new=1), "export format 2"),
        (swap_weights, "expert 'b' are gone or do not match"),
        (lambda manifest, _: manifest["experts"][0].update(file="../../x"), "damaged"),
        (lambda manifest, _: manifest["experts"][0].update(parameters="many"), "damaged"),
        (lambda manifest, _: manifest["experts"][0].update(task="absent"), "damaged"),
        (lambda manifest, _: manifest["offsets"].update(b=float("nan")), "damaged"),
        (lambda _, members: members.pop("tasks/1.safetensors"), "damaged"),
        (lambda _, members: members.update({"tasks/1.safetensors": b"x"}), "Task 'c' of"),
        (lambda _, members: members.update({"fitted/0.safetensors": b"x"}), "damaged"),
        (lambda _, members: members.update(padding=bytes(2**21)), "times its size"),
    ],
)
def test_a_faulty_export_changes_nothing(exported, target, change, message, monkeypatch):
    monkeypatch.setattr(archive, "LARGEST_RECORD", 2**20)
    rewrite(exported, change)
    before = contents(target)
    with pytest.raises(Task2VecError, match=message):
        target.merge(exported)
    assert contents(target) == before


def test_changed_weights_are_not_exported(source, tmp_path):
    source.store.weights.path(source.expert("b").file).write_bytes(b"rot")
    with pytest.raises(Task2VecError, match="expert 'b'"):
        source.export(tmp_path / "zoo.zip")
    assert not (tmp_path / "zoo.zip").exists()


def test_only_an_export_is_overwritten(source, exported):
    source.export(exported)
    with pytest.raises(Task2VecError, match="is not an exported zoo"):
        source.export(source.folder / "zoo.sqlite")
    assert len(source.experts()) == 2


def test_no_export_is_written_that_an_import_would_refuse(source, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "LARGEST_RECORD", 500)
    with pytest.raises(Task2VecError, match="Copy its folder"):
        source.export(tmp_path / "zoo.zip")
    assert not (tmp_path / "zoo.zip").exists()
