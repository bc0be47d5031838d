import shlex
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from task2vec.errors import Task2VecError, import_extra, unknown_choice

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def remedy(extra):
    with pytest.raises(Task2VecError, match=f"the {extra} extra.*named 'absent'") as error:
        import_extra("absent", extra)
    return str(error.value)


@pytest.mark.parametrize("extra", ["onnx", "ray", "torchjd", "transformers"])
def test_a_missing_extra_gives_a_line_that_installs_its_packages_here(extra, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/my env/python")
    words = shlex.split(remedy(extra).partition("Run: ")[2])
    packages = PROJECT["optional-dependencies"][extra]
    assert words[-len(packages) :] == packages
    assert "/my env/python" in words
    assert "task2vec" not in " ".join(words)


@pytest.mark.parametrize(
    ("installer", "command"), [("pip", "py -m pip install"), ("uv", "uv pip install --python py")]
)
def test_the_line_is_for_the_installer_that_was_used(installer, command, tmp_path, monkeypatch):
    (folder := tmp_path / "task2vec-1.dist-info").mkdir()
    (folder / "INSTALLER").write_text(f"{installer}\n")
    (folder / "METADATA").write_text('Requires-Dist: a\nRequires-Dist: ray>=2; extra == "ray"\n')
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "executable", "py")
    assert remedy("ray").endswith(f'Run: {command} "ray>=2"')


def test_a_clone_that_was_never_installed_is_told_to_install_itself(monkeypatch):
    monkeypatch.setattr(metadata, "distributions", lambda name: [])
    assert remedy("ray").endswith("pip install '.[ray]'")


def test_of_many_choices_the_nearest_are_listed():
    choices = [f"aim{number}" for number in range(20)] + ["resnet18", "resnet34"]
    assert str(unknown_choice("model", "resnet19", choices)).endswith(
        "Did you mean 'resnet18'? Choose from: resnet18, resnet34, ..."
    )
    assert "Choose from: aim0, aim1," in str(unknown_choice("model", "xyz", choices))
