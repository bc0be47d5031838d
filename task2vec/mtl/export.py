"""A run as one ONNX file that takes raw inputs and gives answers in the user's terms."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from task2vec.errors import Task2VecError, import_extra
from task2vec.files import check_writable, written_whole
from task2vec.mtl.encoding import Encoding
from task2vec.mtl.losses import estimates
from task2vec.mtl.network_model import NetworkModel
from task2vec.mtl.run import Run
from task2vec.preprocessing import Preprocessing

METADATA_KEY = "task2vec"
_TOLERANCE = 1e-3


class _Images(nn.Module):
    """(n, size, size, 3) bytes to the network's input."""

    def __init__(self, preprocessing: Preprocessing, front: nn.Module | None) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(preprocessing.mean))
        self.std = nn.Buffer(255 * torch.tensor(preprocessing.std))
        self.front = front or nn.Identity()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.front(
            ((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2).contiguous()
        )


class _Columns(nn.Module):
    """(n, columns) numbers or indices of levels, NaN if empty, to the network's input."""

    def __init__(self, encoding: Encoding, names: tuple[str, ...]) -> None:
        super().__init__()
        columns, levels, means, scales = encoding.layout()
        read = np.array([feature.name in names for feature in encoding.features])[columns]
        self.columns, self.read = nn.Buffer(torch.tensor(columns)), nn.Buffer(torch.tensor(read))
        self.levels, self.means, self.scales = (
            nn.Buffer(torch.tensor(part, dtype=torch.float32)) for part in (levels, means, scales)
        )

    def forward(self, table: Tensor) -> Tensor:
        cells = table[:, self.columns]
        numbers, flags = (cells - self.means) / self.scales, (cells == self.levels).float()
        return torch.where(
            self.read & ~cells.isnan(), torch.where(self.levels < 0, numbers, flags), 0
        )


class Deployed(nn.Module):
    """A whole run. It takes the inputs, then each row's group for each head that has groups."""

    def __init__(self, run: Run, model: NetworkModel) -> None:
        super().__init__()
        self.network, self.heads = model.network, run.heads
        self.grouped = [number for number, head in enumerate(run.heads) if head.groups]
        self.views = list(dict.fromkeys(tuple(head.features) for head in run.heads))
        self.readers = nn.ModuleList(
            _Columns(run.encoding, names)
            if run.encoding
            else _Images(
                model.backbones[0].preprocessing, model.front.module if model.front else None
            )
            for names in self.views
        )

    def forward(self, inputs: Tensor, *groups: Tensor) -> tuple[Tensor, ...]:
        own = dict(zip(self.grouped, groups, strict=True))
        passes = [self.network(reader(inputs), groups=own) for reader in self.readers]
        answers = []
        for number, head in enumerate(self.heads):
            answer = estimates(head, passes[self.views.index(tuple(head.features))][number])
            if head.type == "regression":
                answer = answer * torch.tensor(head.scale) + torch.tensor(head.mean)
            answers.append(answer)
        return tuple(answers)


def export_onnx(run: Run, path: Path) -> float:
    """Write the file only if onnxruntime agrees with torch. Return their largest difference."""
    check_writable(path)
    import_extra("onnxscript", "onnx")
    runtime = import_extra("onnxruntime", "onnx")
    module = Deployed(run, NetworkModel(run.folder, run.record, run.heads)).eval()
    example = _example(run, module, 2)
    # Numbered, since a task's name could collide with a name inside the graph.
    outputs = [f"task_{number}" for number in range(len(run.heads))]
    with _quietly():
        rows = {0: torch.export.Dim("n")}
        shapes = (rows, (rows,) * len(module.grouped)) if module.grouped else (rows,)
        program = torch.onnx.export(
            module,
            tuple(example.values()),
            input_names=list(example),
            output_names=outputs,
            dynamic_shapes=shapes,
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props[METADATA_KEY] = json.dumps(_describe(run, outputs))
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    with written_whole(path) as scratch:
        scratch.write_bytes(program.model_proto.SerializeToString())
        session = runtime.InferenceSession(str(scratch), providers=["CPUExecutionProvider"])
        difference = _difference(run, module, session)
        if not difference < _TOLERANCE:
            raise Task2VecError(
                f"onnxruntime's results differ from the run's by {difference:.2g}, so {path} was "
                "not written. Upgrade onnxscript and onnxruntime, or use another backbone."
            )
    return difference


def _example(run: Run, module: Deployed, rows: int) -> dict[str, Tensor]:
    random = np.random.default_rng(rows)
    if run.encoding:
        cells = [
            random.integers(len(f.levels), size=rows)
            if f.levels
            else random.normal(f.mean, f.scale, rows)
            for f in run.encoding.features
        ]
        example: dict[str, np.ndarray] = {"table": np.stack(cells, 1).astype(np.float32)}
    else:
        example = {
            "pixels": random.integers(256, size=(rows, *[run.view.size] * 2, 3), dtype=np.uint8)
        }
    for number in module.grouped:
        example[f"group_{number}"] = random.integers(-1, len(run.heads[number].groups), rows)
    return {name: torch.from_numpy(values) for name, values in example.items()}


def _difference(run: Run, module: Deployed, session: Any) -> float:
    """Compare on a batch of another size; regression in units of its standard deviation."""
    example = _example(run, module, 3)
    theirs = session.run(None, {name: values.numpy() for name, values in example.items()})
    with torch.no_grad():
        ours = module(*example.values())
    gaps = [
        np.max(np.abs(mine.numpy() - other) / np.maximum(head.scale or 1, np.abs(other)))
        for head, mine, other in zip(run.heads, ours, theirs, strict=True)
    ]
    return float(np.max(gaps))


def _describe(run: Run, outputs: list[str]) -> dict[str, Any]:
    tasks = [
        {"output": output, "name": h.name, "type": h.type, "outputs": h.outputs, "groups": h.groups}
        for output, h in zip(outputs, run.heads, strict=True)
    ]
    if run.encoding:
        columns = [{"name": f.name, "levels": f.levels} for f in run.encoding.features]
        return {"format": 1, "tasks": tasks, "columns": columns}
    return {"format": 1, "tasks": tasks, "view": asdict(run.view)}


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of torch's own internals, about which users can do nothing."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
