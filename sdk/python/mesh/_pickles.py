"""The caller's side of what mesh/_calls.py reads and writes: functions, arguments and outcomes."""

import pickle
import sys
import zlib
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ._calls import PLAIN, RAISED, dumps, loads
from .errors import BadInput, CallFailed, RemoteTraceback

# A part holds 1 GiB, of which its modules and its framing may take some.
MAX_CALL_BYTES = 1000 << 20

# An item's integer, whether it failed, and its bytes; or why it has none of these.
Outcome = tuple[int, int, bytes] | BaseException


def _nothing() -> None:
    pass


def anchor_of(initializer: Callable[..., object] | None) -> FunctionType | None:
    """A function by which a worker reaches the globals that a pickle shares with `initializer`."""
    if initializer is None:
        return None
    shared = getattr(initializer, "__globals__", None) or vars(sys.modules["__main__"])
    return FunctionType(_nothing.__code__.replace(co_name="<anchor>"), shared, "<anchor>")


def pickled_arguments(arguments: tuple[Any, ...]) -> bytes:
    if PLAIN.issuperset(map(type, arguments)):
        return pickle.dumps(arguments)
    return dumps(arguments)


def too_large(size: int) -> BadInput:
    return BadInput(
        f"a call's function and arguments come to {size >> 20} MiB, over the limit of "
        f"{MAX_CALL_BYTES >> 20} MiB; pass the name of a file, or split the work"
    )


def result_of(outcome: Outcome, job: int, item: int) -> Any:
    """What the call returned. Raises what it raised."""
    if isinstance(outcome, BaseException):
        raise outcome
    number, failed, body = outcome
    if failed:
        reason, _, rest = body.partition(b"\n")
        if rest.startswith(RAISED):
            raise _exception(rest)
        said = (reason + b"\n" + rest).decode(errors="replace").strip()
        raise CallFailed(f"item {item} of job {job} failed: {said}")
    if not body:
        return number or None
    if body.startswith(RAISED):
        raise _exception(body)
    try:
        return loads(body)
    except Exception as error:
        raise pickle.UnpicklingError(
            f"the result of item {item} of job {job} cannot be unpickled here: {error!r}"
        ) from error


def _exception(body: bytes) -> BaseException:
    original, summary, traceback = pickle.loads(zlib.decompress(body[len(RAISED) :]))
    error: BaseException
    try:
        found = loads(original)
        if isinstance(found, BaseException):
            error = found
        else:
            kind, arguments, attributes = found
            error = kind.__new__(kind)
            error.args = arguments
            vars(error).update(attributes)
    except Exception:
        error = CallFailed(f"the call raised an exception that cannot be rebuilt here: {summary}")
    # Its class may forbid assignment, as a frozen dataclass does.
    object.__setattr__(error, "__cause__", RemoteTraceback(traceback))
    return error
