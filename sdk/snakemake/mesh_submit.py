#!/usr/bin/env -S python3 -B
"""mesh_submit.py [OPTION]... JOBSCRIPT: submits one job of a workflow, and prints its id."""

import json
import math
import os
import shlex
import subprocess
import sys
import time
import uuid
from pathlib import Path
from typing import Any

from mesh_program import mesh

PROPERTIES = b"# properties = "
# The exit code of mesh when its member does not answer, or the fleet has no leader.
UNAVAILABLE = 3
# Enough for a member's host to restart.
PATIENCE_S = 600
NAME_BYTES = 256

# mesh's option, the unit of its value, and the resources that set it.
NEEDS = [
    ("--mem", "M", ["mem_mb", "mem_mib"]),
    ("--item-timeout", "m", ["runtime"]),
    ("--gpus", "", ["gpus", "gpu", "nvidia_gpu"]),
]


def properties_of(lines: list[bytes]) -> dict[str, Any]:
    for line in lines:
        if line.startswith(PROPERTIES):
            return dict(json.loads(line.removeprefix(PROPERTIES)))
    raise ValueError("it has no line '# properties = {properties}'; add that to your --jobscript")


def repeatable(lines: list[bytes], jobscript: str, is_group: bool) -> bytes:
    """The job script, made safe to start again after its member was lost.

    The Snakemake in it would take half-written outputs for done, unless it heeds the marks on
    incomplete files. In a group it runs a `run:` block in yet another Snakemake, which never heeds
    them, so a second start keeps such blocks in threads.
    """
    flags = " --rerun-incomplete "
    if is_group:
        mark = shlex.quote(f"{jobscript}.begun")
        flags += f"$(mkdir {mark} 2>/dev/null || echo --force-use-threads) "
    return b"".join(
        line
        if line.startswith(PROPERTIES)
        else line.replace(b" --ignore-incomplete ", os.fsencode(flags), 1)
        for line in lines
    )


def name_of(job: dict[str, Any]) -> str:
    wildcards = [f"{name}={value}" for name, value in job.get("wildcards", {}).items()]
    name = " ".join([str(job.get("rule") or job.get("groupid")), *wildcards])
    return name.encode(errors="replace")[:NAME_BYTES].decode(errors="ignore")


def amount_of(resources: dict[str, Any], names: list[str]) -> int:
    """That of the first of these resources that is set, or 0."""
    for name in names:
        value = resources.get(name)
        # Snakemake writes <TBD> for what it cannot work out yet.
        if not value or value == "<TBD>":
            continue
        try:
            return math.ceil(float(value))
        except ValueError:
            raise ValueError(f"its resource {name} is {value!r}; make it a number") from None
    return 0


def options_of(job: dict[str, Any]) -> list[str]:
    resources = job.get("resources", {})
    options = ["--name", name_of(job), "--cpus", str(max(job.get("threads", 1), 1))]
    for option, unit, names in NEEDS:
        if amount := amount_of(resources, names):
            options += [option, f"{amount}{unit}"]
    return options + shlex.split(str(resources.get("mesh_options", "")))


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    *given, jobscript = sys.argv[1:]
    try:
        lines = Path(jobscript).read_bytes().splitlines(keepends=True)
        job = properties_of(lines)
        options = options_of(job)
        Path(jobscript).write_bytes(repeatable(lines, jobscript, job.get("type") == "group"))
    except (OSError, ValueError) as error:
        sys.exit(f"mesh profile: cannot submit {jobscript}: {error}")
    # With the key, a submit whose answer was lost can be repeated without making a second job.
    key = f"snakemake-{uuid.uuid4()}"
    command = mesh("submit", *options, *given, "--key", key, "--script", jobscript)
    deadline = time.monotonic() + PATIENCE_S
    while (code := subprocess.call(command)) == UNAVAILABLE and time.monotonic() < deadline:
        print("mesh profile: trying the submit again", file=sys.stderr)
        time.sleep(1)
    return code


if __name__ == "__main__":
    sys.exit(main())
