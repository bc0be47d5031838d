"""A zoo's weight files, each named by the SHA-256 of its bytes.

A file is written under a scratch name with no lock held. It gets its real name, and files that no
row names are deleted, only under the database's write lock. So no sweep can take a file whose
row is about to be committed.
"""

import hashlib
import os
import re
import secrets
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from task2vec.errors import Task2VecError

FOLDER_NAME = "weights"

_STORED = re.compile(r"([0-9a-f]{64})\.safetensors")
_SCRATCH = re.compile(r"\.[0-9a-f]{16}\.partial")
_SECONDS_UNTIL_ABANDONED = 24 * 3600


@dataclass(frozen=True)
class Staged:
    """A whole file, safely on disk, that is not yet part of the zoo."""

    path: Path
    digest: str


class WeightFiles:
    """The folder of weights inside a zoo's folder."""

    def __init__(self, zoo_folder: Path) -> None:
        self.folder = zoo_folder / FOLDER_NAME

    def path(self, digest: str) -> Path:
        """Return where the file with this digest lies."""
        return self.folder / f"{digest}.safetensors"

    def is_intact(self, digest: str) -> bool:
        """Tell whether the file is there, with the bytes that it was stored with."""
        with suppress(FileNotFoundError), self.path(digest).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == digest
        return False

    @contextmanager
    def staged(self, chunks: Iterable[bytes]) -> Iterator[Staged]:
        """Write a scratch file, which is deleted after the block unless it was placed."""
        scratch = self.folder / f".{secrets.token_hex(8)}.partial"
        try:
            yield Staged(scratch, self._write(scratch, chunks))
        finally:
            with suppress(OSError):
                scratch.unlink()

    def _write(self, scratch: Path, chunks: Iterable[bytes]) -> str:
        digest = hashlib.sha256()
        try:
            self.folder.mkdir(exist_ok=True)
            with scratch.open("xb") as file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise Task2VecError(
                f"Cannot write to the zoo in {self.folder.parent}: {error.strerror}. It is "
                "unchanged. Free some space, or copy it to a folder that you can write."
            ) from error
        return digest.hexdigest()

    def place(self, *files: Staged) -> None:
        """Give staged files their names. The caller holds the write lock."""
        for staged in files:
            staged.path.replace(self.path(staged.digest))
        # Windows and some network drives cannot sync a folder.
        with suppress(OSError):
            descriptor = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def sweep(self, used: Collection[str]) -> None:
        """Delete our own files that nothing uses. The caller holds the write lock."""
        abandoned = time.time() - _SECONDS_UNTIL_ABANDONED
        names = {folder: _names_in(folder) for folder in (self.folder, self.folder.parent)}
        for name in names[self.folder]:
            if (stored := _STORED.fullmatch(name)) and stored[1] not in used:
                with suppress(OSError):
                    (self.folder / name).unlink()
        for folder, held in names.items():
            for name in filter(_SCRATCH.fullmatch, held):
                with suppress(OSError):
                    if (folder / name).stat().st_mtime < abandoned:
                        (folder / name).unlink()


def _names_in(folder: Path) -> list[str]:
    # Each addition sweeps, and a Path for each of a thousand files would cost more than the rest.
    with suppress(OSError):
        return os.listdir(folder)  # noqa: PTH208
    return []
