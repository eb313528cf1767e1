"""pip installs the package, with no network, and it works away from the checkout."""

import json
import re
import shutil
import subprocess
import sys

import pytest

import mesh
from conftest import PACKAGE, ROOT

USE = """
import importlib.metadata, json, pathlib, mesh

@mesh.service
class Doubler:
    def double(self, number):
        return 2 * number

client = mesh.Client()
job = client.submit(["echo", "{}"], values=["x"])
job.wait()
answer = client.deploy("doubler", Doubler).double(21)
client.undeploy("doubler", purge=True)
typed = pathlib.Path(mesh.__file__).with_name("py.typed").exists()
version = importlib.metadata.version("mesh")
print(json.dumps([mesh.__file__, version, typed, job.logs().decode(), answer]))
"""


def run(*argv, **options):
    ended = subprocess.run(argv, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def test_its_version_is_that_of_mesh():
    project = re.search(r"project\(mesh VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    assert mesh.__version__ == project[1]


@pytest.mark.parametrize("source", ["folder", "git"])
def test_pip_installs_it(fleet, tmp_path, source):
    repository, venv = tmp_path / "repository", tmp_path / "venv"
    folder = repository / "sdk" / "python"
    shutil.copytree(PACKAGE, folder, ignore=shutil.ignore_patterns("__pycache__"))
    files = set(folder.rglob("*"))
    wanted = folder
    if source == "git":
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        run(*git, "init")
        run(*git, "add", ".")
        run(*git, "commit", "--no-gpg-sign", "--message=The package")
        wanted = f"git+{repository.as_uri()}#subdirectory=sdk/python"
    # pip, setuptools and cloudpickle are the system's.
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", venv)
    python = venv / "bin" / "python"
    environment = fleet.script_environment()
    del environment["PYTHONPATH"]
    install = [python, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    run(*install, "--no-cache-dir", wanted, env=environment)
    assert set(folder.rglob("*")) == files, "it must install from a folder that is read-only"
    shutil.rmtree(repository)

    place, *rest = json.loads(run(python, "-c", USE, cwd=tmp_path, env=environment))
    assert place.startswith(str(venv))
    assert rest == [mesh.__version__, True, "x\n", 42]
