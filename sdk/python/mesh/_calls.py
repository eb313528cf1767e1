"""Runs an Executor's calls on a member, for python.so. It travels as text, without the package.

From the bridge:
  S  a part's shared bytes: its name, then a pickle of newly imported modules and of its functions
  C  a call: its pickled arguments, then its function's index
To the bridge, first K with the version of these frames, or E with the reason why it cannot work.
Then one of these for each call:
  N  a result that is a 64-bit integer other than 0, or else None, as 0
  B  any other result, pickled; or RAISED and an exception that is too large for F
  F  a line that names an exception, then RAISED and that exception
"""

from __future__ import annotations

import contextlib
import dataclasses
import io
import os
import pickle
import struct
import sys
import traceback
import weakref
import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import cloudpickle

if TYPE_CHECKING:
    from ._guest import Channel

PART_NAME_BYTES = 16
INDEX = struct.Struct("<H")
RAISED = b"\0raised\0"
# Types that pickle treats as cloudpickle does, in a tenth of the time.
PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})
# What a call's arguments are: a tuple; a tuple and a dict; a list of tuples, for as many calls.
POSITIONAL, KEYWORDS, CHUNK = range(3)

_FRAMES_VERSION = b"1"
_NUMBER = struct.Struct("<q")
_NONE = _NUMBER.pack(0)
# What mesh keeps of a failed item's output.
_MAX_FAILURE_BYTES = 4096
_CACHED_FUNCTIONS = 16
# dataclasses knows these by identity, and cloudpickle before 3.0 copies them.
_SENTINELS = {
    id(getattr(dataclasses, name)): name
    for name in ("MISSING", "_FIELD", "_FIELD_CLASSVAR", "_FIELD_INITVAR")
}

# The classes of this process that have been pickled by value.
_copied_classes: weakref.WeakSet[type] = weakref.WeakSet()


class MendedPickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Gets right what some versions of cloudpickle get wrong."""

    def reducer_override(self, obj: object) -> Any:
        if name := _SENTINELS.get(id(obj)):
            return getattr, (dataclasses, name)
        reduced = super().reducer_override(obj)
        if reduced is NotImplemented or not isinstance(obj, type):
            return reduced
        if NamedTuple in vars(obj).get("__orig_bases__", ()):
            # cloudpickle 2.2.0 would make it again through NamedTuple, which then fails.
            make, (kind, title, _, *others), *rest = reduced
            return make, (kind, title, obj.__bases__, *others), *rest
        return reduced


class _Pickler(MendedPickler):
    def reducer_override(self, obj: object) -> Any:
        reduced = super().reducer_override(obj)
        if reduced is not NotImplemented and isinstance(obj, type):
            _copied_classes.add(obj)
        return reduced


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name != "_class_setstate" or not module.startswith("cloudpickle"):
            return found
        return lambda kind, state: kind if kind in _copied_classes else found(kind, state)


def dumps(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


def loads(pickled: bytes) -> Any:
    """Leaves a class that comes home as it is. cloudpickle would put in its copy's methods."""
    if b"_class_setstate" in pickled:
        return _Unpickler(io.BytesIO(pickled)).load()
    return pickle.loads(pickled)


def _summary(error: BaseException) -> str:
    try:
        said = str(error)
    except Exception:
        said = "(its __str__ failed)"
    name = type(error).__qualname__
    return (f"{name}: {said}" if said else name).encode(errors="backslashreplace").decode()


def _traceback(error: BaseException) -> str:
    """Without the frames of this file."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def _round_trip(value: object) -> tuple[bytes, Any]:
    """Its pickle and the copy that this gives, or no bytes."""
    try:
        pickled = dumps(value)
        return pickled, loads(pickled)
    except Exception:
        return b"", None


def _pickled_exception(error: BaseException) -> bytes:
    """The exception; or, if that would not survive, its class and what does; or no bytes."""
    pickled, copy = _round_trip(error)
    if type(copy) is type(error) and _summary(copy) == _summary(error):
        return pickled
    arguments = error.args if _round_trip(error.args)[0] else (_summary(error).partition(": ")[2],)
    attributes = {name: value for name, value in vars(error).items() if _round_trip(value)[0]}
    return _round_trip((type(error), arguments, attributes))[0]


def _raised(error: BaseException) -> tuple[bytes, bytes]:
    summary = _summary(error)
    record = (_pickled_exception(error), summary, _traceback(error))
    body = RAISED + zlib.compress(pickle.dumps(record))
    if len(body) > _MAX_FAILURE_BYTES:
        return b"B", body
    return b"F", " ".join(summary.replace("\0", " ").split()).encode() + b"\n" + body


def _returned(result: object) -> tuple[bytes, bytes]:
    if result is None:
        return b"N", _NONE
    if type(result) is int and 0 < result.bit_length() < 64:
        return b"N", _NUMBER.pack(result)
    if type(result) in PLAIN:
        return b"B", pickle.dumps(result)
    try:
        return b"B", dumps(result)
    except Exception as error:
        kind = type(result).__qualname__
        raise pickle.PicklingError(
            f"the call returned a {kind}, which cannot be pickled ({error}); return plain data"
        ) from None


class _Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._initialized: dict[str, Any] = {}
        self._functions: list[tuple[int, bytes]] = []
        self._load = lru_cache(_CACHED_FUNCTIONS)(self._unpickle)

    def set_up(self, context_file: str) -> None:
        with open(context_file, "rb") as file:
            folder, search_path, sources, initializer = pickle.load(file)
        self._channel.carried.sources.update(sources)
        sys.path[:0] = search_path
        if folder is None:
            sys.path.insert(0, os.getcwd())
        else:
            with contextlib.suppress(OSError):
                os.chdir(folder)
        if initializer is not None:
            (function, arguments), anchor = pickle.loads(initializer)
            function(*arguments)
            self._initialized = anchor.__globals__

    def _unpickle(self, pickled: bytes) -> Callable[..., Any]:
        """Each pickle has its own copy of the script's globals, which the initializer's join."""
        function: Callable[..., Any]
        function, anchor = pickle.loads(pickled)
        if anchor is not None:
            anchor.__globals__.update(self._initialized)
        return function

    def _call(self, item: bytes) -> object:
        form, pickled = self._functions[item[-2] | item[-1] << 8]
        function = self._load(pickled)
        arguments = pickle.loads(item)
        if form == POSITIONAL:
            return function(*arguments)
        if form == KEYWORDS:
            return function(*arguments[0], **arguments[1])
        return [function(*each) for each in arguments]

    def work(self) -> None:
        receive, send = self._channel.receive, self._channel.send
        while True:
            kind, body = receive()
            if kind == b"C":
                try:
                    reply = _returned(self._call(body))
                except BaseException as error:
                    reply = _raised(error)
                send(*reply)
            elif kind == b"S":
                sources, self._functions = pickle.loads(memoryview(body)[PART_NAME_BYTES:])
                self._channel.carried.sources.update(sources)
            else:
                return


def serve(channel: Channel) -> None:
    worker = _Worker(channel)
    try:
        worker.set_up(sys.argv.pop())
    except BaseException as error:
        # A reason is cut at 1 KiB, and the end of a traceback says most.
        reason = f"the initializer raised {_summary(error)[:300]}\n{_traceback(error)[-600:]}"
        channel.send(b"E", reason.rstrip().encode(errors="backslashreplace"))
        return
    channel.send(b"K", _FRAMES_VERSION)
    worker.work()
