"""Merging an exported zoo into a store: all of it, or nothing.

No member's name is ever used as a path. Members are looked up by names that are derived here.
"""

import logging
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from zipfile import ZipFile

import safetensors.numpy

from task2vec.embedding import Embedding
from task2vec.errors import Task2VecError
from task2vec.progress import progress_bar
from task2vec.zoo import archive as layout
from task2vec.zoo.archive import Manifest
from task2vec.zoo.records import Records
from task2vec.zoo.settings import ProbeChoice
from task2vec.zoo.store import AlreadyAZoo, Store

log = logging.getLogger(__name__)

_CONFLICTS_LISTED = 20


@dataclass
class Imported:
    """The names that an import added, and how many entries the zoo had already."""

    experts: list[str] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    skipped: int = 0


def import_zoo(store: Store, path: Path, *, only_new: bool = False) -> Imported:
    """Import into the zoo, which is made if need be. With ``only_new`` there must be none yet."""
    if only_new or not store.exists():
        try:
            return _import(store, path, new=True)
        except AlreadyAZoo:
            if only_new:
                raise
    return _import(store, path, new=False)


def _import(store: Store, path: Path, *, new: bool) -> Imported:
    with layout.opened(path) as archive, ExitStack() as stack:
        manifest = layout.read_manifest(archive, path)
        if new:
            store.clear_ground()
        if (needed := layout.unpacked_size(archive)) > shutil.disk_usage(store.folder).free:
            raise Task2VecError(f"{path} needs {needed / 1e6:.0f} MB in {store.folder}. Free some.")
        stack.callback(store.sweep)
        files = {}
        with progress_bar("Importing weights", len(manifest.files)) as advance:
            for digest in manifest.files:
                with archive.open(layout.WEIGHTS_MEMBER.format(digest)) as member:
                    files[digest] = stack.enter_context(store.weights.staged(layout.chunks(member)))
                if files[digest].digest != digest:
                    raise manifest.damaged_weights(digest, path)
                advance(1)
        with store.creating() if new else store.writing() as records:
            adopts = bool(manifest.spec) or not records.experts()
            result = _merge(records, manifest, _embeddings(archive, manifest, path), path)
            _merge_evidence(records, manifest, archive, path)
            if adopts and _adopt_probe(records, manifest.probe) and not new:
                log.info("The zoo now embeds tasks with the probe settings of %s.", path)
            store.weights.place(*(files[digest] for digest in records.files() & files.keys()))
        return result


def _merge(
    records: Records, manifest: Manifest, embeddings: Iterator[Embedding], path: Path
) -> Imported:
    result, conflicts = Imported(), []
    for (name, origin), embedding in zip(manifest.tasks.items(), embeddings, strict=True):
        records.require_comparable(embedding.spec, f"the tasks of {path}")
        if not records.has_task(name):
            records.add_task(name, embedding, **origin._asdict())
            result.tasks.append(name)
        elif not records.holds(name, embedding):
            conflicts.append(f"task {name!r}")
    for expert in manifest.experts:
        if (own := records.find_expert(expert.name)) is None:
            records.add_expert(expert)
            result.experts.append(expert.name)
        elif not own.is_same_as(expert):
            conflicts.append(f"expert {expert.name!r}")
    if conflicts:
        more = ", ..." if len(conflicts) > _CONFLICTS_LISTED else ""
        raise Task2VecError(
            f"Nothing was imported: {path} and the zoo differ in "
            f"{', '.join(conflicts[:_CONFLICTS_LISTED])}{more}. Remove these from one of them."
        )
    entries = len(manifest.tasks) + len(manifest.experts)
    result.skipped = entries - len(result.tasks) - len(result.experts)
    return result


def _merge_evidence(records: Records, manifest: Manifest, archive: ZipFile, path: Path) -> None:
    """Add the outcomes and the fit, where the zoo has none of its own."""
    records.add_outcomes(manifest.outcomes)
    if manifest.fit is not None and manifest.spec and records.fit_settings() is None:
        records.pin(manifest.spec, manifest.layers, f"the fit of {path}")
        vectors = {}
        for number, (name, offset) in enumerate(manifest.offsets.items()):
            content = layout.read_record(archive, layout.FITTED_MEMBER.format(number))
            vectors[name] = safetensors.numpy.load(content)["vector"], offset
        records.set_fit(manifest.fit, vectors)


def _adopt_probe(records: Records, theirs: ProbeChoice) -> bool:
    """Let a zoo that chose no probe embed as the exported one did."""
    own, spec = records.probe(), records.spec()
    adopted = replace(theirs, **{key: value for key, value in asdict(own).items() if value})
    if own.name or adopted == own or (spec and adopted.applied_to(spec) != spec):
        return False
    records.set("probe", asdict(adopted))
    return True


def _embeddings(archive: ZipFile, manifest: Manifest, path: Path) -> Iterator[Embedding]:
    with progress_bar("Importing tasks", len(manifest.tasks)) as advance:
        for number, name in enumerate(manifest.tasks):
            content = layout.read_record(archive, layout.TASK_MEMBER.format(number))
            yield Embedding.from_bytes(content, f"Task {name!r} of {path}")
            advance(1)
