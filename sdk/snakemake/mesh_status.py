#!/usr/bin/env -S python3 -B
"""mesh_status.py ID: prints running, success or failed, and on stderr why a job has failed."""

import json
import subprocess
import sys
from typing import Any

from mesh_program import mesh

SHOWN_LINES = 30
# The exit code of mesh when there is no such job.
BAD_INPUT = 2


def ask(*words: str) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(mesh(*words), capture_output=True, check=False)


def is_unknown(job_id: str) -> bool:
    """A member with no leader may not have heard of a job yet. `wait` believes only a leader."""
    return ask("wait", job_id, "--timeout", "1s").returncode == BAD_INPUT


def explain_failure(job_id: str, job: dict[str, Any]) -> None:
    causes = [f"{one['why']} on {one['member']}" for one in job["first_failures"] if one["member"]]
    why = job["reason"] or "; ".join(causes) or job["state"]
    print(f"mesh job {job_id} did not succeed: {why}", file=sys.stderr)
    lines = ask("logs", job_id, "--stderr").stdout.splitlines()
    if lines:
        print(f"the end of `mesh logs {job_id} --stderr`:", file=sys.stderr, flush=True)
        sys.stderr.buffer.writelines(b"    " + line + b"\n" for line in lines[-SHOWN_LINES:])


def status_of(job_id: str) -> str:
    """A job that may still be running is never called failed: Snakemake would delete its files."""
    answer = ask("job", job_id, "--json")
    if answer.returncode != 0:
        sys.stderr.buffer.write(answer.stderr)
        return "failed" if answer.returncode == BAD_INPUT and is_unknown(job_id) else "running"
    job = json.loads(answer.stdout)
    if job["state"] in ("held", "pending", "running"):
        return "running"
    if job["state"] == "done":
        return "success"
    explain_failure(job_id, job)
    return "failed"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(status_of(sys.argv[1]))
