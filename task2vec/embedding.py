"""A task's vector, what makes two of them comparable, and their file format."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from task2vec.errors import Task2VecError
from task2vec.files import PathLike, check_writable, user_path, written_whole

FORMAT_VERSION = 1
METHOD_VERSION = 1
DEFAULT_PROBE = "resnet34.tv_in1k"
_METADATA_KEY = "task2vec.embedding"

Vector = NDArray[np.float32]


@dataclass(frozen=True)
class EmbeddingSpec:
    """All that must agree before two embeddings can be compared.

    ``probe`` is a hub name, or the architecture of a probe file. It is only a label: the hash
    of the weights decides.
    """

    probe: str = field(compare=False)
    weights_hash: str
    image_size: int
    method: str = "fisher"
    version: int = METHOD_VERSION

    @property
    def hub_probe(self) -> str | None:
        """The probe's hub name; ``None`` if it was somebody's file."""
        return self.probe if "." in self.probe or "/" in self.probe else None

    def require_same(self, other: "EmbeddingSpec", mine: str, theirs: str) -> None:
        """Refuse ``other`` unless it is equal; ``mine`` and ``theirs`` name the two owners."""
        differences = [
            f"{self._describe(name)} against {other._describe(name)}"
            for name in (entry.name for entry in fields(self) if entry.compare)
            if getattr(self, name) != getattr(other, name)
        ]
        if differences:
            raise Task2VecError(
                f"Cannot compare {mine} with {theirs}: {'; '.join(differences)}. "
                f"Embed {theirs} again with the settings of {mine}."
            )

    def _describe(self, name: str) -> str:
        if name == "weights_hash":
            return f"probe {self.probe} (weights {self.weights_hash[:8]})"
        return f"{name.replace('_', ' ')} {getattr(self, name)}"


@dataclass(frozen=True)
class TaskSummary:
    """What was embedded. ``outputs`` counts classes, labels or regression targets."""

    name: str
    type: str
    outputs: int
    images: int
    fisher_images: int
    seed: int


@dataclass(frozen=True, eq=False)
class Embedding:
    """A task as a vector.

    Attributes:
        fisher: (filters,) the mean Fisher information of each filter's weights.
        trivial: (filters,) the same for the trivial task, constant within each layer.
        layers: (layers,) how many filters each layer has, in order.
    """

    fisher: Vector
    trivial: Vector
    layers: tuple[int, ...]
    spec: EmbeddingSpec
    task: TaskSummary

    @property
    def norm(self) -> float:
        """The sum of the vector: the paper's measure of a task's complexity."""
        return float(self.fisher.sum(dtype=np.float64))

    def to_bytes(self) -> bytes:
        """Return the contents of an embedding file."""
        header = {
            "format": FORMAT_VERSION,
            "layers": self.layers,
            "spec": asdict(self.spec),
            "task": asdict(self.task),
        }
        tensors = {"fisher": self.fisher, "trivial": self.trivial}
        return safetensors.numpy.save(tensors, {_METADATA_KEY: json.dumps(header)})

    def save(self, path: PathLike) -> None:
        """Write a safetensors file, whole or not at all."""
        path = user_path(path)
        check_destination(path)
        with written_whole(path) as scratch:
            scratch.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: PathLike) -> "Embedding":
        """Read a file that ``save`` wrote."""
        path = user_path(path)
        if not path.is_file():
            raise Task2VecError(f"There is no file {path}. Check the path.")
        with _parsing(path), safetensors.safe_open(path, "numpy") as file:
            return cls._from_parts(file.metadata() or {}, file.get_tensor, path)

    @classmethod
    def from_bytes(cls, content: bytes, origin: str = "This") -> "Embedding":
        """Undo ``to_bytes``. ``origin`` is what messages call the content."""
        with _parsing(origin):
            tensors = safetensors.numpy.load(content)
            # safetensors gives the metadata of files only. It follows the header's length.
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            return cls._from_parts(header["__metadata__"], tensors.__getitem__, origin)

    @classmethod
    def _from_parts(
        cls, metadata: Mapping[str, str], tensor: Callable[[str], Vector], origin: PathLike
    ) -> "Embedding":
        header = json.loads(metadata[_METADATA_KEY])
        if header["format"] > FORMAT_VERSION:
            raise Task2VecError(
                f"{origin} has embedding format {header['format']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade task2vec."
            )
        vectors, layers = (tensor("fisher"), tensor("trivial")), tuple(header["layers"])
        for vector in vectors:
            if vector.shape != (sum(layers),) or not np.all((vector >= 0) & (vector < np.inf)):
                raise ValueError("not one finite, non-negative number for each filter")
        return cls(*vectors, layers, EmbeddingSpec(**header["spec"]), TaskSummary(**header["task"]))


@contextmanager
def _parsing(origin: PathLike) -> Iterator[None]:
    try:
        yield
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise Task2VecError(
            f"{origin} is not an embedding, or is damaged. Make one with `task2vec embed`."
        ) from error


def is_embedding_file(source: object) -> bool:
    """Tell an embedding's path from a data set."""
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".safetensors"


def check_destination(path: Path) -> None:
    """Refuse a path that could not be read back, or where a file of another kind would be lost."""
    check_writable(path)
    if not is_embedding_file(path):
        raise Task2VecError(f"An embedding's file name must end in .safetensors, unlike {path}.")
    if path.exists() and path.stat().st_size:
        try:
            Embedding.load(path)
        except Task2VecError as error:
            raise Task2VecError(
                f"{path} exists and is not an embedding, so it is kept. Choose another name."
            ) from error
