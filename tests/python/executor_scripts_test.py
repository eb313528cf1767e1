"""Whole scripts that use an Executor: their modules, their globals, their exit and Ctrl-C."""

import signal
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def start(fleet, tmp_path):
    started = []

    def start_script(text):
        script = tmp_path / "script.py"
        script.write_text("import mesh, os, time\n" + textwrap.dedent(text))
        started.append(
            subprocess.Popen(
                [sys.executable, script],
                cwd=tmp_path,
                env=fleet.script_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return started[-1]

    yield start_script
    for process in started:
        process.kill()
        process.communicate()


def output_of(process):
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert "Traceback" not in err
    return out.split()


def test_modules_beside_the_script_need_not_be_on_the_members(start, tmp_path):
    (tmp_path / "shapes").mkdir()
    (tmp_path / "shapes" / "__init__.py").write_text("from .square import area")
    (tmp_path / "shapes" / "square.py").write_text("def area(x): return x * x")
    (tmp_path / "late.py").write_text("def double(x): return 2 * x")
    (tmp_path / "lazy.py").write_text("VALUE = 7")
    script = """
        import shapes, shutil
        with mesh.Executor(hold=True) as executor:
            import late
            calls = [executor.submit(shapes.area, 3), executor.submit(late.double, 4)]
            calls.append(executor.submit(lambda: __import__("lazy").VALUE))
            while '"items":3,' not in client("job", "--json").replace(" ", ""):
                time.sleep(0.02)
            shutil.rmtree("shapes")
            os.remove("late.py")
            client("release")
            print(*(each.result() for each in calls))
    """
    client = """
        import subprocess
        def client(*words):
            argv = [os.environ["MESH_PROGRAM"], *words, str(executor.job_id)]
            return subprocess.check_output(argv, text=True)
    """
    assert output_of(start(client + script)) == ["9", "8", "7"]


def test_calls_run_in_the_scripts_folder_or_among_what_is_sent(start, tmp_path):
    (tmp_path / "data.txt").write_text("sent")
    script = """
        def look():
            return os.getcwd() == here, open("data.txt").read()
        here = os.getcwd()
        with mesh.Executor() as executor:
            print(*executor.submit(look).result())
            print(*executor.options(send="data.txt").submit(look).result())
    """
    assert output_of(start(script)) == ["True", "sent", "False", "sent"]


def test_calls_see_the_globals_that_the_initializer_set(start):
    script = """
        from dataclasses import dataclass
        @dataclass
        class Point:
            x: int
        model = None
        def load(factor):
            global model
            model = Point(factor)
        def scale(point):
            return Point(point.x * model.x)
        with mesh.Executor(initializer=load, initargs=[10]) as executor:
            print(list(executor.map(scale, [Point(1), Point(2)])) == [Point(10), Point(20)], model)
    """
    assert output_of(start(script)) == ["True", "None"]


def test_a_class_of_the_script_is_whole_there_and_unchanged_here(start):
    script = """
        from dataclasses import asdict, dataclass
        unit = "m"
        @dataclass
        class Length:
            size: int
            def text(self):
                return f"{self.size}{unit}"
        with mesh.Executor() as executor:
            fields, copy = executor.submit(lambda x: (asdict(x), x), Length(3)).result()
        unit = "km"
        print(fields == asdict(copy) == {"size": 3}, copy.text())
    """
    assert output_of(start(script)) == ["True", "3km"]


def test_the_interpreter_waits_for_calls_at_its_exit(fleet, start, tmp_path):
    script = """
        executor = mesh.Executor()
        executor.submit(os.mkdir, "made-alone")
        executor.map(os.mkdir, (f"made-{n}" for n in range(20)), buffersize=4)
        print(executor.job_id)
    """
    (job,) = output_of(start(script))
    assert len(list(tmp_path.glob("made-*"))) == 21
    assert fleet.json("job", job)["state"] == "done"


@pytest.mark.parametrize(
    ("ending", "number"),
    [
        ("with executor: future.result()", signal.SIGINT),
        ("executor.shutdown()", signal.SIGINT),
        ("future.result()", signal.SIGINT),
        ("os.fork() or os._exit(len(os.read(0, 1))); future.result()", signal.SIGKILL),
    ],
)
def test_ctrl_c_or_the_scripts_death_cancels_the_job(fleet, start, ending, number):
    process = start(f"""
        executor = mesh.Executor()
        future = executor.submit(time.sleep, 3600)
        print(executor.job_id, flush=True)
        {ending}
    """)
    job = process.stdout.readline().strip()
    fleet.until(lambda: fleet.mesh("results", job, "--running", "--json"))
    process.send_signal(number)
    assert process.wait(timeout=120) == -number
    fleet.until(lambda: fleet.json("job", job)["state"] == "cancelled")
