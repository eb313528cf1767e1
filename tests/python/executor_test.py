"""mesh.Executor as a concurrent.futures.Executor: submit, map, cancel and shutdown."""

import asyncio
import concurrent.futures as futures
import gc
import itertools
import json
import os
import time
from pathlib import Path
from typing import NamedTuple

import pytest

import mesh


@pytest.fixture(scope="module")
def executor(fleet):
    with mesh.Executor(dir=fleet.dir) as shared:
        yield shared


class Gate:
    """`wait` is a call that runs until the test opens the gate."""

    def __init__(self, path):
        self.open = path.touch

        def wait(value=None):
            while not path.exists():
                time.sleep(0.01)
            return value

        self.wait = wait


@pytest.fixture
def gate(tmp_path):
    made = Gate(tmp_path / "gate")
    yield made
    made.open()


def unsettled(fleet, executor):
    job = fleet.json("job", executor.job_id)
    return job["items"] - job["done"] - job["failed"]


def test_a_closure_runs_on_a_member_with_its_arguments(fleet, executor):
    offset = 10
    future = executor.submit(lambda a, fn: (a + fn + offset, os.environ["MESH_MEMBER"]), 1, fn=2)
    assert isinstance(executor, futures.Executor)
    assert isinstance(future, futures.Future)
    total, member = future.result()
    assert total == 13
    assert member in fleet.names


def test_values_come_back_as_they_were(executor):
    values = [None, 0, 1, -1, True, False, 2**63 - 1, 2**63, -(2**63), 0.0, "", b"", b"\0raised\0"]
    values += [[], {"a": (1, 2)}, *(b"x" * size for size in range(4070, 4100))]
    assert [repr(each) for each in executor.map(lambda x: x, values)] == [*map(repr, values)]


def test_a_named_tuple_of_the_caller_goes_and_comes_back(executor):
    class Pair(NamedTuple):
        left: int
        right: int

    swapped = executor.submit(lambda pair: Pair(pair.right, pair.left), Pair(1, 2)).result()
    assert (type(swapped), swapped.left) == (Pair, 2)


def test_submit_takes_its_arguments_as_they_are_then(executor):
    numbers, sums = [], []
    for number in range(5):
        numbers.append(number)
        sums.append(executor.submit(sum, numbers))
    assert [each.result() for each in sums] == [0, 1, 3, 6, 10]


def test_large_functions_arguments_and_results_travel(executor):
    table, block = os.urandom(1 << 20), os.urandom(6 << 20)
    assert executor.submit(lambda data: data[::-1], block).result() == block[::-1]
    assert list(executor.map(lambda at: table[at], range(500))) == list(table[:500])


def test_workers_stay_warm_and_keep_the_function(fleet):
    def count(_, seen=[]):  # noqa: B006
        seen.append(0)
        return os.getpid(), len(seen)

    with mesh.Executor(1, dir=fleet.dir, on="m2") as one:
        answers = [one.submit(count, 0).result() for _ in range(3)]
    assert answers == [(answers[0][0], calls) for calls in (1, 2, 3)]


@pytest.mark.parametrize("chunksize", [1, 7])
def test_map_keeps_the_order_and_stops_with_the_shortest_input(executor, chunksize):
    results = executor.map(lambda a, b: a * b, range(3000), itertools.count(), chunksize=chunksize)
    assert list(results) == [number * number for number in range(3000)]
    assert list(executor.map(abs, [], chunksize=chunksize)) == []


def test_map_pickles_its_function_once(executor):
    pickles = []

    class Counted:
        def __call__(self):
            pass

        def __reduce__(self):
            pickles.append(0)
            return eval, ("abs",)

    assert sum(executor.map(Counted(), range(-20000, 0))) == 20000 * 20001 // 2
    assert len(pickles) == 1


def test_an_endless_map_draws_a_bounded_way_ahead(fleet, executor):
    source = itertools.count()
    results = executor.map(lambda x: x + 1, source, buffersize=10)
    assert list(itertools.islice(results, 50)) == list(range(1, 51))
    assert next(source) <= 60
    results.close()

    source = itertools.count()
    results = executor.map(lambda x: x + 1, source)
    assert next(source) <= 256
    results.close()


def test_dropping_a_map_cancels_the_rest(fleet, executor, gate):
    wait = gate.wait
    results = executor.map(lambda x: x and wait(), itertools.count(), buffersize=2)
    assert next(results) == 0
    del results
    assert executor.submit(abs, -1).result() == 1
    fleet.until(lambda: unsettled(fleet, executor) == 0)


def test_a_map_times_out_and_cancels_its_calls(fleet, executor, gate):
    with pytest.raises(futures.TimeoutError):
        next(executor.map(gate.wait, range(20), timeout=0.2))
    fleet.until(lambda: unsettled(fleet, executor) == 0)


def test_a_fault_of_the_input_comes_after_the_results_before_it(executor):
    results = executor.map(abs, (6 // x for x in (3, 2, 0, 1)))
    assert [next(results), next(results)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_map_can_be_read_after_shutdown(fleet):
    with mesh.Executor(dir=fleet.dir) as executor:
        unread = executor.map(abs, iter(range(50)), buffersize=8)
        begun = executor.map(abs, itertools.count(), buffersize=4)
        assert next(begun) == 0
    assert fleet.json("job", executor.job_id)["done"] >= 50
    assert list(unread) == list(range(50))
    assert list(itertools.islice(begun, 20)) == list(range(1, 21))
    begun.close()
    fleet.until(lambda: all(job["id"] < executor.job_id for job in fleet.json("jobs", "--active")))


def test_a_waiting_call_is_cancelled_and_a_running_one_is_not(fleet, gate, tmp_path):
    with mesh.Executor(max_workers=1, dir=fleet.dir) as executor:
        first = executor.submit(gate.wait, "first")
        fleet.until(first.running)
        second = executor.submit((tmp_path / "ran").touch)
        fleet.until(lambda: unsettled(fleet, executor) == 2)
        assert not first.cancel()
        assert not second.running()
        assert second.cancel()
        assert futures.wait([first, second], return_when=futures.FIRST_COMPLETED).done == {second}
        fleet.until(lambda: unsettled(fleet, executor) == 1)
        # The member that was lent the second call hears of the cancel after it is committed.
        fleet.until(lambda: sum(fleet.json("status", via=one)["held"] for one in fleet.names) == 1)
        gate.open()
    assert first.result() == "first"
    assert second.cancelled()
    assert not (tmp_path / "ran").exists()


def test_as_completed_gives_a_quick_call_before_a_slow_one(fleet, executor, gate):
    slow = executor.submit(gate.wait)
    fleet.until(slow.running)
    quick = executor.submit(abs, -1)
    order = futures.as_completed([slow, quick])
    assert next(order) is quick
    gate.open()
    assert next(order) is slow


def test_a_callback_may_submit(executor):
    outer = futures.Future()
    executor.submit(abs, -2).add_done_callback(
        lambda done: outer.set_result(executor.submit(pow, done.result(), 5))
    )
    assert outer.result().result() == 32


def test_asyncio_awaits_calls(executor):
    async def squares():
        loop = asyncio.get_running_loop()
        return await asyncio.gather(*(loop.run_in_executor(executor, pow, x, 2) for x in range(9)))

    assert asyncio.run(squares()) == [x * x for x in range(9)]


def test_shutdown_can_cancel_what_waits_and_not_wait_for_the_rest(fleet, gate):
    executor = mesh.Executor(1, dir=fleet.dir)
    running = executor.submit(gate.wait, 5)
    fleet.until(running.running)
    waiting = [executor.submit(abs, x) for x in range(20)]
    mapped = executor.map(abs, itertools.count())
    executor.shutdown(wait=False, cancel_futures=True)
    assert all(each.cancelled() for each in waiting)
    with pytest.raises(futures.CancelledError):
        next(mapped)
    with pytest.raises(RuntimeError, match="after shutdown"):
        executor.submit(abs, 1)
    assert not running.done()
    gate.open()
    executor.shutdown()
    assert running.result(timeout=0) == 5


def test_a_dropped_executor_finishes_its_calls_and_its_job(fleet):
    executor = mesh.Executor(dir=fleet.dir)
    future, job = executor.submit(abs, -3), executor.job_id
    del executor
    gc.collect()
    assert future.result() == 3
    fleet.mesh("wait", job)


def test_a_finished_job_is_forgotten_even_with_large_results(fleet):
    with mesh.Executor(dir=fleet.dir, forget_after=1) as executor:
        assert len(executor.submit(bytes, 100_000).result()) == 100_000
    fleet.until(lambda: executor.job_id not in [job["id"] for job in fleet.json("jobs")])


def test_a_derived_executor_has_its_own_needs_and_ends_with_its_parent(fleet):
    def place():
        return os.environ["MESH_MEMBER"], os.environ["COLOUR"]

    with mesh.Executor(dir=fleet.dir, on="m1", env={"COLOUR": "red"}) as executor:
        derived = executor.options(on="m3", mem="200M", cpus=1)
        assert executor.options(mem="200M", cpus=1, on="m3") is derived
        calls = [executor.submit(place), derived.submit(place)]
    assert [each.result(timeout=0) for each in calls] == [("m1", "red"), ("m3", "red")]
    assert fleet.json("job", derived.job_id)["state"] == "done"
    assert json.loads(fleet.mesh("results", derived.job_id, "--json"))["member"] == "m3"


def test_only_calls_that_ask_for_a_gpu_see_one(request, monkeypatch, tmp_path):
    build = Path(os.environ["MESH_PROGRAM"]).parents[1]
    (tmp_path / "gpus").write_text("cards=1\n")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build / "tests" / "gpu_double" / "lib"))
    monkeypatch.setenv("MESH_FAKE_GPUS", str(tmp_path / "gpus"))
    with mesh.Executor(dir=request.getfixturevalue("own_fleet").dir) as executor:
        with_card = executor.options(gpus=1).submit(os.getenv, "CUDA_VISIBLE_DEVICES")
        without = executor.submit(os.getenv, "CUDA_VISIBLE_DEVICES")
    assert with_card.result().startswith("GPU-")
    assert without.result() == ""


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"max_workers": 0}, ValueError, "max_workers must be 1 or more"),
        ({"gpu": 1}, TypeError, "no option 'gpu'"),
        ({"mem": "lots"}, mesh.BadInput, "--mem"),
        ({"initializer": 3}, TypeError, "callable"),
    ],
)
def test_bad_options_are_refused_at_once(fleet, options, kind, words):
    with pytest.raises(kind, match=words):
        mesh.Executor(dir=fleet.dir, **options)
