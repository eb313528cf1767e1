"""Makes installs of the build, and uses them as a user who is not root."""

import contextlib
import os
import pwd
import subprocess
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MESH_BUILD", SOURCE / "build"))
PATIENCE_S = 300


def run(*argv, code=0, **options):
    """The ended process, which must have that exit code."""
    ended = subprocess.run(argv, capture_output=True, text=True, timeout=PATIENCE_S, **options)
    assert ended.returncode == code, f"{argv}\n{ended.stdout}{ended.stderr}"
    return ended


def eventually(holds):
    deadline = time.monotonic() + PATIENCE_S
    while not holds():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


@contextlib.contextmanager
def open_folder():
    """A temporary folder that every user may read."""
    with tempfile.TemporaryDirectory(prefix="mesh-test-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder).resolve()


def install(prefix):
    # Naming the one component spares the build's install_manifest.txt.
    run("cmake", "--install", BUILD, "--prefix", prefix, "--component", "Unspecified", umask=0o022)


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


class User:
    """nobody, or whoever runs the tests if that is not root, with a new home and `prefix` to use.

    `enter` is a command that leads into the namespaces where all runs.
    """

    def __init__(self, home, prefix, enter=()):
        home.mkdir()
        self.home = home
        self.uid = os.geteuid()
        self.wrapper = [*enter, "env", "-C", home]
        if self.uid == 0:
            _, _, self.uid, gid, *_ = pwd.getpwnam("nobody")
            os.chown(home, self.uid, gid)
            self.wrapper += ["setpriv", f"--reuid={self.uid}", f"--regid={gid}", "--clear-groups"]
        self.env = {
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PATH": f"{prefix}/bin:/usr/bin:/bin",
            "MESH_DIR": f"{home}/state",
        }

    def run(self, *argv, code=0, **env):
        return run(*self.wrapper, *argv, code=code, env=self.env | env)

    def output(self, *argv, **env):
        return self.run(*argv, **env).stdout


@contextlib.contextmanager
def user_of(prefix):
    with open_folder() as folder:
        user = User(folder / "home", prefix)
        try:
            yield user
        finally:
            user.run("mesh", "down")


def check_runs_work(user, prefix):
    """A command, a program, a service, and the programs that `mesh` hands over to."""
    examples = prefix / "share/mesh/examples"
    assert user.output("mesh", "run", "--", "id", "-u") == f"{user.uid}\n"
    assert user.uid != 0
    steps = user.output("mesh", "run", "--json", "-a", "27", "--program", examples / "collatz.so")
    assert '"result":111' in steps.replace(" ", "")
    user.run("mesh", "deploy", "count", "--program", examples / "counter.so")
    assert user.output("mesh", "call", "count", "add", "5").strip() == "5"
    for command in "trace", "selftest":
        assert f"Usage: mesh {command}" in user.output("mesh", command, "--help")
    calls = "import mesh\nwith mesh.Executor() as pool: print(pool.submit(pow, 2, 10).result())"
    package = str(prefix / "share/mesh/python")
    assert user.output("python3", "-B", "-c", calls, PYTHONPATH=package) == "1024\n"
