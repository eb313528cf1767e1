"""Snakemake itself, with the profile in sdk/snakemake, on real members."""

import contextlib
import fcntl
import os
import signal
import subprocess
from pathlib import Path

import pytest

PROFILE = Path(__file__).resolve().parents[2] / "sdk" / "snakemake"

# Each part stops at the gate with half of its output written, and would add to a leftover.
HALVES = """
localrules: whole

rule whole:
    input: expand("part-{n}.txt", n=[1, 2, 3])
    output: "whole.txt"
    shell: "cat {input} > {output}"

rule part:
    output: "part-{n}.txt"
    shell:
        "echo begin {wildcards.n} >> {output}; echo $MESH_MEMBER >> started; "
        "flock -s gate true; echo end {wildcards.n} >> {output}"
"""
WHOLE = "".join(f"begin {n}\nend {n}\n" for n in (1, 2, 3))


class Workflow:
    def __init__(self, folder):
        self.folder = folder
        self.process = None
        self.gate = os.open(folder / "gate", os.O_CREAT | os.O_RDWR)
        fcntl.flock(self.gate, fcntl.LOCK_EX)

    def start(self, member_dir, rules, *flags):
        (self.folder / "Snakefile").write_text(rules)
        # With CI set, Snakemake asks after its jobs every second, not every ten.
        chosen = {"MESH_DIR": str(member_dir), "CI": "true", "XDG_CACHE_HOME": str(self.folder)}
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                ["snakemake", "--profile", PROFILE, "--scheduler", "greedy", *flags],
                cwd=self.folder,
                env={**os.environ, **chosen},
                stdout=log,
                stderr=log,
                # A shell's background jobs inherit an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def open_gate(self):
        fcntl.flock(self.gate, fcntl.LOCK_UN)

    def read(self, name):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / name).read_text()
        return ""

    def wait(self):
        return self.process.wait(timeout=240)

    def has_submitted(self, count):
        assert self.process.poll() is None
        return self.read("log").count("with external jobid") == count


@pytest.fixture
def workflow(tmp_path):
    flow = Workflow(tmp_path)
    yield flow
    if flow.process:
        flow.process.kill()
        flow.process.wait()
    os.close(flow.gate)
    print(flow.read("log"))


def status(fleet, job, via="m1"):
    return subprocess.run(
        [PROFILE / "mesh_status.py", str(job)],
        env={**os.environ, "MESH_DIR": str(fleet.dir_of(via))},
        capture_output=True,
        text=True,
        check=True,
    )


def test_a_workflow_finishes_though_the_leader_is_killed_in_the_middle_of_a_rule(
    own_fleet, workflow
):
    own_fleet.until(lambda: sum(one["voter"] for one in own_fleet.json("members")) == 3)
    leader = own_fleet.json("status")["leader"]
    via = next(name for name in own_fleet.names if name != leader)
    # Each member starts one part, which is then free to go elsewhere.
    one_each = "rule part:\n    resources: mesh_options=lambda wildcards: '--on m' + wildcards.n\n"
    workflow.start(own_fleet.dir_of(via), HALVES.replace("rule part:\n", one_each))
    own_fleet.until(lambda: sorted(workflow.read("started").split()) == own_fleet.names)
    for job in own_fleet.json("jobs"):
        own_fleet.mesh("modify", job["id"], "--unset", "on")
    own_fleet.kill(leader)
    own_fleet.until(lambda: own_fleet.json("status", via=via)["leader"] not in (None, leader))
    workflow.open_gate()

    assert workflow.wait() == 0
    assert workflow.read("whole.txt") == WHOLE
    assert len(workflow.read("started").split()) == 4
    assert [job["state"] for job in own_fleet.json("jobs", via=via)] == ["done"] * 3
    assert list((workflow.folder / ".snakemake" / "incomplete").iterdir()) == []


def test_a_group_starts_again_at_the_rule_that_was_cut_short(own_fleet, workflow):
    own_fleet.until(lambda: sum(one["voter"] for one in own_fleet.json("members")) == 3)
    rules = """
rule second:
    input: "first.txt"
    output: "second.txt"
    group: "both"
    resources: mesh_options="--on m2 --on m3"
    shell: "cp {input} {output}"
rule first:
    output: "first.txt"
    group: "both"
    run:
        shell("echo begin >> {output}; echo $MESH_MEMBER >> started; flock -s gate true")
        shell("echo end >> {output}")
"""
    workflow.start(own_fleet.dir, rules)
    own_fleet.kill(own_fleet.until(lambda: workflow.read("started").strip()))
    own_fleet.until(lambda: len(workflow.read("started").split()) == 2)
    workflow.open_gate()
    assert workflow.wait() == 0
    assert workflow.read("second.txt") == "begin\nend\n"


def test_a_failing_rule_fails_the_workflow_and_shows_what_it_printed(fleet, workflow):
    rules = 'rule broken:\n  output: "x"\n  shell: "touch x; echo no $((6 * 7)) here >&2; false"\n'
    workflow.start(fleet.dir, rules)
    assert workflow.wait() == 1
    assert "did not succeed: exit code 1 on m" in workflow.read("log")
    assert "no 42 here" in workflow.read("log")
    assert not (workflow.folder / "x").exists()


def test_ctrl_c_cancels_the_jobs_and_the_next_run_completes_them(fleet, workflow):
    earlier = len(fleet.json("jobs"))
    # One member runs one part, and the others wait.
    cpus = next(one["cpus"] for one in fleet.json("members") if one["name"] == "m2")
    one_by_one = f"rule part:\n    threads: {cpus}\n    resources: mesh_options='--on m2'\n"
    # Snakemake logs a submit before it notes the job, but asks only after those that it has noted.
    status = workflow.folder / "status"
    status.write_text(f'#!/bin/sh\necho "$1" >> asked\nexec "{PROFILE}/mesh_status.py" "$@"\n')
    status.chmod(0o755)
    rules = HALVES.replace("rule part:\n", one_by_one)
    workflow.start(fleet.dir, rules, "--cluster-status", status)
    fleet.until(lambda: workflow.has_submitted(3) and workflow.read("started") == "m2\n")
    fleet.until(lambda: len(set(workflow.read("asked").split())) == 3)
    workflow.process.send_signal(signal.SIGINT)
    assert workflow.wait() != 0
    fleet.until(lambda: not fleet.json("jobs", "--active"))
    assert [job["state"] for job in fleet.json("jobs")[earlier:]] == ["cancelled"] * 3

    # What is left of the one that ran would remove the next run's file.
    fleet.until(lambda: fleet.json("status", via="m2")["held"] == 0)
    workflow.open_gate()
    workflow.start(fleet.dir, HALVES)
    assert workflow.wait() == 0
    assert workflow.read("whole.txt") == WHOLE


def test_threads_and_resources_become_needs(fleet, workflow):
    earlier = len(fleet.json("jobs"))
    rules = """
rule all:
    input: "a b.big", "words", "plain"
rule big:
    output: "{sample}.big"
    threads: 3
    resources: mem_mb=700, runtime=90, gpus=2, mesh_options="--hold --project 'p 1'"
    shell: "true"
rule words:
    output: "words"
    resources: mem="2G", runtime="2h", mesh_options="--hold"
    shell: "true"
rule plain:
    output: "plain"
    resources: mesh_options="--hold"
    shell: "true"
"""
    workflow.start(fleet.dir, rules)
    fleet.until(lambda: workflow.has_submitted(3))
    ids = [job["id"] for job in fleet.json("jobs")[earlier:]]
    fields = ("cpus", "mem_bytes", "item_timeout_s", "gpus", "project")
    jobs = [fleet.json("job", one) for one in ids]
    assert {job["name"]: [job[field] or None for field in fields] for job in jobs} == {
        "big sample=a b": [3, 700 << 20, 5400, 2, "p 1"],
        "words": [1, 2000 << 20, 7200, None, None],
        "plain": [1, None, None, None, None],
    }
    fleet.mesh("cancel", *ids)
    assert workflow.wait() == 1


def test_only_a_leader_can_say_that_a_job_is_gone(own_fleet):
    own_fleet.until(lambda: sum(one["voter"] for one in own_fleet.json("members")) == 3)
    held = own_fleet.mesh("submit", "--hold", "true").strip()
    gone = status(own_fleet, 99)
    assert gone.stdout == "failed\n"
    assert "there is no job 99" in gone.stderr

    own_fleet.kill("m2")
    own_fleet.kill("m3")
    own_fleet.until(lambda: own_fleet.json("status")["leader"] is None)
    assert status(own_fleet, held).stdout == "running\n"
    assert status(own_fleet, 99).stdout == "running\n"
