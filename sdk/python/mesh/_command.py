"""Finds and runs the `mesh` program, and turns keyword options into its flags."""

import json
import os
import shutil
import subprocess
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, SupportsIndex

from .errors import BadInput, MeshError, NotInstalled, Timeout, Unavailable

StrPath = str | os.PathLike[str]
Duration = float | timedelta | str

_DURATIONS = frozenset(
    {"checkpoint_every", "deadline", "forget_after", "grace", "item_timeout", "timeout"}
)
_SIZES = frozenset({"gpu_mem", "mem", "message_log"})
_ENV = "--env="
_WARNING = "mesh: warning: "
_ERRORS: dict[int, type[MeshError]] = {2: BadInput, 3: Unavailable, 4: Timeout}


def _text(name: str, value: object) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str):
        return value
    if isinstance(value, SupportsIndex) and not isinstance(value, bool):
        value = value.__index__()
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name} takes text, a path or a number, not {type(value).__name__}")
    if name in _DURATIONS:
        return f"{value:.9f}".rstrip("0").rstrip(".") + "s"
    return f"{value:.0f}B" if name in _SIZES else str(value)


def flags(**options: object) -> list[str]:
    """`gpu_mem="8G"` gives `--gpu-mem=8G`.

    True gives the bare flag, and None or False nothing. A list repeats the flag, and so does a
    mapping, with K=V. A bare number is seconds in a duration, and bytes in a size.
    """
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None or value is False:
            continue
        if value is True:
            words.append(flag)
        elif isinstance(value, Mapping):
            words += [f"{flag}={key}={_text(name, each)}" for key, each in value.items()]
        elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
            words += [f"{flag}={_text(name, each)}" for each in value]
        else:
            words.append(f"{flag}={_text(name, value)}")
    return words


def error_for(status: int, stderr: bytes) -> MeshError:
    """The exception for a `mesh` that ended with this exit code, having said this."""
    lines = stderr.decode(errors="replace").strip().splitlines()
    said = "\n".join(line.removeprefix("mesh: ") for line in lines)
    ending = f"was ended by signal {-status}" if status < 0 else f"exited with code {status}"
    return _ERRORS.get(status, MeshError)(said or f"the mesh program {ending}")


def _find(program: StrPath | None) -> str:
    wanted = os.fspath(program or os.environ.get("MESH_PROGRAM") or "mesh")
    if found := shutil.which(wanted):
        return os.path.abspath(found)
    place = "is not a program" if os.sep in wanted else "is not on PATH"
    raise NotInstalled(
        f"{wanted} {place}; install mesh, or give the path of its `mesh` program "
        "in $MESH_PROGRAM or as mesh_program="
    )


@contextmanager
def _variables_hidden(argv: list[str]) -> Iterator[tuple[list[str], list[int]]]:
    """Moves the values of --env into a file in memory, since any user can read a command line."""
    end = argv.index("--") if "--" in argv else len(argv)
    places = [place for place in range(end) if argv[place].startswith(_ENV)]
    if not places:
        yield argv, []
        return
    with open(os.memfd_create("env"), "wb") as file:
        file.writelines(os.fsencode(argv[place].removeprefix(_ENV)) + b"\0" for place in places)
        file.flush()
        shown = [word for place, word in enumerate(argv) if place not in places]
        shown.insert(places[0], f"{_ENV}@/proc/self/fd/{file.fileno()}")
        yield shown, [file.fileno()]


class Command:
    """The `mesh` program, and the state folder that it is to use."""

    def __init__(self, dir: StrPath | None = None, program: StrPath | None = None) -> None:
        self.dir = None if dir is None else os.path.abspath(dir)
        self.program = _find(program)

    def argv(self, *words: str) -> list[str]:
        if any("\0" in word for word in words):
            raise BadInput("an argument holds a NUL character, which no program can be given")
        return [self.program, *([] if self.dir is None else ["--dir", self.dir]), *words]

    def attempt(
        self, *words: str, input: bytes | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        """Runs it to its end, whatever its exit code."""
        try:
            with _variables_hidden(self.argv(*words)) as (argv, descriptors):
                return subprocess.run(
                    argv, input=input or b"", capture_output=True, check=False, pass_fds=descriptors
                )
        except OSError as error:
            raise MeshError(f"cannot run {self.program}: {error.strerror}") from error

    def run(self, *words: str, input: bytes | None = None) -> bytes:
        """Its stdout. Any exit code but 0 is raised."""
        ended = self.attempt(*words, input=input)
        if ended.returncode != 0:
            raise error_for(ended.returncode, ended.stderr)
        return ended.stdout

    def json(self, *words: str) -> Any:
        """What the command, which is the first word, prints with --json."""
        return json.loads(self.run(words[0], "--json", *words[1:]))

    def change(self, *words: str, input: bytes | None = None) -> Any:
        """As `json`, for a command that changes something. Its warnings become Python's."""
        ended = self.attempt(words[0], "--json", *words[1:], input=input)
        if ended.returncode != 0:
            raise error_for(ended.returncode, ended.stderr)
        for line in ended.stderr.decode(errors="replace").splitlines():
            if line.startswith(_WARNING):
                warnings.warn(line.removeprefix(_WARNING), RuntimeWarning, stacklevel=3)
        return json.loads(ended.stdout)

    def library(self, name: str) -> Path:
        """A file of lib/mesh, such as "python.so"."""
        path = Path(self.program).resolve().parent.parent / "lib" / "mesh" / name
        if not path.is_file():
            raise NotInstalled(f"{path} is missing; install the whole of mesh, with its lib/mesh")
        return path
