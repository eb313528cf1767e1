"""The Client: a fleet's jobs, services and members, as the `mesh` program has them."""

import json
import operator
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, overload

from . import _service_package
from ._command import Command, Duration, StrPath, flags
from .errors import BadInput, MeshError
from .jobs import Items, Job, OpenJob, Value, item_spec, value_list
from .records import JobInfo, Member, ServiceInfo, Status, _exact
from .services import ServiceHandle, options_of

T = TypeVar("T")
Words = Sequence[str | os.PathLike[str] | int | float]
Program = StrPath | Sequence[StrPath]

# With these, `mesh` would print something else, or talk to another fleet.
_NOT_OPTIONS = ("dir", "dry_run", "help", "json", "pty")


def _work(
    command: Words | None, shell: str | None, program: Program | None, options: Mapping[str, object]
) -> list[str]:
    """The options, and then what is to run."""
    if isinstance(command, str | bytes):
        raise TypeError("a command is a list of words; for a line of sh, use shell=")
    for name in _NOT_OPTIONS:
        if name in options:
            raise TypeError(f"{name} is not an option here")
    if program is not None and not isinstance(program, str | os.PathLike):
        program = ",".join(os.fspath(each) for each in program)
    words = [str(w) if isinstance(w, int | float) else os.fsdecode(w) for w in command or ()]
    return [*flags(shell=shell, program=program, **options), "--", *words]


def _name(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a service's name comes first, as text, and not {name!r}")
    if name.startswith("-") or name.isdigit():
        raise BadInput(f"'{name}' cannot name a service; begin with a letter")
    return name


class Client:
    """A fleet, through the member whose state folder is `dir`, by default $MESH_DIR.

    `mesh_program` is the `mesh` to run, by default $MESH_PROGRAM or the one on PATH. A Client
    holds no connection, and any thread may use it.
    """

    def __init__(self, dir: StrPath | None = None, *, mesh_program: StrPath | None = None) -> None:
        self._command = Command(dir, mesh_program)

    def status(self) -> Status:
        raw = self._command.json("status")
        return Status._of(raw, member=raw["self"])

    def members(self) -> list[Member]:
        return [Member._of(raw) for raw in self._command.json("members")]

    def submit(
        self,
        command: Words | None = None,
        *,
        shell: str | None = None,
        program: Program | None = None,
        array: Items | None = None,
        values: Iterable[Value] | None = None,
        **options: object,
    ) -> Job:
        """Submits a command, a script for sh or a native program.

        It has an item for each number of `array`, or for each of `values`. The options are those
        of `mesh submit`, as in `gpus=1, mem="2G", attempts=3, env={"TZ": "UTC"}, after=job`.
        """
        if options.get("open"):
            raise TypeError("open is not an option here; use Client.open")
        listed = None if values is None else value_list(values)
        items = flags(array=item_spec(array))
        if listed is not None:
            items += ["--each-line=-", "--null"]
        work = _work(command, shell, program, options)
        return Job(self._command, self._command.change("submit", *items, *work, input=listed)["id"])

    def open(
        self,
        command: Words | None = None,
        *,
        shell: str | None = None,
        program: Program | None = None,
        **options: object,
    ) -> OpenJob:
        """Submits a job that has no items yet, and takes them until it is closed."""
        work = _work(command, shell, program, options)
        return OpenJob(self._command, self._command.change("submit", "--open", *work)["id"])

    def job(self, id: int) -> Job:
        """The handle of a job that exists. It is an OpenJob while the job takes items."""
        raw = self._command.json("job", str(operator.index(id)))
        return (OpenJob if raw.get("open") else Job)(self._command, raw["id"])

    def jobs(self, *, active: bool = False) -> list[JobInfo]:
        return [JobInfo._of(raw) for raw in self._command.json("jobs", *flags(active=active))]

    @overload
    def deploy(
        self,
        name: str,
        what: type[T],
        *,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
        **options: object,
    ) -> T: ...

    @overload
    def deploy(
        self,
        name: str,
        what: Words | None = None,
        *,
        shell: str | None = None,
        program: Program | None = None,
        **options: object,
    ) -> ServiceInfo: ...

    def deploy(self, name: str, what: type | Words | None = None, **options: Any) -> Any:
        """Starts a service or changes it, and returns once it runs.

        `what` is a class with @mesh.service, and the result is then its handle; or a command; or
        nothing, beside `shell` or `program`. The options are those of `mesh deploy`.
        """
        if isinstance(what, type):
            return self._deploy_class(_name(name), what, **options)
        if what is not None and not isinstance(what, Sequence):
            raise TypeError("deploy takes a class and its args=, not an object; or a command")
        work = _work(what, options.pop("shell", None), options.pop("program", None), options)
        return ServiceInfo._of(self._command.change("deploy", _name(name), *work))

    def _deploy_class(
        self,
        name: str,
        cls: type,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
        **given: object,
    ) -> ServiceHandle:
        options: dict[str, Any] = {**options_of(cls), **given}
        for option in ("group_size", "members", "op", "program", "setup", "shell"):
            if option in options:
                raise TypeError(f"{option} is not an option of a Python service")
        if isinstance(args, str | bytes):
            raise TypeError("args takes a list or a tuple; for one argument, write [value]")
        bridge = self._command.library("python_service.so")
        python = options.pop("python", None)
        program, known = _service_package.pack(bridge, cls, tuple(args), dict(kwargs or {}), python)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, cls.__name__ + _service_package.SUFFIX)
            path.write_bytes(program)
            self._command.change("deploy", name, *_work(None, None, path, options))
        return ServiceHandle(self._command, name, cls, known, None)

    @overload
    def connect(self, name: str, cls: type[T], *, timeout: Duration | None = None) -> T: ...

    @overload
    def connect(self, name: str, *, timeout: Duration | None = None) -> Any: ...

    def connect(
        self, name: str, cls: type | None = None, *, timeout: Duration | None = None
    ) -> Any:
        """The handle of a Python service that is deployed. Each call may wait for `timeout`.

        Given the class, the handle has its type, and answers are made of this process's classes.
        """
        if not _service_package.is_python(self.service(name)):
            raise BadInput(f"{name} is not a Python service; send it text with Client.call")
        known = {} if cls is None else _service_package.describe(cls)[1]
        return ServiceHandle(self._command, name, cls, known, timeout)

    def call(self, name: str, text: str, *, timeout: Duration | None = None) -> str:
        """Sends a program one message, as `mesh call` does, and returns its answer."""
        # Any user can read a command line, but stdin takes only whole lines.
        is_line = text != "" and not {"\0", "\r", "\n"} & set(text)
        word, line = ("-", os.fsencode(text) + b"\n") if is_line else (text, None)
        options = flags(json=True, timeout=timeout)
        said = self._command.run("call", *options, "--", _name(name), word, input=line)
        return _exact(json.loads(said), "answer").decode(errors="surrogateescape")

    def services(self, *, all: bool = False) -> list[ServiceInfo]:
        """With `all`, also those that are undeployed and keep their view."""
        return [ServiceInfo._of(raw) for raw in self._command.json("services", *flags(all=all))]

    def service(self, name: str) -> ServiceInfo:
        for service in self.services(all=True):
            if service.name == _name(name):
                return service
        raise BadInput(f"there is no service '{name}'; Client.services lists them")

    def service_logs(self, name: str, *, stderr: bool = False) -> bytes:
        return self._command.run("logs", _name(name), *flags(stderr=stderr))

    def move(self, name: str, to: str, *, timeout: Duration | None = None) -> ServiceInfo:
        """Returns when the move has ended. One that is put back raises MeshError."""
        options = flags(to=to, timeout=timeout)
        return ServiceInfo._of(self._command.change("move", _name(name), *options))

    def undeploy(self, name: str, *, purge: bool = False, timeout: Duration | None = None) -> None:
        """Stops a service. Its view is kept for the next deploy, unless it is purged."""
        if not purge:
            self._check_state(self.service(name))
        self._command.change("undeploy", _name(name), *flags(purge=purge, timeout=timeout))

    def _check_state(self, service: ServiceInfo) -> None:
        """Raises if stopping would lose state. A service that does not answer may be stopped."""
        if not _service_package.is_python(service) or service.state != "running":
            return
        checked = self._command.attempt("call", "--timeout=10s", service.name, "!check")
        if checked.returncode == 0 and (trouble := checked.stdout.decode().strip()):
            raise MeshError(f"{service.name} goes on, since {trouble}; mend that, or purge=True")
