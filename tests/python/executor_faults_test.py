"""What an Executor's caller sees when a call, a worker, a member or the job goes wrong."""

import concurrent.futures as futures
import ctypes
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import pytest

import mesh


@pytest.fixture(scope="module")
def executor(fleet):
    with mesh.Executor(dir=fleet.dir, on="m2", crash_limit=2) as shared:
        yield shared


def raising(make):
    def call():
        raise make()

    return call


def test_an_exception_has_its_remote_traceback_and_fails_the_item(fleet):
    def divide(x):
        return 1 / x

    with mesh.Executor(dir=fleet.dir) as executor:
        error = executor.submit(divide, 0).exception()
    assert type(error) is ZeroDivisionError
    assert isinstance(error.__cause__, mesh.RemoteTraceback)
    assert "in divide\n    return 1 / x" in str(error.__cause__)
    assert "_calls.py" not in str(error.__cause__)
    failed = json.loads(fleet.mesh("results", executor.job_id, "--failed", "--json"))
    assert failed["why"] == "ZeroDivisionError: division by zero"


def test_a_map_raises_in_its_turn(executor):
    results = executor.map(lambda x: 6 // x, [3, 0, 1])
    assert next(results) == 2
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_attempts_run_a_call_again(fleet, tmp_path):
    def second_time():
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            raise OSError("not yet")
        return "now"

    with mesh.Executor(dir=fleet.dir, attempts=2) as executor:
        assert executor.submit(second_time).result() == "now"


def test_awkward_exceptions_keep_their_class(executor):
    class Picky(Exception):
        def __init__(self, code, place):
            super().__init__(f"code {code} at {place}")
            self.code, self.lock = code, threading.Lock()

    error = executor.submit(raising(lambda: Picky(7, "home"))).exception()
    assert (type(error), str(error), error.code) == (Picky, "code 7 at home", 7)

    output = os.urandom(50_000)
    error = executor.submit(raising(lambda: subprocess.CalledProcessError(3, "x", output)))
    assert (error.exception().returncode, error.exception().output) == (3, output)

    assert executor.submit(sys.exit, 4).exception().code == 4
    assert executor.submit(raising(lambda: KeyError("a\n\0\udc80"))).exception().args == (
        "a\n\0\udc80",
    )


def test_an_exception_of_a_class_unknown_here_is_named(executor, tmp_path):
    (tmp_path / "only_there.py").write_text("class Odd(Exception): pass")

    def call():
        sys.path.append(str(tmp_path))
        raise __import__("only_there").Odd("strange")

    error = executor.submit(call).exception()
    assert isinstance(error, mesh.CallFailed)
    assert "Odd: strange" in str(error)
    assert "in call" in str(error.__cause__)


def test_what_cannot_be_pickled_fails_only_its_call(executor):
    with pytest.raises(TypeError, match="pickle"):
        executor.submit(id, threading.Lock()).result()
    with pytest.raises(pickle.PicklingError, match="returned a lock"):
        executor.submit(lambda: threading.Lock()).result()
    assert executor.submit(abs, -1).result() == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: os._exit(3), "exit code 3"),
        (lambda: ctypes.string_at(0), "(?s)SIGSEGV.*string_at"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "lost .--crash-limit 2"),
    ],
)
def test_a_call_that_kills_its_interpreter_fails_alone(executor, call, words):
    before, fatal, after = (executor.submit(each) for each in (int, call, int))
    with pytest.raises(mesh.CallFailed, match=words):
        fatal.result()
    assert before.result() == after.result() == 0


def test_an_interpreter_that_dies_idle_fails_no_call(fleet, executor):
    process = executor.submit(os.getpid).result()
    os.kill(process, signal.SIGTERM)
    with open(f"/proc/{process}/stat") as stat:
        fleet.until(lambda: stat.seek(0) or stat.read().rpartition(") ")[2].startswith("Z"))
    assert executor.submit(os.getpid).result() != process


def test_a_call_may_fork_and_print(executor):
    def call():
        print("noise")
        if (child := os.fork()) == 0:
            return "child"
        os.waitpid(child, 0)
        return "parent"

    assert [executor.submit(call).result() for _ in range(2)] == ["parent", "parent"]


def test_a_call_is_stopped_at_its_timeout(executor):
    with pytest.raises(mesh.CallFailed, match="timed out"):
        executor.options(item_timeout=0.2).submit(time.sleep, 3600).result()


def test_a_failing_initializer_breaks_the_executor(fleet):
    with mesh.Executor(dir=fleet.dir, initializer=lambda: {}["model"]) as executor:
        with pytest.raises(futures.BrokenExecutor, match="initializer raised KeyError: 'model'"):
            executor.submit(int).result()
        with pytest.raises(mesh.ExecutorBroken, match="KeyError"):
            executor.submit(int)


def test_a_need_that_no_member_meets_is_named(executor):
    with pytest.raises(mesh.ExecutorBroken, match="no member can run.*GPU"):
        executor.options(gpus=16).submit(int).result()


def test_a_job_cancelled_from_outside_breaks_its_futures(fleet):
    with mesh.Executor(dir=fleet.dir) as executor:
        future = executor.submit(time.sleep, 3600)
        fleet.until(future.running)
        fleet.mesh("cancel", executor.job_id)
        with pytest.raises(mesh.MeshError, match="cancelled"):
            future.result()


def python_that_is_old_on(members, folder):
    """This Python, but on those members it claims to be 3.4."""
    (folder / "old").mkdir()
    (folder / "old" / "sitecustomize.py").write_text(
        "import sys; sys.version_info = (3, 4, 0, 'final', 0)"
    )
    python = folder / "python"
    python.write_text(
        f'#!/bin/sh\ncase "$MESH_MEMBER" in {members}) export PYTHONPATH="${{0%/*}}/old" ;; esac\n'
        f'exec "{sys.executable}" "$@"\n'
    )
    python.chmod(0o755)
    return python


def test_members_with_another_python_leave_the_calls_to_the_rest(fleet, tmp_path):
    with mesh.Executor(dir=fleet.dir, python=python_that_is_old_on("m1|m2", tmp_path)) as executor:
        assert set(executor.map(lambda _: os.environ["MESH_MEMBER"], range(200))) == {"m3"}


def test_another_python_everywhere_is_a_named_reason(fleet, tmp_path):
    own = rf"caller has Python 3\.{sys.version_info.minor}"
    for python, found in [
        (python_that_is_old_on("*", tmp_path), r"is Python 3\.4"),
        (tmp_path / "absent", "absent is missing"),
    ]:
        with pytest.raises(mesh.ExecutorBroken, match=f"{own}.*{found}"):
            mesh.Executor(dir=fleet.dir, python=python).submit(int).result()


@pytest.mark.parametrize("victim_leads", [False, True])
def test_a_map_finishes_while_a_member_is_killed(own_fleet, tmp_path, victim_leads):
    leader = own_fleet.json("status")["leader"]
    home, follower = (name for name in own_fleet.names if name != leader)
    victim = leader if victim_leads else follower

    def square(x):
        """The victim never ends a call, and the others none before it is dead."""
        member = os.environ["MESH_MEMBER"]
        (tmp_path / member).touch()
        while member == victim or not (tmp_path / "killed").exists():
            time.sleep(0.01)
        return x * x

    with mesh.Executor(dir=own_fleet.dir_of(home)) as executor:
        results = executor.map(square, range(2000), buffersize=500)
        own_fleet.until((tmp_path / victim).exists)
        own_fleet.kill(victim)
        (tmp_path / "killed").touch()
        assert list(results) == [x * x for x in range(2000)]
    job = own_fleet.json("job", executor.job_id, via=home)
    assert (job["state"], job["items"], job["done"]) == ("done", 2000, 2000)
