import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
HOMES = {
    "task2vec": "task2vec",
    "zoo": "task2vec/zoo",
    "cli": "task2vec/cli",
    "data": "task2vec/data",
}


def test_the_wheel_holds_every_module_and_data_file(tmp_path):
    source, expected = tmp_path / "source", set()
    for folder, home in HOMES.items():
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=ignored)
        files = (path for path in (source / folder).rglob("*") if path.is_file())
        expected |= {f"{home}/{path.relative_to(source / folder).as_posix()}" for path in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("task2vec/")} == expected
