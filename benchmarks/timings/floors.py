"""What each job would take in a plain script that checks nothing and uses nothing of task2vec.

Run with a call, such as ``read("file")``, it makes that call. A call that times only a part of its
work returns the seconds that the rest would take, and those are printed. Each does its own imports.
"""

import hashlib
import io
import shutil
import sqlite3
import sys
import tarfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

_TIMED_IMAGES, _BATCH = 96, 16
_FEATURES = [f"x{number}" for number in range(20)]


def _files(path: str) -> list[Path]:
    return [file for file in (Path(path), *sorted(Path(path).rglob("*"))) if file.is_file()]


def read(*paths: str) -> None:
    for path in paths:
        for file in _files(path):
            file.read_bytes()


def pack(folder: str) -> None:
    with zipfile.ZipFile("out.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in _files(folder):
            archive.write(file)


def unpack(file: str) -> None:
    shutil.unpack_archive(file, "out")


def _contents(path: str) -> list[bytes]:
    if path.endswith(".parquet"):
        import pyarrow.parquet as pq

        return [image["bytes"] for image in pq.read_table(path)["image"].to_pylist()]
    if path.endswith(".tgz"):
        with tarfile.open(path, "r|gz") as archive:
            return [archive.extractfile(member).read() for member in archive]
    return [file.read_bytes() for file in _files(path) if file.suffix == ".jpg"]


def decode(path: str, size: int, most: int | None) -> list[np.ndarray]:
    from PIL import Image

    def pixels(content: bytes) -> np.ndarray:
        image = Image.open(io.BytesIO(content))
        image.draft("RGB", (size, size))
        return np.asarray(image.convert("RGB").resize((size, size)))

    with ThreadPoolExecutor() as pool:
        return list(pool.map(pixels, _contents(path)[:most]))


def forward(path: str, *models: str, size: int = 224, most: int | None = None, times: int = 1):
    """Decode the images, and pass them ``times`` through each timm model. A few are timed."""
    import timm
    import torch

    images, rest = decode(path, size, most), 0.0
    timed = torch.from_numpy(np.stack(images[:_TIMED_IMAGES])).permute(0, 3, 1, 2)
    for name in models:
        sized = {"img_size": size} if name.startswith("vit") else {}
        network = timm.create_model(name, pretrained=True, num_classes=0, **sized).eval()
        network.to(memory_format=torch.channels_last)
        rates = []
        with torch.inference_mode():
            for batch in timed.split(_BATCH * 224 // size):
                start = time.perf_counter()
                network(batch / 255)
                rates.append((time.perf_counter() - start) / len(batch))
        rest += min(rates) * (times * len(images) - len(timed))
    return rest


def experts(zoo: str) -> list[str]:
    rows = sqlite3.connect(Path(zoo, "zoo.sqlite")).execute("SELECT name FROM experts")
    return [name for (name,) in rows]


def _vectors(path: str) -> np.ndarray:
    if not (database := Path(path, "zoo.sqlite")).exists():
        from safetensors.numpy import load_file

        return np.stack([load_file(file)["fisher"] for file in _files(path)])
    rows = sqlite3.connect(database).execute("SELECT fisher FROM vectors")
    return np.stack([np.frombuffer(row, np.float32) for (row,) in rows])


def distances(path: str, most: int | None = None) -> np.ndarray:
    """Compute ``d_sym`` from each of the first vectors of a zoo or a folder to all after it."""
    vectors = _vectors(path) + 1e-30
    result = np.zeros((len(vectors), len(vectors)))
    room = np.empty((2, _BATCH, vectors.shape[1]), np.float32)
    for row, vector in enumerate(vectors[:most]):
        for start in range(row, len(vectors), _BATCH):
            others = vectors[start : start + _BATCH]
            own, other = room[:, : len(others)]
            np.divide(vector, np.add(vector, others, out=own), out=own)
            np.subtract(1, own, out=other)
            lengths = np.sqrt(np.vecdot(own, own) * np.vecdot(other, other))
            result[row, start : start + _BATCH] = 1 - np.vecdot(own, other) / lengths
    return result + result.T


def draw(path: str, figures: int) -> None:
    from matplotlib.figure import Figure

    points = np.linalg.eigh(distances(path))[1][:, :2]
    for _ in range(figures):
        figure = Figure()
        figure.subplots().scatter(*points.T)
        figure.savefig("out.svg")


def keep(path: str, model: str) -> None:
    """Load each checkpoint into its network, and store it under its hash."""
    import timm
    import torch
    from safetensors.torch import save

    network = timm.create_model(model)
    for file in _files(path):
        network.load_state_dict(torch.load(file))
        content = save(network.state_dict())
        Path(hashlib.sha256(content).hexdigest()).write_bytes(content)


def tune(path: str, model: str) -> None:
    from benchmarks.training.plain_loop import train_plainly

    train_plainly(Path(shutil.copy(path, "copy.parquet")), model, 64, epochs=1, seed=0, workers=0)


def _table(path: str):
    import pyarrow.csv

    table = pyarrow.csv.read_csv(path)
    return table, np.stack([table[name].to_numpy() for name in _FEATURES], 1, dtype=np.float32)


def _perceptron():
    from torch import nn

    return nn.Sequential(
        nn.Linear(20, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 3)
    )


def train_table(path: str) -> None:
    import torch
    from torch.nn import functional

    table, values = _table(path)
    inputs, amounts = torch.tensor(values), torch.tensor(table["amount"].to_numpy()).float()
    kinds = torch.tensor(table["kind"].to_numpy() == "high").long()
    network, held = _perceptron(), len(inputs) * 15 // 100
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    for rows in (held + torch.randperm(len(inputs) - held)).split(128):
        outputs = network(inputs[rows])
        loss = functional.mse_loss(outputs[:, 0], amounts[rows])
        optimiser.zero_grad()
        (loss + functional.cross_entropy(outputs[:, 1:], kinds[rows])).backward()
        optimiser.step()
    network.requires_grad_(False)(inputs[:held])


def ridge_by_site(path: str) -> None:
    from sklearn.linear_model import RidgeCV

    table, values = _table(path)
    sites, amounts = table["site"].to_numpy(), table["amount"].to_numpy()
    for site in np.unique(sites):
        RidgeCV(np.logspace(-3, 3, 7)).fit(values[sites == site], amounts[sites == site])


def predict_table(path: str) -> None:
    import pyarrow.csv
    import torch

    network = _perceptron().requires_grad_(False)
    outputs = torch.cat([network(rows) for rows in torch.tensor(_table(path)[1]).split(4096)])
    kinds = pyarrow.array(["high", "low"]).take(outputs[:, 1:].argmax(1).numpy())
    pyarrow.csv.write_csv(pyarrow.table({"a": outputs[:, 0].numpy(), "k": kinds}), "out.csv")


def export(model: str | None = None) -> None:
    import onnxruntime
    import torch

    if model:
        import timm

    network = timm.create_model(model) if model else _perceptron()
    example = torch.zeros((2, 3, 64, 64) if model else (2, 20))
    torch.onnx.export(network.eval(), example, "out.onnx", input_names=["x"], verbose=False)
    onnxruntime.InferenceSession("out.onnx").run(None, {"x": example.numpy()})


if __name__ == "__main__":
    rest = eval(sys.argv[1])
    print(rest if isinstance(rest, float) else 0.0)
