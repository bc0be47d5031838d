"""A checkpoint file as flat tables of its tensors and of the plain values beside them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import Tensor

from task2vec.backbones.unpickling import Inert, load_inert
from task2vec.errors import Task2VecError
from task2vec.files import first_bytes

_DEEPEST = 8
_LONGEST_LIST = 64
_WRAPPERS = re.compile(r"\b(_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.")
# A ResNet's layers, as nn.Sequential(*resnet.children()) numbers them.
_RESNET_CHILDREN = {"0": "conv1", "1": "bn1"} | {str(n + 3): f"layer{n}" for n in range(1, 5)}


@dataclass
class Checkpoint:
    """Names are paths through the file's nesting, such as ``state_dict.module.conv1.weight``.

    Attributes:
        source: what messages call it.
        tensors: the floating-point tensors.
        counters: the other tensors, such as counts of steps and index tables.
        facts: text, numbers and short lists, such as ``args.model``.
        containers: the prefix of each dict that holds tensors.
    """

    source: str
    tensors: dict[str, Tensor] = field(default_factory=dict)
    counters: dict[str, Tensor] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    containers: set[str] = field(default_factory=set)

    def under(self, prefix: str) -> dict[str, Tensor]:
        """Return the tensors whose names start with ``prefix``, without it."""
        return {k[len(prefix) :]: v for k, v in self.tensors.items() if k.startswith(prefix)}


def read_checkpoint(path: Path, source: str) -> Checkpoint:
    """Read a safetensors or ``torch.save`` file, whatever its extension."""
    start = first_bytes(path, source)
    try:
        content = _read_safetensors(path) if start[8:9] == b"{" else load_inert(path)
    except Task2VecError:
        raise
    except Exception as error:  # Damage to a pickle can raise nearly anything.
        raise Task2VecError(
            f"{source} is damaged, or is not a checkpoint that can be read safely. Copy it again, "
            "or save the model's state_dict() with safetensors or torch.save's default protocol."
        ) from error
    if isinstance(content, dict) and content.keys() == {"state", "param_groups"}:
        raise Task2VecError(f"{source} is an optimiser's state. Give the model's weights.")
    checkpoint = Checkpoint(source)
    _collect(content, (), checkpoint, set())
    if not checkpoint.tensors:
        raise Task2VecError(
            f"{source} holds no state dict. If it is a whole pickled model, whose code is never "
            "run, save the model's state_dict() instead."
        )
    _name_sequential_resnets(checkpoint)
    return checkpoint


def read_config(path: Path) -> dict[str, Any]:
    """Return a JSON file's object; nothing if it is absent, or is some other kind of file."""
    with suppress(OSError, ValueError):
        if isinstance(config := json.loads(path.read_bytes()), dict):
            return config
    return {}


def _read_safetensors(path: Path) -> dict[str, object]:
    with safetensors.safe_open(path, "pt") as file:
        names = file.keys()
        return {**(file.metadata() or {}), **{name: file.get_tensor(name) for name in names}}


def _collect(value: object, keys: tuple[str, ...], into: Checkpoint, seen: set[int]) -> None:
    name = _WRAPPERS.sub("", ".".join(keys))
    if isinstance(value, Tensor):
        # Converting a whole state dict to half precision makes floats of its counters too.
        if not value.is_floating_point() or name.endswith("num_batches_tracked"):
            into.counters[name] = value
        elif value.layout == torch.strided and not value.is_meta:
            into.tensors[name] = value.detach()
            into.containers.add("".join(f"{key}." for key in keys[:-1]))
    elif isinstance(value, str | int | float) or _is_short_list_of_numbers(value):
        into.facts[name] = value
    elif id(value) not in seen and len(keys) < _DEEPEST:
        seen.add(id(value))
        for key, item in _children(value):
            _collect(item, (*keys, str(key)), into, seen)


def _is_short_list_of_numbers(value: Any) -> bool:
    is_short_list = type(value) in (list, tuple) and len(value) <= _LONGEST_LIST
    return is_short_list and all(isinstance(item, int | float) for item in value)


def _children(value: object) -> Iterator[tuple[object, object]]:
    if isinstance(value, Inert):
        value = getattr(value, "state", None)
    if isinstance(value, dict):
        # A pickled module's tensors do not say what its forward method did with them.
        if "_modules" not in value:
            yield from value.items()
    elif isinstance(value, list | tuple):
        yield from enumerate(value[:_LONGEST_LIST])


def _name_sequential_resnets(checkpoint: Checkpoint) -> None:
    tensors, last = checkpoint.tensors, "7.0.conv1.weight"
    for prefix in [name.removesuffix(last) for name in tensors if name.endswith(last)]:
        if f"{prefix}0.weight" in tensors and f"{prefix}1.running_mean" in tensors:
            for name in checkpoint.under(prefix):
                child, _, rest = name.partition(".")
                if child in _RESNET_CHILDREN:
                    renamed = f"{prefix}{_RESNET_CHILDREN[child]}.{rest}"
                    tensors[renamed] = tensors.pop(prefix + name)
