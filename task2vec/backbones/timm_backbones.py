"""Backbones of timm's architectures, from the hub or from a checkpoint."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from task2vec.backbones import hub
from task2vec.backbones.backbone import Backbone, hash_weights
from task2vec.backbones.checkpoint import Checkpoint, read_checkpoint
from task2vec.backbones.feeding import Overrides, from_timm, measure_width
from task2vec.backbones.filling import fill
from task2vec.backbones.identifying import identify
from task2vec.backbones.timm_networks import Blueprint, Fitting, fit, resized, trained_size
from task2vec.errors import Task2VecError, unknown_choice
from task2vec.preprocessing import Preprocessing

log = logging.getLogger(__name__)

_PREPROCESSING_FIELDS = ("input_size", "crop_pct", "crop_mode", "interpolation", "mean", "std")


def published(name: str) -> tuple[Any, Sequence[str]]:
    """Return timm's record of the weights of this name, and the files that may hold them."""
    import timm

    config = None
    with suppress(RuntimeError):  # Which timm raises for an unknown tag.
        config = timm.get_pretrained_cfg(name)
    if config is None:
        choices = timm.list_models(pretrained=True, include_tags="." in name)
        raise unknown_choice("model or file", name, choices)
    if not config.hf_hub_id:
        raise Task2VecError(f"timm has no weights for {name} on the hub. Give a weights file.")
    return config, [config.hf_hub_filename] if config.hf_hub_filename else hub.WEIGHT_FILES


def load_registered(name: str, overrides: Overrides) -> Backbone:
    """Load the published weights that timm knows by this name."""
    config, files = published(name)
    name = ".".join(filter(None, [config.architecture, config.tag]))
    checkpoint = read_checkpoint(hub.fetch(config.hf_hub_id, *files), name)
    preprocessing = overrides.applied_to(from_timm(asdict(config)))
    backbone = load_described(checkpoint, Blueprint(name), preprocessing)
    return replace(backbone, hub_name=name, licence=config.license)


def load_described(
    checkpoint: Checkpoint, blueprint: Blueprint, preprocessing: Preprocessing
) -> Backbone:
    """Load a checkpoint of which everything is known."""
    fitting = fit(replace(blueprint, image_size=preprocessing.view.size), checkpoint)
    weights = fitting.choose(checkpoint.source).weights
    return _filled(fitting, weights, preprocessing, checkpoint.source)


def load_checkpoint(
    checkpoint: Checkpoint,
    config: Mapping[str, Any],
    overrides: Overrides,
    *,
    arch: str | None,
    default_arch: str | None,
) -> Backbone:
    """Load what a training script wrote. ``config`` is the ``config.json`` beside it, if any."""
    fitting = _fit_as_configured(checkpoint, config, arch)
    if fitting is None:
        config = {}
        fitting = fit(Blueprint(arch), checkpoint) if arch else identify(checkpoint, default_arch)
    weights = fitting.choose(checkpoint.source).weights
    fields = asdict(fitting.blueprint.config)
    if size := trained_size(fitting.module, weights):
        fields["input_size"] = [size]
    for key, value in _stated(checkpoint, config).items():
        try:
            from_timm(fields | {key: value})
        except (TypeError, ValueError, LookupError):
            log.warning("%s: ignored its %s, %r.", checkpoint.source, key, value)
        else:
            fields[key] = value
    preprocessing = overrides.applied_to(from_timm(fields))
    if fitting.blueprint.config.fixed_input_size:
        blueprint = replace(fitting.blueprint, image_size=preprocessing.view.size)
        fitting = replace(fitting, blueprint=blueprint, module=blueprint.build())
    return _filled(fitting, weights, preprocessing, checkpoint.source)


def _fit_as_configured(
    checkpoint: Checkpoint, config: Mapping[str, Any], arch: str | None
) -> Fitting | None:
    """Follow timm's ``config.json``, unless it is about some other file of that folder."""
    name, options = config.get("architecture"), config.get("model_args") or {}
    if isinstance(name, str) and isinstance(options, dict) and arch in (None, name):
        with suppress(Task2VecError):
            if (fitting := fit(Blueprint(name, options), checkpoint)).whole:
                return fitting
    return None


def _stated(checkpoint: Checkpoint, config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the preprocessing in timm's ``config.json``, or in its training script's arguments."""
    inner = config.get("pretrained_cfg")
    stated = dict(inner if inner and isinstance(inner, dict) else config)
    if {"arch", "args.model"} <= checkpoint.facts.keys():
        stated |= {key: checkpoint.facts.get(f"args.{key}") for key in _PREPROCESSING_FIELDS}
        if size := checkpoint.facts.get("args.img_size"):
            stated["input_size"] = [size]
    return {key: stated[key] for key in _PREPROCESSING_FIELDS if stated.get(key)}


def _filled(
    fitting: Fitting, weights: Mapping[str, Any], preprocessing: Preprocessing, source: str
) -> Backbone:
    from timm.models import ResNet

    module: Any = fitting.module
    blueprint = fitting.blueprint
    fill(module, resized(module, weights, source), source)
    # A probe is loaded at the start of every embedding, and a plain ResNet's width is known.
    if type(module) is ResNet and not blueprint.options:
        width = module.num_features
    else:
        width = measure_width(module, preprocessing.view.size, source)
    return Backbone(
        module,
        arch=blueprint.name.partition(".")[0],
        library="timm",
        hub_name=None,
        preprocessing=preprocessing,
        width=width,
        weights_hash=hash_weights(weights),
        options=blueprint.options,
    )
