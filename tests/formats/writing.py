"""Write what a user of this release may have stored, from made-up data, as one zip.

At a release that changes a format, run ``python -m tests.formats.writing tests/formats/NAME.zip``.
Never write an earlier release's file again: the tests are there to keep it readable.
"""

import json
import shutil
import sys
import tempfile
import zipfile
from contextlib import chdir, suppress
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
from safetensors.torch import save_file

import task2vec
from task2vec.mtl.trainer import Trainer
from tests.factories import made_up_expert, random_network, write_tree
from tests.mtl.makers import FEATURES, table, write_table, write_toml

NARROW = {"stem_width": 4, "channels": [4, 4, 4, 8]}
ROWS = {"data": "table.csv", "features": FEATURES}
SIDE, HIGH = {"name": "side", "positive": "right", **ROWS}, {"name": "high", **ROWS}
MASS = {"name": "mass", "type": "regression", **ROWS}
FLAGS = {"name": "flags", "label": ["high", "deep"], "type": "multi-label", **ROWS}
SITES = MASS | {"features": [*FEATURES, "soil"], "one_task_per": "site"}
PHOTOS = [{"name": "first", "data": "photos0"}, {"name": "second", "data": "photos1"}]
SMALL, TUNED = {"hidden": [4]}, {"backbone": "network0", "image_size": 32}
LINEAR = ["auto", "mmtl", "mtfl", "mtaso", "curriculum", "independent", "pooled"]

# For each run: [model], [train] and the tasks.
FINISHED = {
    "shared-trunk": (SMALL, {}, [SIDE, MASS | {"inputs": ["side"], "hidden": [2]}, FLAGS]),
    "groups": (SMALL, {}, [SITES]),
    "soft-sharing": (SMALL | {"kind": "soft-sharing"}, {}, [SIDE, MASS]),
    "cross-stitch": (SMALL | {"kind": "cross-stitch"}, {}, [SIDE, MASS]),
    "optimised": (SMALL, {"schedule": "mixed", "gradient_optimisation": True}, [SIDE, HIGH]),
    "images": (TUNED, {}, PHOTOS),
    "images-frozen": (TUNED | {"freeze": True}, {}, PHOTOS),
    "images-stitched": (TUNED | {"kind": "cross-stitch"}, {}, PHOTOS),
    "images-linear": (TUNED | {"kind": "independent"}, {}, PHOTOS),
} | {kind: ({"kind": kind}, {}, [SITES]) for kind in LINEAR}
STOPPED = {
    "stopped-joint": (SMALL, {"weighting": "uncertainty"}, [SIDE, SITES]),
    "stopped-alternating": (SMALL, {"schedule": "alternating"}, [SIDE, MASS]),
    "stopped-mixed": (SMALL, {"schedule": "mixed"}, [SIDE, HIGH]),
    "stopped-images": (TUNED, {}, PHOTOS),
}


def answers(run):
    """Return a run's numbers for the first rows of the data in the current folder."""
    source = "photos0" if run.view else "table.csv"
    predictions = run.predict(source, device="cpu", precision="fp32")
    return {
        f"{task}:{output}": values[:6].tolist()
        for task in predictions
        for output, values in predictions.outputs(task).items()
    }


def described(embedding):
    sums = [embedding.norm, float(embedding.trivial.sum(dtype=float))]
    labels = {"spec": asdict(embedding.spec), "task": asdict(embedding.task)}
    return {"sums": sums, "layers": list(embedding.layers), **labels}


def held(zoo):
    """Return what a zoo holds, as JSON would give it back."""
    with zoo.store.reading() as records:
        rows = [records.task_origins(), records.outcomes(), records.fit_settings()]
    experts = [asdict(expert) for expert in zoo.experts()]
    tasks = {name: described(zoo.embedding(name)) for name in zoo.task_names()}
    return json.loads(json.dumps({"experts": experts, "tasks": tasks, "rows": rows}))


def distances(zoo):
    ranking = task2vec.recommend("task.safetensors", zoo=zoo)
    return {entry.expert.name: entry.distance for entry in ranking.entries}


def write_inputs():
    columns = table(60) | {"site": ["north", "south", "west"] * 20, "soil": ["clay", "sand"] * 30}
    write_table(Path("table.csv"), columns)
    for seed in range(2):
        write_tree(Path(f"photos{seed}"), classes=2, each=6, seed=seed, size=8)
        (folder := Path(f"network{seed}")).mkdir()
        network = random_network("resnet10t", seed, num_classes=0, **NARROW)
        save_file(network.state_dict(), folder / "model.safetensors")
        config = {"architecture": "resnet10t", "model_args": NARROW, "pretrained_cfg": {}}
        (folder / "config.json").write_text(json.dumps(config))
    rows = "name,dataset,weights,image_size\nown,photos0,network1,32\nother,photos1,,\n"
    Path("tasks.csv").write_text(rows)


def write_zoo():
    zoo = task2vec.Zoo.init("zoo", probe="network0", image_size=32)
    task2vec.embed_manifest("tasks.csv", zoo=zoo, precision="fp32")
    zoo.add("broad", "network0", generalist=True, image_size=32, mean=[0.5] * 3)
    zoo.store.add_expert(made_up_expert("hub", licence="mit", speed=90.0))
    embedding = zoo.embedder(precision="fp32").embed("photos1", seed=1)
    embedding.save("task.safetensors")
    scores = np.random.default_rng(0).uniform(size=3)
    with zoo.store.writing() as records:
        for number in range(4):
            records.add_task(f"葉 {number}", embedding, dataset=f"set{number}")
            for expert, score in zip(("own", "hub", "broad"), sorted(scores), strict=True):
                records.set_outcome(f"葉 {number}", expert, "accuracy", score)
    assert task2vec.fit_zoo(zoo).used
    zoo.export("zoo.zip")
    return {"embedding": described(embedding), "zoo": held(zoo), "distances": distances(zoo)}


def write_runs():
    train_epoch = Trainer.train_epoch

    def first_only(trainer, number, advance):
        if number > 1:
            raise KeyboardInterrupt
        return train_epoch(trainer, number, advance)

    expected = {}
    for name, (model, options, tasks) in (FINISHED | STOPPED).items():
        options = options | {"device": "cpu", "precision": "fp32"}
        if model.get("kind") not in LINEAR:
            options |= {"epochs": 3, "checkpoint_seconds": 0}
        file = write_toml(Path(f"{name}.toml"), {"model": model, "train": options, "tasks": tasks})
        run = task2vec.train(file, name, zoo="zoo")
        expected[name] = {"scores": run.scores, "answers": answers(run)}
        if name in STOPPED:
            shutil.rmtree(name)
            with patch.object(Trainer, "train_epoch", first_only), suppress(KeyboardInterrupt):
                task2vec.train(file, name, zoo="zoo")
    return expected


def write_release(target):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        Path("expected.json").write_text(json.dumps(write_zoo() | {"runs": write_runs()}))
        with zipfile.ZipFile(target, "x") as archive:
            for path in sorted(Path().rglob("*")):
                if path.is_file() and path.name != "curves.png":  # Large, and never read.
                    member = zipfile.ZipInfo(path.as_posix())
                    archive.writestr(member, path.read_bytes(), zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    write_release(Path(sys.argv[1]).absolute())
