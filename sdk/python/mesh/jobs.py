"""Handles of jobs: waiting for them, reading their results and steering them."""

import json
import operator
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from types import TracebackType
from typing import Any

from ._command import Command, Duration, StrPath, error_for, flags
from .errors import BadInput, JobFailed
from .records import JobInfo, JobState, Result

Items = int | str | Iterable[int]
Value = str | bytes | os.PathLike[str] | int | float


def item_spec(items: Items | None) -> str | None:
    """Item numbers in the syntax of --array."""
    if items is None or isinstance(items, str):
        return items
    if isinstance(items, range) and items:
        first, last = sorted((items[0], items[-1]))
        spec = f"{first}-{last}:{abs(items.step)}"
    else:
        listed: Any = items if isinstance(items, Iterable) else [items]
        numbers = sorted({operator.index(number) for number in listed})
        if not numbers:
            raise BadInput("no item numbers were given")
        first = numbers[0]
        spec = ",".join(f"{a}-{b}" if a < b else str(a) for a, b in _runs(numbers))
    if first < 0:
        raise BadInput(f"{first} is no item number; they count from 0 or more")
    return spec


def _runs(numbers: list[int]) -> Iterator[tuple[int, int]]:
    first = last = numbers[0]
    for number in numbers[1:]:
        if number > last + 1:
            yield first, last
            first = number
        last = number
    yield first, last


def value_list(values: Iterable[Value]) -> bytes:
    """Values for `--each-line - --null`, which would skip an empty one and renumber the rest."""
    if isinstance(values, str | bytes):
        raise TypeError("values takes a list; for one value, write [value]")
    listed = bytearray()
    for number, value in enumerate(values, 1):
        if not isinstance(value, str | bytes | os.PathLike | int | float):
            raise TypeError(
                f"value {number} is a {type(value).__name__}; give text, bytes, a path or a number"
            )
        exact = os.fsencode(str(value) if isinstance(value, int | float) else value)
        if not exact or b"\0" in exact:
            raise BadInput(f"value {number} is empty or holds a NUL byte, which an item cannot")
        listed += exact + b"\0"
    return bytes(listed)


class Job:
    """A job of the fleet. It goes on whether or not this handle, or this process, does."""

    def __init__(self, command: Command, id: int) -> None:
        self._command = command
        self.id = id

    def __repr__(self) -> str:
        return f"<mesh.{type(self).__name__} {self.id}>"

    def __index__(self) -> int:
        return self.id

    def info(self) -> JobInfo:
        return JobInfo._of(self._command.json("job", str(self.id)))

    def state(self) -> JobState:
        return self.info().state

    def explain(self) -> str:
        """Why it waits, or how it has ended."""
        return self._run("explain").decode(errors="replace")

    def wait(self, timeout: Duration | None = None, *, check: bool = True) -> JobInfo:
        """Waits for its end. Raises JobFailed unless it is done or `check` is False."""
        ended = self._command.attempt("wait", str(self.id), *flags(json=True, timeout=timeout))
        if ended.returncode not in (0, 1) or not ended.stdout:
            raise error_for(ended.returncode, ended.stderr)
        if check and ended.returncode == 1:
            raise JobFailed(f"{error_for(1, ended.stderr)}{self._first_failure()}", self.id)
        return JobInfo._of(json.loads(ended.stdout))

    def results(self, items: Items | None = None, *, failed: bool = False) -> Iterator[Result]:
        """The results so far, in item order, read as they are asked for."""
        lines = self._lines("results", item=item_spec(items), failed=failed)
        return (Result._of_line(line) for line in lines)

    def stream(self, items: Items | None = None) -> Iterator[Result]:
        """Each result with its output, in item order, as it comes, until the job has ended."""
        lines = self._lines("logs", item=item_spec(items), follow=True)
        return (Result._of_line(line) for line in lines)

    def logs(self, items: Items | None = None, *, stderr: bool = False) -> bytes:
        """What its items have written so far, in item order."""
        return self._run("logs", item=item_spec(items), stderr=stderr)

    def fetch(self, out: StrPath | None = None, items: Items | None = None) -> None:
        """Brings its files or payloads here."""
        self._run("fetch", out=out, item=item_spec(items))

    def cancel(self, items: Items | None = None, *, reason: str | None = None) -> None:
        self._run("cancel", item=item_spec(items), reason=reason)

    def retry(self, items: Items | None = None, *, resend: bool = False) -> int:
        """Runs failed and cancelled items again, and returns how many."""
        options = flags(item=item_spec(items), resend=resend)
        return int(self._command.change("retry", str(self.id), *options)["items"])

    def hold(self) -> None:
        self._run("hold")

    def release(self) -> None:
        self._run("release")

    def forget(self) -> None:
        """Deletes a job that has ended, with its results."""
        self._run("forget")

    def _run(self, verb: str, **options: object) -> bytes:
        return self._command.run(verb, str(self.id), *flags(**options))

    def _first_failure(self) -> str:
        failures = self.info().raw["first_failures"]
        return f"; item {failures[0]['item']}: {failures[0]['why']}" if failures else ""

    def _lines(self, verb: str, **options: object) -> Iterator[Any]:
        argv = self._command.argv(verb, str(self.id), *flags(json=True, **options))
        with (
            tempfile.TemporaryFile() as said,
            subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=said
            ) as process,
        ):
            try:
                for line in process.stdout or ():
                    if line.endswith(b"\n"):
                        yield json.loads(line)
                status = process.wait()
            finally:
                process.kill()
            if status != 0:
                said.seek(0)
                raise error_for(status, said.read())


class OpenJob(Job):
    """A job that takes more items until it is closed.

    The end of a `with` block closes it, and an exception that leaves the block cancels it.
    """

    def add(self, values: Iterable[Value]) -> list[int]:
        """Adds an item for each value, and returns their numbers once they are committed."""
        listed = value_list(values)
        if not listed:
            return []
        said = self._command.run("add", str(self.id), "--each-line=-", "--null", input=listed)
        return [int(number) for number in said.split()]

    def close(self) -> None:
        """Lets it end, once the items that it has are settled."""
        self._run("close")

    def __enter__(self) -> "OpenJob":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self.info().ended:
            return
        if kind is None:
            self.close()
        else:
            self.cancel(reason=f"its client raised {kind.__name__}")
