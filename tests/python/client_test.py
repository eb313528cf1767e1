"""Jobs and members through mesh.Client."""

import os
from datetime import timedelta
from pathlib import Path

import pytest

import mesh
from mesh._command import Command, flags
from mesh.jobs import item_spec

EXAMPLES = Path(os.environ["MESH_PROGRAM"]).resolve().parents[1] / "examples"
GATED = 'until [ -e "$GATE"/{} ]; do sleep 0.02; done; echo {}'


@pytest.fixture
def client(fleet):
    return mesh.Client(fleet.dir)


def test_options_become_flags():
    assert flags(gpus=0.25, hold=True, pack=False, name=None, on=["a", "b"], env={"K": 1}) == [
        *("--gpus=0.25", "--hold", "--on=a", "--on=b", "--env=K=1")
    ]
    assert flags(grace=10, deadline=timedelta(minutes=1.5), timeout=0.25, mem=1024) == [
        *("--grace=10s", "--deadline=90s", "--timeout=0.25s", "--mem=1024B")
    ]
    specs = [item_spec(items) for items in (range(9, 0, -2), [5, 1, 2, 3], 0, "1-9%2")]
    assert specs == ["1-9:2", "1-3,5", "0", "1-9%2"]


def test_it_sees_the_fleet(client):
    assert [(each.name, each.state) for each in client.members()] == [
        *(("m1", "up"), ("m2", "up"), ("m3", "up"))
    ]
    status = client.status()
    assert status.member == "m1"
    assert status.leader in ("m1", "m2", "m3")


def test_values_reach_a_command_exactly(client):
    values = ["a b", "-n", "$(false)", "two\nlines", "\ufeffmark", b"\xff", Path("/x"), 7]
    job = client.submit(["printf", "%s", "{}"], values=values, name="--odd")
    info = job.wait()
    assert (info.state, info.done, info.name, info.ended) == ("done", 8, "--odd", True)
    exact = [os.fsencode(str(each) if each == 7 else each) for each in values]
    assert [result.output for result in job.stream()] == exact
    assert [os.fsencode(result.value) for result in job.results()] == exact
    assert job.logs(range(1, 3)) == b"a b-n"
    assert job.id in [each.id for each in client.jobs()]


def test_a_program_runs_over_an_array(client):
    job = client.submit(program=EXAMPLES / "collatz.so", array=[1, 6, 27])
    assert [(each.item, each.result) for each in job.stream()] == [(1, 0), (6, 8), (27, 111)]
    job.wait()
    assert [each.result for each in client.job(job.id).results(27)] == [111]


def test_variables_stay_out_of_the_command_line(fleet, tmp_path):
    spy = tmp_path / "spy"
    spy.write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/seen\nexec {Command().program} "$@"\n')
    spy.chmod(0o700)
    client = mesh.Client(dir=fleet.dir, mesh_program=spy)
    job = client.submit(["printenv", "TOKEN"], env={"TOKEN": "two\nsecret lines"})
    assert [each.output for each in job.stream()] == [b"two\nsecret lines\n"]
    seen = (tmp_path / "seen").read_text()
    assert "printenv" in seen and "secret" not in seen


def test_results_stream_while_the_job_runs(client, tmp_path):
    job = client.submit(shell=GATED, array=range(1, 3), env={"GATE": tmp_path})
    after = client.submit(["true"], after=job)
    stream = job.stream()
    (tmp_path / "1").touch()
    assert next(stream).output == b"1\n"
    with pytest.raises(mesh.Timeout):
        job.wait(0.05)
    assert (job.state(), after.state()) == ("running", "pending")
    (tmp_path / "2").touch()
    assert [each.output for each in stream] == [b"2\n"]
    assert after.wait().state == "done"


def test_a_failed_job_raises_and_is_retried(client, tmp_path):
    (tmp_path / "1").touch()
    job = client.submit(["cat", tmp_path / "{}"], array="1-2")
    with pytest.raises(mesh.JobFailed, match="1 failed.*item 2: exit code 1") as raised:
        job.wait()
    assert raised.value.id == job.id
    assert [(each.item, each.ok) for each in job.results(failed=True)] == [(2, False)]
    assert b"No such file" in job.logs(stderr=True)
    (tmp_path / "2").touch()
    assert job.retry() == 1
    assert job.wait().done == 2
    job.forget()
    with pytest.raises(mesh.MeshError, match=f"job {job.id}"):
        list(job.results())


def test_a_job_is_held_released_and_cancelled(fleet, client):
    job = client.submit(["sleep", 600], hold=True)
    assert job.state() == "held"
    assert "held" in job.explain()
    job.release()
    fleet.until(lambda: job.state() == "running")
    job.cancel(reason="enough")
    info = job.wait(check=False)
    assert info.state == "cancelled"
    assert "enough" in info.reason


def test_files_are_fetched(client, tmp_path):
    job = client.submit(shell="echo {} > out{}", array=[4], fetch="out*")
    job.wait()
    job.fetch(tmp_path)
    assert (tmp_path / "out4").read_text() == "4\n"


def test_an_open_job_takes_items_until_its_block_ends(client):
    with client.open(["echo", "{}"]) as job:
        assert job.add(["a", "b"]) == [1, 2]
        stream = job.stream()
        assert [next(stream).output, next(stream).output] == [b"a\n", b"b\n"]
        assert job.add([]) == []
        assert client.job(job.id).add(["c"]) == [3]
    assert [(each.value, each.output) for each in stream] == [("c", b"c\n")]
    assert job.wait().done == 3
    with pytest.raises(mesh.MeshError):
        job.add(["late"])
    with pytest.raises(KeyError), client.open(["true"]) as abandoned:
        raise KeyError
    assert abandoned.wait(check=False).state == "cancelled"


def test_a_job_that_cannot_run_draws_a_warning(client):
    with pytest.warns(RuntimeWarning, match="CPUs"):
        job = client.submit(["true"], cpus=4000)
    job.cancel()


@pytest.mark.parametrize(
    ("arguments", "kind", "why"),
    [
        ({"command": "echo hi"}, TypeError, "use shell="),
        ({"command": ["true"], "values": "abc"}, TypeError, r"write \[value\]"),
        ({"command": ["true"], "values": ["a", ""]}, mesh.BadInput, "value 2 is empty"),
        ({"command": ["true"], "values": [{}]}, TypeError, "value 1 is a dict"),
        ({"command": ["true"], "array": range(0)}, mesh.BadInput, "no item numbers"),
        ({"command": ["true"], "array": [-1]}, mesh.BadInput, "-1 is no item number"),
        ({"command": ["true"], "colour": 1}, mesh.BadInput, "no option --colour"),
        ({"command": ["true"], "dry_run": True}, TypeError, "dry_run is not an option"),
        ({"command": ["a\0b"]}, mesh.BadInput, "NUL"),
    ],
)
def test_a_bad_submit_is_refused_and_makes_no_job(client, arguments, kind, why):
    before = len(client.jobs())
    with pytest.raises(kind, match=why):
        client.submit(**arguments)
    assert len(client.jobs()) == before


def test_a_missing_program_or_member_is_named(tmp_path):
    with pytest.raises(mesh.NotInstalled, match="MESH_PROGRAM"):
        mesh.Client(mesh_program=tmp_path / "mesh")
    program = tmp_path / "mesh"
    program.write_text("#!/bin/sh\necho 'mesh: no quorum' >&2\nexit 3\n")
    program.chmod(0o755)
    with pytest.raises(mesh.Unavailable, match="^no quorum$"):
        mesh.Client(mesh_program=program).status()
