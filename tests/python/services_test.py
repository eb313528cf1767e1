"""Python classes as services: calls, moves, checkpoints and new code."""

import hashlib
import os
import pickle
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mesh
from sample_services import Account, Entry, Greeter, Locked, Overdrawn

EXAMPLES = Path(os.environ["MESH_PROGRAM"]).resolve().parents[1] / "examples"


@pytest.fixture
def client(fleet):
    client = mesh.Client(fleet.dir)
    yield client
    for service in client.services(all=True):
        client.undeploy(service.name, purge=True)


def run_script(fleet, folder, text):
    (folder / "script.py").write_text(text)
    argv = [sys.executable, folder / "script.py"]
    return subprocess.run(argv, env=fleet.script_environment(), capture_output=True, text=True)


def test_methods_are_remote_calls(fleet, client):
    account = client.deploy("a", Account, args=[10], on="m2")
    assert (account.add(5, note="tip"), account.where()) == (15, "m2")
    assert account.last() == Entry(5, "tip")
    assert account.later({1, 2}) == {1, 2}
    assert account.echo(lambda: 7, method="m")[0][0]() == 7
    assert mesh.Client(fleet.dir_of("m3")).connect("a").add(1) == 16
    assert pickle.loads(pickle.dumps(account)).add(1) == 17
    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(account.add, [1] * 40)) == list(range(18, 58))
    account.say("for the log")
    fleet.until(lambda: client.service_logs("a") == b"for the log\n")


def test_exceptions_come_with_their_tracebacks_and_the_service_goes_on(client):
    account = client.deploy("a", Account)
    with pytest.raises(Overdrawn, match="^4 short$") as raised:
        account.add(-4)
    assert raised.value.short == 4
    assert "raise Overdrawn(-self.total - amount)" in str(raised.value.__cause__)
    with pytest.raises(mesh.CallFailed, match="SystemExit: 3"):
        account.leave()
    with pytest.raises(mesh.MeshError, match="new_lock has run, but its answer cannot be pickled"):
        account.new_lock()
    with pytest.raises(mesh.BadInput, match="arguments of a.add cannot be pickled"):
        account.add(threading.Lock())
    with pytest.raises(AttributeError, match="has no method total"):
        account.total()
    with pytest.raises(AttributeError, match="has no method 'nope'; it has add, crash"):
        client.connect("a").nope()
    assert account.add(1) == 1


def test_a_call_that_timed_out_does_not_answer_the_next(client, tmp_path):
    client.deploy("a", Account)
    account = client.connect("a", Account, timeout=0.5)
    with pytest.raises(mesh.Timeout):
        account.wait_for(tmp_path / "gate")
    (tmp_path / "gate").touch()
    assert client.connect("a").add(1) == 1
    while True:
        try:
            assert account.later("next") == "next"
            break
        except mesh.Timeout:
            continue


def test_a_person_calls_it_from_a_shell(fleet, client):
    client.deploy("a", Account)
    assert fleet.mesh("call", "a", "add", "5", "note=007") == "5\n"
    assert client.call("a", "last") == "Entry(amount=5, note='007')"
    said = client.call("a", "echo don't 'a b' [1, {'c': ']'}] true None x=1.5")
    assert said == """[["don't", "a b", [1, {"c": "]"}], true, null], {"x": 1.5}]"""
    assert "add(amount, note: str = '')  Pays in." in client.call("a", "help")
    for text, why in [
        ("add -9", "Overdrawn: 4 short"),
        ("add", "missing a required argument: 'amount'; it takes"),
        ("echo [1", "left open"),
        ("__init__", "has no method"),
        ("!what", "for a Python handle"),
    ]:
        with pytest.raises(mesh.MeshError, match=why):
            client.call("a", text)
    fleet.until(lambda: b"in add" in client.service_logs("a", stderr=True))


def test_moves_keep_the_state_and_apply_each_large_call_once(client):
    account = client.deploy("a", Account, on="m1")
    data = random.Random(1).randbytes(1 << 20)
    moved = threading.Event()

    def keep_calling():
        calls = 0
        while not (calls and moved.is_set()):
            assert account.digest_and_reverse(data) == (
                hashlib.sha256(data).hexdigest(),
                data[::-1],
            )
            calls += 1
        return calls

    with ThreadPoolExecutor(1) as threads:
        calling = threads.submit(keep_calling)
        try:
            for member in ("m2", "m3", "m1"):
                assert client.move("a", member).member == member
                assert account.where() == member
        finally:
            moved.set()
    assert account.add(0) == calling.result()


def test_calls_and_answers_past_the_limit_are_refused(client):
    account = client.deploy("a", Account)
    with pytest.raises(mesh.BadInput, match="over the limit of 64MiB"):
        account.echo(bytes(64 << 20))
    with pytest.raises(mesh.MeshError, match="zeros has run, .* over the limit of 64MiB"):
        account.zeros(64 << 20)


def await_checkpoint(fleet, client):
    """One that was begun after now."""
    now_ms = time.time() * 1000
    for _ in range(2):
        now_ms = fleet.until(
            lambda since=now_ms: (at := client.service("a").checkpoint_ms or 0) > since and at
        )


def test_it_starts_from_its_checkpoint_after_a_crash_and_a_lost_member(own_fleet):
    client = mesh.Client(own_fleet.dir)
    account = client.deploy("a", Account, on="m3", checkpoint_every=1)
    account.add(7)
    await_checkpoint(own_fleet, client)
    with pytest.raises(mesh.MeshError, match="Python was killed by SIGKILL"):
        account.crash()
    assert (account.add(0), account.where()) == (7, "m3")
    own_fleet.kill("m3")
    own_fleet.until(lambda: client.service("a").member in ("m1", "m2"))
    assert account.add(0) == 7


def test_undeploy_keeps_the_state_and_fresh_gives_it_up(client):
    greeter = client.deploy("g", Greeter)
    assert (greeter.greet(), client.service("g").member) == (("hello", 1), "m2")
    client.undeploy("g")
    with pytest.raises(mesh.MeshError, match="g is undeployed"):
        greeter.greet()
    client.deploy("g", Greeter, env={"GREETING": "hi"})
    assert greeter.greet() == ("hi", 2)
    assert client.deploy("g", Greeter, fresh=True).greet() == ("hello", 1)


def test_state_that_cannot_be_pickled_is_named_and_not_lost(client):
    with pytest.raises(mesh.MeshError, match=r"Locked\.guard cannot be pickled"):
        client.deploy("l", Locked)
    account = client.deploy("a", Account, on="m1")
    account.add(3)
    account.take_lock()
    with pytest.raises(mesh.MeshError, match=r"put back.*Account\.lock cannot be pickled"):
        client.move("a", "m2")
    with pytest.raises(mesh.MeshError, match=r"a goes on, since Account\.lock cannot be pickled"):
        client.undeploy("a")
    account.drop_lock()
    client.move("a", "m3")
    assert (account.add(0), account.where()) == (3, "m3")


def test_a_stored_view_falls_back_on_the_last_state_that_could_be_pickled(fleet, client):
    account = client.deploy("a", Account, on="m1")
    account.add(3)
    client.move("a", "m2")
    account.add(1)
    account.take_lock()
    fleet.mesh("undeploy", "a")
    assert client.deploy("a", Account).add(0) == 3
    fleet.until(lambda: b"starts from an older state" in client.service_logs("a", stderr=True))


SCRIPT = """
import dataclasses, typing, mesh

class Worth(typing.NamedTuple):
    each: list
    top: dict

class Empty(Exception):
    pass

@dataclasses.dataclass
class {point}:
    x: int
    def worth(self):
        return self.x * {factor}

@mesh.service
class Stack:
    def __init__(self):
        self.points = []
    def push(self, point):
        assert isinstance(point, {point})
        self.points.append(point)
    def top(self):
        if not self.points:
            raise Empty
        return self.points[-1]
    def worth(self):
        return Worth([point.worth() for point in self.points], dataclasses.asdict(self.top()))

stack = mesh.Client().deploy("s", Stack)
try:
    assert stack.top() == {point}(1)
except Empty:
    print("empty")
stack.push({point}(1))
print(tuple(stack.worth()))
"""


def test_new_code_of_a_script_takes_up_the_old_state(fleet, client, tmp_path):
    first = run_script(fleet, tmp_path, SCRIPT.format(point="Point", factor=1))
    assert first.stdout == "empty\n([1], {'x': 1})\n", first.stderr
    second = run_script(fleet, tmp_path, SCRIPT.format(point="Point", factor=10))
    assert second.stdout == "([10, 10], {'x': 1})\n", second.stderr
    third = run_script(fleet, tmp_path, SCRIPT.format(point="Renamed", factor=100))
    assert "it needs Point" in third.stderr
    assert "what ran before goes on" in third.stderr
    stranger = client.connect("s")
    stranger.push(stranger.top())
    assert stranger.worth().each == [10, 10, 10]


def test_a_forked_child_calls_on_a_line_of_its_own(fleet, client, tmp_path):
    client.deploy("a", Account)
    ended = run_script(
        fleet,
        tmp_path,
        "import mesh, os, sys, warnings\nwarnings.simplefilter('error')\n"
        "account = mesh.Client().connect('a')\naccount.add(1)\n"
        "if os.fork() == 0:\n    account.add(1)\n    sys.exit()\n"
        "os.wait()\nprint(account.add(1))\n",
    )
    assert (ended.stdout, ended.stderr) == ("3\n", "")


def test_its_modules_travel_with_it(fleet, client, tmp_path):
    (tmp_path / "rates.py").write_text("RATE = 6\n")
    (tmp_path / "shop.py").write_text(
        "import mesh, rates\n@mesh.service\nclass Shop:\n"
        "    def price(self, count): return count * rates.RATE\n"
    )
    ended = run_script(fleet, tmp_path, "import mesh, shop\nmesh.Client().deploy('s', shop.Shop)")
    assert ended.returncode == 0, ended.stderr
    for name in ("rates.py", "shop.py"):
        (tmp_path / name).unlink()
    client.move("s", "m2" if client.service("s").member == "m1" else "m1")
    assert client.call("s", "price 7") == "42"


def test_a_member_with_another_python_is_named_and_passed_over(client, tmp_path):
    python = tmp_path / "python"
    python.write_text(
        f"#!{sys.executable}\nimport os, sys\n"
        "if os.environ['MESH_MEMBER'] != 'm1': sys.version_info = (3, 99, 0)\n"
        "code, sys.argv = sys.argv[3], ['-c', *sys.argv[4:]]\nexec(code)\n"
    )
    python.chmod(0o755)
    account = client.deploy("a", Account, args=[2], python=python, on="m1")
    with pytest.raises(mesh.MeshError, match=r"caller has Python 3\.\d+, .* is Python 3\.99"):
        client.move("a", "m2")
    assert (account.add(0), account.where()) == (2, "m1")
    assert client.deploy("b", Account, python=python).where() == "m1"


def test_mistakes_in_a_deploy_are_named(client):
    with pytest.raises(TypeError, match="put @mesh.service above"):
        client.deploy("a", Entry)
    with pytest.raises(TypeError, match="not an object"):
        client.deploy("a", Account())
    with pytest.raises(mesh.MeshError, match="unexpected keyword argument 'colour'"):
        client.deploy("a", Account, kwargs={"colour": 1})
    assert client.deploy("a", Account).add(1) == 1
    with pytest.raises(mesh.BadInput, match="no service 'b'"):
        client.connect("b")


def test_native_programs_and_commands_are_deployed_too(client):
    assert client.deploy("c", program=EXAMPLES / "counter.so", on="m1").state == "running"
    assert client.call("c", "add 5") == "5"
    assert client.move("c", "m2").moves == 1
    assert client.call("c", "get") == "5"
    with pytest.raises(mesh.BadInput, match="not a Python service"):
        client.connect("c")
    with pytest.raises(mesh.MeshError, match="layout"):
        client.deploy("c", Account)
    client.deploy("nap", ["sleep", 600])
    client.undeploy("nap")
    assert [service.name for service in client.services()] == ["c"]
    assert client.service("nap").state == "stopped"
