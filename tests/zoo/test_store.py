import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from benchmarks.durability import Ledger, entry, kill_writers, race_writers
from task2vec.embedding import EmbeddingSpec
from task2vec.errors import Task2VecError
from task2vec.zoo import Zoo, database
from tests.zoo.makers import SPEC, add_fake, contents, embedding_of, some_embedding

OTHER_SPEC = EmbeddingSpec("resnet34.tv_in1k", "b" * 64, 224)


@pytest.fixture
def zoo(tmp_path):
    return Zoo.init(tmp_path / "zoo")


def execute(zoo, statement):
    with closing(sqlite3.connect(zoo.folder / "zoo.sqlite")) as connection, connection:
        return connection.execute(statement).fetchall()


class ZooAgainstDicts(RuleBasedStateMachine):
    names = st.sampled_from(["a", "A", "b/../c", "'; --"])

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.zoo = Zoo.init(self.scratch.name)
        self.experts, self.tasks = {}, {}

    def teardown(self):
        self.scratch.cleanup()

    @contextmanager
    def allowed_if(self, condition):
        try:
            yield
        except Task2VecError:
            assert not condition
        else:
            assert condition

    @rule(name=names, content=st.sampled_from([b"x", b"y"]), seed=st.none() | st.integers(0, 1))
    def add(self, name, content, seed):
        task_fits = seed is None or self.tasks.get(name, seed) == seed
        with self.allowed_if(name not in self.experts and task_fits):
            add_fake(self.zoo, name, content, seed)
            self.experts[name] = content, None if seed is None else name
            self.tasks |= {} if seed is None else {name: seed}

    @rule(name=names, task=names)
    def add_sharing_a_task(self, name, task):
        with self.allowed_if(name not in self.experts and task in self.tasks):
            add_fake(self.zoo, name, b"x", task=task)
            self.experts[name] = b"x", task

    @rule(name=names, seed=st.integers(0, 1))
    def add_task(self, name, seed):
        with self.allowed_if(self.tasks.get(name, seed) == seed):
            self.zoo.add_task(name, some_embedding(seed))
            self.tasks[name] = seed

    @rule(name=names)
    def remove(self, name):
        shared = any(task == name != other for other, (_, task) in self.experts.items())
        with self.allowed_if(name in self.experts or (name in self.tasks and not shared)):
            self.zoo.remove(name)
            if self.experts.pop(name, (None, name))[1] == name and not shared:
                del self.tasks[name]

    @invariant()
    def agrees(self):
        files = self.zoo.store.weights
        held = {e.name: (files.path(e.file).read_bytes(), e.task) for e in self.zoo.experts()}
        assert held == self.experts
        assert len(list(files.folder.glob("*"))) == len({content for content, _ in held.values()})
        assert {n.task for n in self.zoo.similar(some_embedding())} == self.tasks.keys()
        assert self.zoo.spec == (SPEC if self.tasks else None)
        for name, seed in self.tasks.items():
            assert self.zoo.embedding(name).to_bytes() == some_embedding(seed).to_bytes()


TestZooAgainstDicts = ZooAgainstDicts.TestCase
TestZooAgainstDicts.settings = settings(max_examples=15, stateful_step_count=20)


@given(st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1).filter(str.strip))
def test_any_name_stays_text_and_names_no_file(name):
    with tempfile.TemporaryDirectory() as scratch:
        zoo = Zoo.init(Path(scratch, "zoo"))
        expert = add_fake(zoo, name, seed=0)
        assert zoo.expert(name) == expert
        assert zoo.task_names() == [name]
        made = {path.name for path in Path(scratch).rglob("*")}
        assert made == {"zoo", "zoo.sqlite", "weights", f"{expert.file}.safetensors"}


@pytest.mark.parametrize("name", ["", " ", "a\0b", "\udcff", "x" * 1001])
def test_an_untypable_name_is_refused(zoo, name):
    with pytest.raises(Task2VecError, match="cannot be a name"):
        add_fake(zoo, name)


def test_fifty_kills_lose_nothing_acknowledged(tmp_path):
    ledger = kill_writers(tmp_path, 50)
    assert ledger.acknowledged >= 50
    assert ledger.faults == set()


def test_eight_writers_lose_nothing(tmp_path):
    ledger = race_writers(tmp_path, 8, 6)
    assert ledger.acknowledged >= 48
    assert ledger.faults == set()


def test_the_audit_notices_losses(zoo):
    expert = zoo.store.add_expert(*entry("kept"))
    zoo.store.weights.path(expert.file).unlink()
    ledger = Ledger({"kept": "added", "lost": "added"})
    ledger.audit(zoo.folder)
    assert ledger.faults == {"kept has lost its weights", "lost was added in vain"}


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("room", [0, 5_000, 30_000, 100_000, 210_000])
def test_a_disk_that_fills_at_any_stage_changes_nothing(zoo, room):
    for name in "abcd":
        zoo.store.add_expert(*entry(name))
    before = contents(zoo)
    with pytest.raises(Task2VecError, match="Free some space"), files_limited_to(room):
        zoo.store.add_expert(*entry("new"))
    assert contents(zoo) == before
    zoo.store.add_expert(*entry("new"))


def test_a_sweep_takes_only_the_zoos_own_leavings(zoo):
    kept = add_fake(zoo, "kept")
    folder = zoo.store.weights.folder
    orphan, abandoned = folder / f"{'0' * 64}.safetensors", folder / f".{'0' * 16}.partial"
    spared = {folder / "mine.safetensors", folder / f".{'1' * 16}.partial"}
    for path in (orphan, abandoned, *spared):
        path.write_bytes(b"x")
    os.utime(abandoned, (0, 0))
    zoo.store.sweep()
    assert set(folder.iterdir()) == {*spared, zoo.store.weights.path(kept.file)}


def test_a_zoo_can_be_moved_to_any_path(zoo, tmp_path):
    add_fake(zoo, "a", seed=0)
    before = contents(zoo)
    assert contents(Zoo(shutil.move(zoo.folder, tmp_path / "動物園 #1?%20"))) == before


def test_a_read_only_zoo_can_be_read_and_not_changed(zoo, monkeypatch):
    add_fake(zoo, "a", seed=0)
    before, connect = contents(zoo), sqlite3.connect

    def read_only(address, *arguments, **options):  # File modes would not stop root.
        return connect(address.replace("mode=rw", "mode=ro"), *arguments, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with pytest.raises(Task2VecError, match="copy it to a folder that you can write"):
        zoo.remove("a")
    assert contents(Zoo(zoo.folder)) == before


def test_a_newer_format_is_refused_by_name(zoo):
    execute(zoo, "PRAGMA user_version = 99")
    with pytest.raises(Task2VecError, match=r"format 99.*Upgrade"):
        Zoo(zoo.folder)


def test_an_older_zoo_is_upgraded_whole_or_not_at_all(zoo, monkeypatch):
    add_fake(zoo, "a", seed=0)
    before, steps = contents(zoo), database.MIGRATIONS
    step = "ALTER TABLE tasks ADD COLUMN note TEXT DEFAULT 'none'"
    monkeypatch.setattr(database, "MIGRATIONS", [*steps, (step, "NOT SQL")])
    with pytest.raises(Task2VecError):
        Zoo(zoo.folder)
    assert execute(zoo, "PRAGMA user_version") == [(len(steps),)]
    monkeypatch.setattr(database, "MIGRATIONS", [*steps, (step,)])
    assert contents(Zoo(zoo.folder)) == before
    assert execute(zoo, "SELECT note FROM tasks") == [("none",)]
    assert execute(zoo, "PRAGMA user_version") == [(len(steps) + 1,)]


def test_damage_is_named(zoo):
    zoo.add_task("a", some_embedding())
    execute(zoo, "UPDATE vectors SET fisher = zeroblob(48)")
    with pytest.raises(Task2VecError, match=r"damaged \(task 'a'\)"):
        zoo.embedding("a")
    (zoo.folder / "zoo.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(Task2VecError, match="is damaged"):
        Zoo(zoo.folder)


def test_init_takes_over_nothing(zoo, tmp_path):
    add_fake(zoo, "a")
    with pytest.raises(Task2VecError, match="already a zoo"):
        Zoo.init(zoo.folder)
    assert len(zoo.experts()) == 1
    (tmp_path / "weights").mkdir()
    with pytest.raises(Task2VecError, match="would take over"):
        Zoo.init(tmp_path)
    assert not (tmp_path / "zoo.sqlite").exists()


def test_an_interrupted_init_can_be_repeated(tmp_path):
    (tmp_path / "zoo.sqlite").touch()
    (tmp_path / "weights").mkdir()
    with pytest.raises(Task2VecError, match="no zoo"):
        Zoo(tmp_path)
    assert Zoo.init(tmp_path).experts() == []


def test_the_first_task_pins_the_spec(zoo):
    zoo.add_task("a", some_embedding())
    with pytest.raises(Task2VecError, match="image size 32 against image size 224"):
        zoo.add_task("b", some_embedding(spec=OTHER_SPEC))
    with pytest.raises(Task2VecError, match="12 filters"):
        zoo.add_task("b", some_embedding(filters=5))
    with pytest.raises(Task2VecError, match="finite"):
        zoo.add_task("b", embedding_of([np.nan] * 12))


def test_outcomes_and_the_fit_follow_their_tasks_and_experts(zoo):
    for seed, name in enumerate("abc"):
        add_fake(zoo, name, seed=seed)
    vector = np.arange(12, dtype=np.float32)
    with zoo.store.writing() as records:
        for task, expert in ["ab", "ba", "ca", "cc"]:
            records.set_outcome(task, expert, "accuracy", 0.5)
        records.set_outcome("c", "a", "accuracy", 0.75)
        records.set_fit({"alpha": 0.1}, {"a": (vector, 2.0), "b": (vector, 3.0)})
    zoo.remove("b")
    with zoo.store.writing() as records:
        assert records.outcomes() == [("c", "a", "accuracy", 0.75), ("c", "c", "accuracy", 0.5)]
        assert {n: (list(v), o) for n, (v, o) in records.fitted().items()} == {"a": ([*vector], 2)}
        records.add_task("c", some_embedding(9), dataset="d", fingerprint="f", replace=True)
        assert records.outcomes() == []
        assert records.task_origins() == {"a": (None, None), "c": ("d", "f")}
    assert zoo.expert("c").task == "c"
    assert zoo.similar(some_embedding(9))[0] == ("c", pytest.approx(0, abs=1e-7))


def test_a_fit_keeps_the_spec_pinned(zoo):
    zoo.add_task("a", some_embedding())
    with zoo.store.writing() as records:
        records.set_fit({}, {})
    zoo.remove("a")
    assert zoo.spec == SPEC


def test_listing_and_a_small_search_import_neither_torch_nor_faiss(zoo):
    zoo.add_task("a", some_embedding())
    program = (
        "import sys; from task2vec.zoo import Zoo; zoo = Zoo(sys.argv[1]); Zoo().experts();"
        "zoo.similar(zoo.embedding('a')); print({'torch', 'faiss'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program, zoo.folder]).strip() == b"set()"
