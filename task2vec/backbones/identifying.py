"""Working out which timm architecture a checkpoint holds."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from task2vec.backbones.checkpoint import Checkpoint
from task2vec.backbones.matching import Match, preferred, prefixes_of
from task2vec.backbones.signatures import Signature, parts_of, signatures_sharing
from task2vec.backbones.timm_networks import Blueprint, Fitting, fit
from task2vec.errors import Task2VecError

log = logging.getLogger(__name__)

_FEWEST_TENSORS = 16
_NEAR_MISSES_TRIED = 6
_NAMING_KEY = re.compile(r"(.*[._])?(arch|architecture|model|backbone|encoder)(_name)?")
# Where several architectures have the same tensors, these are the ones that most people train.
_USUAL = re.compile(
    r"resnet\d+d?|efficientnet_b[0-4]|mobilenetv3_(small|large)_100"
    r"|mobilenetv4_conv_(medium|large)|vit_(tiny|small|base|large)_patch\d+_224"
)
_RARE = re.compile(r".*(blur|aa|_384$)")

_Candidate = tuple[Signature, Fitting]


def identify(checkpoint: Checkpoint, default_arch: str | None) -> Fitting:
    """Take the architecture that the file names, if it fits; else go by the tensors."""
    for name in _named_in(checkpoint):
        with suppress(Task2VecError):
            if (fitting := fit(Blueprint(name), checkpoint)).whole:
                return fitting
    exact, near = _likely_signatures(checkpoint)
    tried = list(_try(exact, checkpoint))
    if not any(fitting.whole for _, fitting in tried):
        if default_arch and (fitting := fit(Blueprint(default_arch), checkpoint)).whole:
            return fitting
        tried += _try(near, checkpoint)
    if not (candidates := _fullest(tried, checkpoint.source)):
        raise _nothing_fits(tried, checkpoint.source)
    groups = [group for signature, _ in candidates for group in signature.functions]
    name = _choose(groups, default_arch, checkpoint.source)
    built = {fitting.blueprint.name: fitting for _, fitting in candidates}
    return built.get(name) or fit(Blueprint(name), checkpoint)


def _named_in(checkpoint: Checkpoint) -> list[str]:
    import timm

    names = {
        re.sub(r"^(hf[-_]hub:)?(timm/)?", "", value.lower())
        for key, value in checkpoint.facts.items()
        if isinstance(value, str) and _NAMING_KEY.fullmatch(key)
    }
    # A name with its pretrained tag also gives the preprocessing.
    return sorted(filter(timm.is_model, names), key=lambda name: ("." not in name, name))


def _likely_signatures(checkpoint: Checkpoint) -> tuple[list[Signature], list[Signature]]:
    """Return the signatures that some prefix has exactly, and those that come nearest."""
    sizes = Counter(prefix for name in checkpoint.tensors for prefix in prefixes_of(name))
    scores: dict[Signature, float] = {}
    for prefix in (prefix for prefix, size in sizes.items() if size >= _FEWEST_TENSORS):
        parts = parts_of(checkpoint.under(prefix))
        for signature in signatures_sharing(parts):
            scores[signature] = max(scores.get(signature, 0), signature.likeness(parts))
    ranked = sorted(scores, key=lambda signature: (-scores[signature], signature.functions))
    exact = [signature for signature in ranked if scores[signature] == 1]
    return exact, ranked[len(exact) :][:_NEAR_MISSES_TRIED]


def _try(signatures: list[Signature], checkpoint: Checkpoint) -> Iterator[_Candidate]:
    for signature in signatures:
        with suppress(Task2VecError):  # The installed timm may be older than the table.
            yield signature, fit(Blueprint(_plainest(signature.functions)), checkpoint)


def _fullest(tried: list[_Candidate], source: str) -> list[_Candidate]:
    """Return the architectures that fit the file's one network, and no mere part of it."""

    def used(each: Match) -> set[str]:
        return {each.prefix + name for name in each.weights}

    whole = [(candidate, each) for candidate in tried for each in candidate[1].whole]
    whole = [(c, each) for c, each in whole if not any(used(each) < used(m) for _, m in whole)]
    if not whole:
        return []
    prefix = preferred([each for _, each in whole], source).prefix
    return [candidate for candidate, each in whole if each.prefix == prefix]


def _plainest(groups: list[list[str]]) -> str:
    names = [name for group in groups for name in group]
    return min(names, key=lambda name: (not _USUAL.fullmatch(name), len(name), name))


def _choose(groups: list[list[str]], default_arch: str | None, source: str) -> str:
    """Choose among groups of architectures; within a group, all compute the same function."""
    names = sorted(name for group in groups for name in group)
    if default_arch and default_arch.partition(".")[0] in names:
        return default_arch
    chosen = _plainest(groups)
    if len(groups) > 1 and sum(bool(_USUAL.fullmatch(name)) for name in names) != 1:
        raise Task2VecError(
            f"The tensors of {source} fit several architectures: {', '.join(names)}. "
            "Say which with --arch."
        )
    if others := [name for name in names if name != chosen and not _RARE.match(name)]:
        log.warning(
            "%s is read as %s. If it is %s, whose tensors are the same, say so with --arch.",
            *(source, chosen, " or ".join(others)),
        )
    return chosen


def _nothing_fits(tried: list[_Candidate], source: str) -> Task2VecError:
    nearest = min((f for _, f in tried), key=lambda f: f.matches[0].faults, default=None)
    if nearest is None or nearest.matches[0].faults > len(nearest.matches[0].weights):
        return Task2VecError(
            f"The tensors of {source} fit no timm architecture (of torchvision's, few besides "
            "ResNets and DenseNets do). Name it with --arch; or, for a transformers model, give "
            "the folder that holds its config.json."
        )
    return Task2VecError(
        f"{source} is nearest to {nearest.blueprint.name}, but it {nearest.matches[0].explain()}. "
        "Save the whole backbone, or name another architecture with --arch."
    )
