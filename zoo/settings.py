"""A zoo's settings: the probe that it was made with, and the spec that its tasks pin."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from task2vec.embedding import EmbeddingSpec


@dataclass(frozen=True)
class ProbeChoice:
    """The probe that a zoo was made with. What is ``None`` is left to its first task."""

    name: str | None = None
    weights_hash: str | None = None
    file: str | None = None
    image_size: int | None = None
    method: str | None = None

    def applied_to(self, spec: EmbeddingSpec) -> EmbeddingSpec:
        """Return ``spec`` with all that was chosen in place of its own."""
        return replace(
            spec,
            probe=self.name or spec.probe,
            weights_hash=self.weights_hash or spec.weights_hash,
            image_size=self.image_size or spec.image_size,
            method=self.method or spec.method,
        )


class Settings:
    """Reads and changes the settings through an open transaction."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._run, self._run_many = connection.execute, connection.executemany
        self._folder = folder

    def setting(self, name: str) -> Any:
        """Return a setting's value, or ``None``."""
        row = self._run("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return row and json.loads(row[0])

    def set(self, name: str, value: object) -> None:
        """Store any value that JSON can hold."""
        self._run("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def probe(self) -> ProbeChoice:
        """Return the probe that the zoo was made with."""
        return ProbeChoice(**self.setting("probe") or {})

    def spec(self) -> EmbeddingSpec | None:
        """Return the spec of the zoo's tasks and fit, if it has any."""
        spec = self.setting("spec")
        return spec and EmbeddingSpec(**spec)

    def method(self) -> str:
        """Return the kind of embedding that the zoo's tasks have, or will have."""
        return (self.spec() or self.probe()).method or "fisher"

    def require_comparable(self, spec: EmbeddingSpec, name: str) -> None:
        """Refuse an embedding that was not made as the zoo's are."""
        own = self.spec() or self.probe().applied_to(spec)
        own.require_same(spec, f"the zoo in {self._folder}", name)

    def pin(self, spec: EmbeddingSpec, layers: Sequence[int], name: str) -> None:
        """Make this the zoo's spec, unless it has or has chosen another."""
        self.require_comparable(spec, name)
        if self.spec() is None:
            self.set("spec", asdict(spec))
            self.set("layers", layers)
