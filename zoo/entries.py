"""A zoo's experts and tasks, and the rules that hold between them."""

import hashlib
import json
import secrets
import zlib
from collections.abc import Iterable
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from task2vec.embedding import Embedding, EmbeddingSpec, TaskSummary, Vector
from task2vec.errors import Task2VecError, unknown_choice
from task2vec.zoo.database import damaged
from task2vec.zoo.expert import Expert
from task2vec.zoo.settings import Settings

LONGEST_NAME = 1000
FLOAT = np.dtype("<f4")

_EXPERTS = """SELECT experts.name, tasks.name, file, record
    FROM experts LEFT JOIN tasks ON experts.task = tasks.id"""


class Origin(NamedTuple):
    """The data set that a task was cut from, and a fingerprint of its content, where known."""

    dataset: str | None
    fingerprint: str | None


def check_name(name: str) -> None:
    """Refuse a name that could not be typed again."""
    untypable = any(c == "\0" or "\ud800" <= c <= "\udfff" for c in name)
    if untypable or not name.strip() or len(name) > LONGEST_NAME:
        raise Task2VecError(
            f"{name[:60]!r} cannot be a name. Use 1 to {LONGEST_NAME} characters of Unicode text."
        )


class Entries(Settings):
    """Reads and changes the experts and the tasks through an open transaction."""

    def files(self) -> frozenset[str]:
        """Return the digests of the weight files in use."""
        files = [file for (file,) in self._run("SELECT file FROM experts")]
        return frozenset(filter(None, [*files, self.probe().file]))

    def experts(self) -> list[Expert]:
        """Return the experts, in the order in which they were added."""
        return [self._expert(*row) for row in self._run(f"{_EXPERTS} ORDER BY experts.id")]

    def find_expert(self, name: str) -> Expert | None:
        """Return the expert of this name, if there is one."""
        check_name(name)
        row = self._run(f"{_EXPERTS} WHERE experts.name = ?", (name,)).fetchone()
        return row and self._expert(*row)

    def _expert(self, name: str, task: str | None, file: str | None, record: str) -> Expert:
        try:
            return Expert.from_dict(
                {**json.loads(record), "name": name, "task": task, "file": file}
            )
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(self._folder, f"expert {name!r}") from error

    def _expert_id(self, name: str) -> int:
        check_name(name)
        if row := self._run("SELECT id FROM experts WHERE name = ?", (name,)).fetchone():
            return row[0]
        raise unknown_choice("expert", name, (expert.name for expert in self.experts()))

    def require_no_expert(self, name: str) -> None:
        """Refuse a name that an expert has."""
        if self.find_expert(name):
            raise self._taken("an expert", name)

    def add_expert(self, expert: Expert) -> None:
        """Add an expert whose task and file, if it has them, are in the zoo."""
        self.require_no_expert(expert.name)
        record = asdict(expert)
        name, task, file = (record.pop(column) for column in ("name", "task", "file"))
        self._run(
            "INSERT INTO experts (name, task, file, record) VALUES (?, ?, ?, ?)",
            (name, task and self._task_id(task), file, json.dumps(record)),
        )

    def remove_expert(self, name: str) -> None:
        """Delete an expert's row."""
        self._run("DELETE FROM experts WHERE name = ?", (name,))

    def task_keys(self) -> dict[str, int]:
        """Return each task's key, a hash of its name and vector, in the order of adding."""
        return dict(self._run("SELECT name, key FROM tasks ORDER BY id"))

    def names(self) -> list[str]:
        """Return every name that an expert or a task has."""
        return [n for (n,) in self._run("SELECT name FROM experts UNION SELECT name FROM tasks")]

    def summaries(self) -> dict[str, TaskSummary]:
        """Return what each task was embedded from."""
        rows = self._run("SELECT name, summary FROM tasks ORDER BY id")
        return {name: TaskSummary(**json.loads(summary)) for name, summary in rows}

    def has_task(self, name: str) -> bool:
        """Tell whether a task has this name."""
        check_name(name)
        return bool(self._run("SELECT 1 FROM tasks WHERE name = ?", (name,)).fetchone())

    def _task_id(self, name: str) -> int:
        check_name(name)
        if row := self._run("SELECT id FROM tasks WHERE name = ?", (name,)).fetchone():
            return row[0]
        raise unknown_choice("task", name, self.task_keys())

    def embedding(self, name: str) -> Embedding:
        """Return a task's embedding as it was added."""
        summary, key = self._run(
            "SELECT summary, key FROM tasks WHERE id = ?", (self._task_id(name),)
        ).fetchone()
        trivial, fisher = self._vectors(key)
        return Embedding(
            np.frombuffer(fisher, FLOAT).copy(),
            np.frombuffer(zlib.decompress(trivial), FLOAT).copy(),
            tuple(self.setting("layers")),
            EmbeddingSpec(**self.setting("spec")),
            TaskSummary(**json.loads(summary)),
        )

    def fishers(self, keys: Iterable[int]) -> Vector:
        """Return the (tasks, filters) vectors of the tasks with these keys."""
        return np.stack([np.frombuffer(self._vectors(key)[1], FLOAT) for key in keys])

    def _vectors(self, key: int) -> tuple[bytes, bytes]:
        name, checksum, trivial, fisher = self._run(
            "SELECT name, checksum, trivial, fisher FROM tasks JOIN vectors ON task = id "
            "WHERE key = ?",
            (key,),
        ).fetchone()
        if zlib.crc32(fisher, zlib.crc32(trivial)) != checksum:
            raise damaged(self._folder, f"task {name!r}")
        return trivial, fisher

    def holds(self, name: str, embedding: Embedding) -> bool:
        """Tell whether this very vector is already here under this name."""
        key = _key(name, embedding)
        return bool(self._run("SELECT 1 FROM tasks WHERE key = ?", (key,)).fetchone())

    def task_origins(self) -> dict[str, Origin]:
        """Return where each task came from."""
        rows = self._run("SELECT name, dataset, fingerprint FROM tasks ORDER BY id")
        return {name: Origin(*origin) for name, *origin in rows}

    def set_origin(self, name: str, origin: Origin) -> None:
        """Change where a task is said to come from."""
        self._run("UPDATE tasks SET dataset = ?, fingerprint = ? WHERE name = ?", (*origin, name))

    def add_task(
        self,
        name: str,
        embedding: Embedding,
        *,
        dataset: str | None = None,
        fingerprint: str | None = None,
        replace: bool = False,
    ) -> None:
        """Add a task, unless it is already here. The first one pins the zoo's spec.

        With ``replace``, a task of that name is overwritten: it keeps its experts and loses its
        outcomes.
        """
        if self.has_task(name) and not replace:
            self.require_comparable(embedding.spec, name)
            if self.holds(name, embedding):
                return
            raise self._taken("a different task", name)
        self.pin(embedding.spec, embedding.layers, name)
        self._require_sound(embedding, name)
        self._run(
            "INSERT INTO tasks (name, key, summary, dataset, fingerprint) "
            "VALUES (:name, :key, :summary, :dataset, :fingerprint) ON CONFLICT (name) DO UPDATE "
            "SET key = :key, summary = :summary, dataset = :dataset, fingerprint = :fingerprint",
            {"name": name, "key": _key(name, embedding), "dataset": dataset}
            | {"fingerprint": fingerprint, "summary": json.dumps(asdict(embedding.task))},
        )
        task = self._task_id(name)
        fisher = embedding.fisher.astype(FLOAT).tobytes()
        trivial = zlib.compress(embedding.trivial.astype(FLOAT).tobytes(), 1)
        row = (task, zlib.crc32(fisher, zlib.crc32(trivial)), trivial, fisher)
        self._run("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", row)
        self._run("DELETE FROM outcomes WHERE task = ?", (task,))
        self._tasks_changed()

    def _require_sound(self, embedding: Embedding, name: str) -> None:
        layers = tuple(self.setting("layers"))
        if embedding.layers != layers or not all(
            vector.shape == (sum(layers),) and np.all((vector >= 0) & (vector < np.inf))
            for vector in (embedding.fisher, embedding.trivial)
        ):
            raise Task2VecError(
                f"The embedding of {name!r} is not one finite, non-negative number for each of "
                f"the probe's {sum(layers)} filters. Embed it again."
            )

    def remove_task(self, name: str) -> None:
        """Delete a task that no expert has."""
        self._run("DELETE FROM tasks WHERE name = ?", (name,))
        if self.setting("fit") is None and not self._run("SELECT 1 FROM tasks").fetchone():
            self._run("DELETE FROM settings WHERE name IN ('spec', 'layers')")
        self._tasks_changed()

    def _tasks_changed(self) -> None:
        # Random, so that a zoo restored from a copy never repeats a revision with other tasks.
        self.set("revision", secrets.token_hex(8))

    def _taken(self, what: str, name: str) -> Task2VecError:
        return Task2VecError(
            f"The zoo in {self._folder} already has {what} named {name!r}. Choose another name, "
            "or remove that one with `task2vec zoo remove`."
        )


def _key(name: str, embedding: Embedding) -> int:
    content = name.encode() + b"\0" + embedding.fisher.astype(FLOAT).tobytes()
    return int.from_bytes(hashlib.sha256(content).digest()[:8]) >> 1
