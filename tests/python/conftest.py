"""Fleets for the Python tests. $MESH_PROGRAM is the mesh under test, by default the build's."""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = str(ROOT / "sdk" / "python")
PATIENCE_S = 120

sys.path.insert(0, PACKAGE)
os.environ.setdefault("MESH_PROGRAM", str(ROOT / "build" / "bin" / "mesh"))
os.environ["MESH_AUTOSTART"] = "0"
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"


class Fleet:
    """Local members m1, m2, ... with one CPU or more each. `dir` is the folder of m1."""

    def __init__(self, members):
        # pytest's own folders have paths that are too long for a socket.
        self.dir = Path(tempfile.mkdtemp(prefix="mesh-py-"))
        self.names = [f"m{number}" for number in range(1, members + 1)]
        self.kept_ports = contextlib.ExitStack()

    def dir_of(self, name):
        return self.dir if name == "m1" else self.dir / "local" / name[1:]

    def mesh(self, *words, via="m1"):
        argv = [os.environ["MESH_PROGRAM"], "--dir", self.dir_of(via), *map(str, words)]
        ended = subprocess.run(argv, capture_output=True, text=True, timeout=PATIENCE_S)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def json(self, *words, via="m1"):
        return json.loads(self.mesh(*words, "--json", via=via))

    def kill(self, name):
        """Ends that member by SIGKILL, and keeps its port, which the others go on dialling."""
        status = self.json("status", via=name)
        process = os.pidfd_open(status["pid"])
        try:
            signal.pidfd_send_signal(process, signal.SIGKILL)
            assert select.select([process], [], [], PATIENCE_S)[0], f"{name} did not end"
        finally:
            os.close(process)
        # Bound and not listening, it refuses dials, and the kernel gives no other test that port.
        kept = self.kept_ports.enter_context(socket.socket())
        kept.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        host, port = status["address"].split(":")
        # A child that the member was just starting may have the listener for a moment more.
        with contextlib.suppress(OSError):
            kept.bind((host, int(port)))

    def script_environment(self):
        """For a script of its own that uses this fleet."""
        return {**os.environ, "MESH_DIR": str(self.dir), "PYTHONPATH": PACKAGE}

    @staticmethod
    def until(condition):
        """Waits for `condition()` to be true, and gives its value."""
        deadline = time.monotonic() + PATIENCE_S
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.02)
        return value


@contextlib.contextmanager
def running_fleet(members):
    fleet = Fleet(members)
    try:
        fleet.mesh("up", "-n", members)
        yield fleet
    finally:
        fleet.mesh("down")
        fleet.kept_ports.close()
        shutil.rmtree(fleet.dir)


@pytest.fixture(scope="module")
def fleet():
    """Three members, which the tests of a file share."""
    with running_fleet(3) as shared:
        yield shared


@pytest.fixture
def own_fleet():
    """Three members that a test may harm."""
    with running_fleet(3) as own:
        yield own
