"""Each way of installing, outside the checkout. The dependencies are this environment's."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from grasp_ungraspable.nodes.graph import NODES

ROOT, NAME = Path(__file__).parents[1], "grasp_ungraspable"
COLCON = ROOT / "build" / "colcon"  # it needs an older setuptools, so scripts/test keeps it apart
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, cwd, path=()):
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([*map(str, path), *inherited])}
    ended = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout[-3000:] + ended.stderr[-3000:]
    return ended.stdout


def pip_install(requirement, folder):
    # Without --ignore-installed, pip would remove this environment's own copy.
    where = ["--ignore-installed", "--prefix", folder / "prefix"]
    run(*PIP, "install", *OFFLINE, *where, requirement, cwd=folder)
    return folder / "prefix"


def from_wheel(source, folder):
    run(*PIP, "wheel", *OFFLINE, source, cwd=folder)
    return pip_install(*folder.glob("*.whl"), folder)


def from_git(source, folder):
    someone = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*someone, "commit", "--no-gpg-sign", "-m", "All"]):
        run("git", *command, cwd=source)
    return pip_install(f"git+{source.as_uri()}", folder)


def from_colcon(source, folder):
    if not COLCON.exists():
        pytest.skip("needs the colcon that scripts/test installs")
    for verb in (["build"], ["test", "--return-code-on-test-failure"]):
        run(sys.executable, "-m", "colcon", *verb, cwd=folder, path=[COLCON])
    results = (folder / "build" / NAME / "pytest.xml").read_text()
    assert "test_messages" in results and "test_install" not in results
    return folder / "install" / NAME


def share_compiled_loops(package):
    """Numba reuses its cache for a file of the same size and time, which saves 12 s."""
    for index in (ROOT / NAME).rglob("*.nb[ic]"):
        cache = package / index.parent.relative_to(ROOT / NAME)
        source = index.parents[1] / f"{index.name.partition('.')[0]}.py"
        if source.exists():
            cache.mkdir(exist_ok=True)
            shutil.copy(index, cache)
            shutil.copystat(source, cache.parent / source.name)


@pytest.mark.parametrize("install", [from_wheel, from_git, from_colcon])
def test_the_demo_runs_from_an_installation_and_without_torch(install, tmp_path, binned_rig):
    source = tmp_path / "src" / NAME
    made = (".*", "__pycache__", "*.egg-info", "build", "dist", "install", "log", "runs")
    shutil.copytree(ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(*made))
    prefix = install(source, tmp_path)
    shutil.rmtree(source)

    assert all(os.access(prefix / "lib" / NAME / node, os.X_OK) for node in NODES)
    assert (prefix / "share/ament_index/resource_index/packages" / NAME).exists()
    for shipped in (*ROOT.glob("launch/*.*"), *ROOT.glob("policies/*/*.*")):
        assert (prefix / "share" / NAME / shipped.relative_to(ROOT)).is_file()
    (package,) = prefix.glob(f"lib/python*/*-packages/{NAME}")
    share_compiled_loops(package)

    (without := tmp_path / "without").mkdir()
    for module in ("torch", "onnx", "gymnasium", "ray", "tensorboard"):
        (without / f"{module}.py").write_text(f"raise ModuleNotFoundError(name={module!r})")
    here = {"cwd": tmp_path, "path": [package.parent, without]}
    find = f"from {NAME}.core import files; print(files.shipped('policies'))"
    assert Path(run(sys.executable, "-c", find, **here).strip()).is_relative_to(prefix.resolve())
    run(prefix / "bin" / "grasp-ungraspable", "demo", "--rig", binned_rig, "--out", "out", **here)
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["successes"] == 1
    assert (tmp_path / "out" / "report.html").is_file()
