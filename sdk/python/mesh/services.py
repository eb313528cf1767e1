"""The decorator that makes a class a service, and the handle by which it is called."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from ._command import Command, Duration
from ._service_calls import Caller
from ._service_pickles import Known, Pickles
from .errors import BadInput, CallFailed, MeshError, RemoteTraceback

T = TypeVar("T")

_OPTIONS = "__mesh_service__"


@overload
def service(cls: type[T], /) -> type[T]: ...


@overload
def service(**options: object) -> Callable[[type[T]], type[T]]: ...


def service(cls: type[T] | None = None, /, **options: object) -> Any:
    """Lets `Client.deploy` run this class as a service, whose view is its pickled object.

    The options are defaults for the deploy, as in `@mesh.service(checkpoint_every=30, gpus=1)`.
    The class is otherwise unchanged, so it can still be made and tested in this process.
    """

    def mark(marked: type[T]) -> type[T]:
        if not isinstance(marked, type):
            raise TypeError("@mesh.service goes on a class, and takes its options by keyword")
        setattr(marked, _OPTIONS, {**getattr(marked, _OPTIONS, {}), **options})
        return marked

    return mark if cls is None else mark(cls)


def options_of(cls: type) -> Mapping[str, object]:
    options: Mapping[str, object] | None = getattr(cls, _OPTIONS, None)
    if options is None:
        raise TypeError(f"{cls.__name__} is not a service; put @mesh.service above the class")
    return options


class ServiceHandle:
    """Calls the methods of a Python service, wherever it runs. Every public name is the service's.

    Threads and forked children may share a handle, and it may be pickled.
    """

    def __init__(
        self, command: Command, name: str, cls: type | None, known: Known, timeout: Duration | None
    ) -> None:
        self._name = name
        self._cls = cls
        self._pickles = Pickles(known)
        self._caller = Caller(command, name, timeout)
        self._address = (command.dir, command.program, name, timeout)

    def __repr__(self) -> str:
        return f"<mesh.ServiceHandle {self._name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reconnect, self._address

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"cannot set {name} through a handle; give the service a method")
        super().__setattr__(name, value)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(f"{method} is private, and a handle has only public methods")
        if self._cls is not None and not callable(getattr(self._cls, method, None)):
            raise AttributeError(
                f"{self._cls.__name__} has no method {method}, and a handle has only methods"
            )
        return functools.partial(self._call, method)

    def _call(self, method: str, /, *args: object, **kwargs: object) -> Any:
        place = f"{self._name}.{method}"
        try:
            request = self._pickles.dumps((self._cls is None, method, args, kwargs))
        except Exception as error:
            raise BadInput(f"the arguments of {place} cannot be pickled: {error}") from error
        answer = self._caller.call(request)
        try:
            value, raised = self._pickles.loads(answer)
        except Exception as error:
            raise MeshError(f"{place} has run, but its answer cannot be read: {error}") from error
        if raised is None:
            return value
        summary, traceback = raised
        raise self._exception(value, summary) from RemoteTraceback(traceback)

    def _exception(self, pickled: bytes, summary: str) -> Exception:
        try:
            error = self._pickles.loads(pickled)
            if isinstance(error, tuple):
                kind, arguments, attributes = error
                error = kind.__new__(kind)
                error.args = arguments
                vars(error).update(attributes)
        except Exception:
            error = None
        # SystemExit and its kind would end the caller.
        return error if isinstance(error, Exception) else CallFailed(summary)


def _reconnect(dir: str | None, program: str, name: str, timeout: Duration | None) -> ServiceHandle:
    return ServiceHandle(Command(dir, program), name, None, {}, timeout)
