"""Runs the guide's commands and the Python page, on small files with the names that they use."""

import csv
import re
import shlex
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from task2vec.fisher import probe
from task2vec.zoo import Zoo
from tests.backbones.hub_cache import hub_folder  # noqa: F401
from tests.factories import random_network, striped_images, write_tree

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, hub_folder):  # noqa: F811
    weights = random_network("resnet34").state_dict()
    save_file(weights, hub_folder("timm/resnet34.tv_in1k") / "model.safetensors")
    monkeypatch.setattr(probe, "DEFAULT_IMAGE_SIZE", 32)
    monkeypatch.chdir(tmp_path)
    photos = sorted(write_tree(Path("photos"), each=6).rglob("*.png"))
    write_tree(Path("birds"), each=4, seed=1)
    rows = [
        f"{path},{path.parent.name},{'mild' if n < 9 else 'bad'}" for n, path in enumerate(photos)
    ]
    Path("leaves.csv").write_text("\n".join(["path,disease,severity", *rows]))
    for folder in ("checkpoints", "new_photos"):
        Path(folder).mkdir()
    for seed, name in enumerate(["birds.ckpt", "checkpoints/a.pt", "checkpoints/b.pt"]):
        torch.save({"state_dict": random_network(seed=seed).state_dict()}, name)
    for number, image in enumerate(striped_images(each=1)[0]):
        image.save(f"new_photos/{number}.jpg")


def test_the_guide_goes_from_photos_to_a_model(run, capsys):
    Path("tasks.toml").write_text(*blocks("guide.md", "toml"))
    for line in "".join(blocks("guide.md", "sh")).splitlines():
        outcome = run(*shlex.split(line)[1:])
        assert outcome.code == 0, (line, outcome.err)

    with Path("predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 3
    assert {row["severity"] for row in rows} <= {"mild", "bad"}
    assert [expert.name for expert in Zoo("lab").experts()] == ["a", "b", "birds", "leaves"]
    assert all(Path(name).stat().st_size for name in ("model.onnx", "why.html", "run/curves.png"))

    exec(*blocks("guide.md", "python"), {})
    answers = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [task for task, _, _ in answers] == ["disease", "severity"]
    for task, answer, probability in answers:
        assert answer == rows[1][task]
        assert float(probability) == pytest.approx(float(rows[1][f"{task}:probability"]), abs=0.02)


def test_the_python_page_runs(capsys):
    scope = {}
    exec(*blocks("python.md", "python"), scope)
    assert scope["ranking"].entries[0].score > 0.8
    assert capsys.readouterr().out.splitlines()[-1].count("class") == 3
