"""A zoo as one file: a zip of a manifest, the weight files, the embeddings and the fit."""

import hashlib
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import safetensors.numpy

from task2vec.embedding import EmbeddingSpec
from task2vec.errors import Task2VecError
from task2vec.files import check_writable, written_whole
from task2vec.progress import progress_bar
from task2vec.zoo.entries import Origin
from task2vec.zoo.expert import Expert
from task2vec.zoo.records import Outcome
from task2vec.zoo.settings import ProbeChoice
from task2vec.zoo.store import Store

FORMAT_VERSION = 1
MANIFEST = "zoo.json"
LARGEST_RECORD = 64 * 2**20
GREATEST_EXPANSION = 20

WEIGHTS_MEMBER = "weights/{}.safetensors"
TASK_MEMBER = "tasks/{}.safetensors"
FITTED_MEMBER = "fitted/{}.safetensors"

_CHUNK = 2**20
_DIGEST = re.compile(r"[0-9a-f]{64}")
_DAMAGE = (zipfile.BadZipFile, zlib.error, safetensors.SafetensorError, EOFError, RuntimeError)


@dataclass(frozen=True)
class Manifest:
    """What an export holds. Members are numbered in the order of ``tasks`` and of ``offsets``."""

    __pydantic_config__ = {"allow_inf_nan": False, "extra": "forbid"}  # noqa: RUF012

    format: int
    probe: ProbeChoice
    spec: EmbeddingSpec | None
    layers: list[int]
    experts: list[Expert]
    tasks: dict[str, Origin]
    outcomes: list[Outcome]
    fit: dict[str, Any] | None
    offsets: dict[str, float]

    @property
    def files(self) -> list[str]:
        """The digests of the weight files."""
        files = {self.probe.file, *(expert.file for expert in self.experts)}
        return sorted(file for file in files if file is not None)

    def is_coherent(self) -> bool:
        """Tell whether a zoo could have written it."""
        tasks, experts = {None, *self.tasks}, {expert.name for expert in self.experts}
        return (
            all(map(_DIGEST.fullmatch, self.files))
            and all(expert.is_usable() and expert.task in tasks for expert in self.experts)
            and all(each.task in tasks and each.expert in experts for each in self.outcomes)
            and self.offsets.keys() <= experts
        )

    def damaged_weights(self, digest: str, place: Path) -> Task2VecError:
        """Return the error for a file whose bytes do not have its digest."""
        owners = [f"expert {expert.name!r}" for expert in self.experts if expert.file == digest]
        return Task2VecError(
            f"In {place}, the weights of {', '.join(owners) or 'the probe'} are gone or do not "
            "match their recorded hash. Add them to the zoo again, then export it."
        )


def export_zoo(store: Store, path: Path) -> Manifest:
    """Write the zoo to ``path``, whole or not at all. Only an earlier export is overwritten."""
    check_writable(path)
    if path.exists() and path.stat().st_size and not _is_export(path):
        raise Task2VecError(f"{path} exists and is not an exported zoo. Choose another name.")
    with store.reading() as records:
        fitted = records.fitted()
        manifest = Manifest(
            FORMAT_VERSION,
            records.probe(),
            records.spec(),
            records.setting("layers") or [],
            records.experts(),
            records.task_origins(),
            records.outcomes(),
            records.fit_settings(),
            {name: offset for name, (_, offset) in fitted.items()},
        )
    # Not asdict, which copies every outcome.
    listing = json.dumps(manifest, default=vars).encode()
    if len(listing) > LARGEST_RECORD:
        raise Task2VecError(
            f"The records of the zoo in {store.folder} take over {LARGEST_RECORD >> 20} MB, more "
            "than an import reads. Copy its folder instead."
        )
    with (
        written_whole(path) as scratch,
        zipfile.ZipFile(scratch, "w") as archive,
        progress_bar("Exporting", len(manifest.files) + len(manifest.tasks)) as advance,
    ):

        def write(name: str, content: bytes) -> None:
            # With no date, so that the same zoo gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)

        write(MANIFEST, listing)
        for number, (vector, _) in enumerate(fitted.values()):
            write(FITTED_MEMBER.format(number), safetensors.numpy.save({"vector": vector}))
        for number, name in enumerate(manifest.tasks):
            with store.reading() as records:  # One at a time, so that writers need not wait.
                write(TASK_MEMBER.format(number), records.embedding(name).to_bytes())
            advance(1)
        for digest in manifest.files:
            with archive.open(WEIGHTS_MEMBER.format(digest), "w", force_zip64=True) as member:
                if _copy(store.weights.path(digest), member) != digest:
                    raise manifest.damaged_weights(digest, store.folder)
            advance(1)
    return manifest


@contextmanager
def opened(path: Path) -> Iterator[zipfile.ZipFile]:
    """Yield an export to read. Damage that the block meets in it becomes one error."""
    if not path.is_file():
        raise Task2VecError(f"There is no file {path}. Check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (*_DAMAGE, KeyError, ValueError) as error:
        raise Task2VecError(
            f"{path} is not an exported zoo, or is damaged. Make one with `task2vec zoo export`."
        ) from error


def read_manifest(archive: zipfile.ZipFile, path: Path) -> Manifest:
    """Check an export's size, its format and its records."""
    from pydantic import TypeAdapter

    if unpacked_size(archive) > LARGEST_RECORD + GREATEST_EXPANSION * path.stat().st_size:
        raise Task2VecError(
            f"{path} unpacks to over {GREATEST_EXPANSION} times its size, which no zoo does. "
            "Export it again."
        )
    content = read_record(archive, MANIFEST)
    header = json.loads(content)
    version = header.get("format") if isinstance(header, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise Task2VecError(
            f"{path} has export format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade task2vec."
        )
    manifest = TypeAdapter(Manifest).validate_json(content, strict=True)
    if not manifest.is_coherent():
        raise ValueError("its records do not agree")
    return manifest


def read_record(archive: zipfile.ZipFile, name: str) -> bytes:
    """Return a member that is small enough to hold in memory."""
    if archive.getinfo(name).file_size > LARGEST_RECORD:
        raise ValueError(f"{name} is too large")
    with archive.open(name) as member:
        return member.read(LARGEST_RECORD)


def unpacked_size(archive: zipfile.ZipFile) -> int:
    """Return the bytes of all members. No member is read past the size that it states."""
    return sum(member.file_size for member in archive.infolist())


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Read a file of any size in little memory."""
    return iter(partial(file.read, _CHUNK), b"")


def _is_export(path: Path) -> bool:
    with suppress(Task2VecError), opened(path) as archive:
        return MANIFEST in archive.namelist()
    return False


def _copy(source: Path, target: IO[bytes]) -> str:
    """Return the digest of what was copied: of nothing, if the file is gone."""
    digest = hashlib.sha256()
    with suppress(FileNotFoundError), source.open("rb") as file:
        for chunk in chunks(file):
            digest.update(chunk)
            target.write(chunk)
    return digest.hexdigest()
