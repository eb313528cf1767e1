"""Runs in a member's interpreter: keeps a service's object, calls it and pickles it.

The bridge sends one frame at a time. Each is answered by K and a body, or by E and the reason.

    L  load the package        N  make a new object       R  restore the object from this pickle
    C  take this call          F  pickle the object
"""

import inspect
import io
import linecache
import pickle
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import _service_words as words
from ._guest import Channel
from ._service_calls import MAX_BYTES, Answerer
from ._service_package import SERVICE
from ._service_pickles import Known, Pickles
from .errors import BadInput, MeshError

# The bridge's limit for a view, less its heading.
_MAX_STATE_BYTES = (4 << 30) - 1024


class _Refusal(Exception):
    """Its text is all that the caller needs."""


def _summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error)).strip()


def _traceback(error: BaseException) -> str:
    """From the first frame that is the user's."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") == __name__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def _pickled(error: BaseException, pickles: Pickles) -> bytes:
    """The exception; its parts, if its __init__ does not take its own args; or else nothing."""
    with suppress(Exception):
        whole = pickles.dumps(error)
        if str(pickles.loads(whole)) == str(error):
            return whole
    with suppress(Exception):
        return pickles.dumps((type(error), error.args, vars(error)))
    return b""


class _Host:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._object: Any = None
        self._answerer = Answerer(self._pickled_call, {})
        self._loop: Any = None

    def load(self, package: bytes) -> bytes:
        path, sources, lines, code, self._arguments = pickle.loads(package)
        sys.path[:0] = [folder for folder in path if folder not in sys.path]
        self._channel.carried.sources.update(sources)
        for file, text in lines.items():
            linecache.cache[file] = (0, None, text, file)
        unpickler = pickle.Unpickler(io.BytesIO(code))
        unpickler.load()
        known: Known = unpickler.load()
        self._cls = known[SERVICE]
        self._pickles = Pickles(known)
        self._for_strangers = Pickles(known, define=True)
        return b""

    def create(self, _: bytes) -> bytes:
        args, kwargs = self._pickles.loads(self._arguments)
        self._object = self._cls(*args, **kwargs)
        return b""

    def restore(self, state: bytes) -> bytes:
        try:
            self._object, self._answerer.held = self._pickles.loads(state)
        except Exception as error:
            sys.stderr.write(_traceback(error))
            raise _Refusal(
                f"its state cannot be unpickled: {_summary(error)}; deploy code that can read it, "
                "or give it up with fresh=True"
            ) from error
        return b""

    def freeze(self, _: bytes) -> bytes:
        self._answerer.drop_abandoned()
        try:
            state = self._pickles.dumps((self._object, self._answerer.held))
        except Exception as error:
            raise _Refusal(
                f"{self._culprit()} cannot be pickled ({_summary(error)}); leave it out in "
                "__getstate__, and make it again in __setstate__"
            ) from error
        if len(state) > _MAX_STATE_BYTES:
            raise _Refusal(f"its state is {len(state):,} bytes when pickled, over the 4GiB limit")
        return state

    def call(self, line: bytes) -> bytes:
        if line == b"!check":
            try:
                self.freeze(b"")
            except _Refusal as refusal:
                return str(refusal).encode(errors="replace")
            return b""
        if not line.startswith(b"!"):
            return self._typed_call(line.decode(errors="surrogateescape"))
        try:
            return self._answerer.answer(line)
        except (MeshError, ValueError) as error:
            raise _Refusal(str(error)) from error

    def _culprit(self) -> str:
        name = self._cls.__name__
        try:
            state = getattr(self._object, "__getstate__", lambda: vars(self._object))()
            attributes = dict(state)
        except Exception:
            attributes = {}
        for attribute, value in attributes.items():
            try:
                self._pickles.dumps(value)
            except Exception:
                return f"{name}.{attribute}"
        return f"the state of {name}"

    def _method(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or not callable(getattr(self._cls, name, None)):
            methods = ", ".join(words.methods_of(self._cls)) or "none"
            raise AttributeError(f"{self._cls.__name__} has no method '{name}'; it has {methods}")
        method: Callable[..., Any] = getattr(self._object, name)
        return method

    def _run(self, method: Callable[..., Any], args: Any, kwargs: Any) -> object:
        value = method(*args, **kwargs)
        if not inspect.iscoroutine(value):
            return value
        # Few services need it, and importing it would slow the start of all.
        import asyncio

        self._loop = self._loop or asyncio.new_event_loop()
        return self._loop.run_until_complete(value)

    def _typed_call(self, text: str) -> bytes:
        try:
            name, *rest = list(words.split(text)) or ["help"]
            if name == "help" and not hasattr(self._cls, name):
                return words.answer_of(words.help_for(self._object))
            method = self._method(name)
            bound = words.arguments(method, rest)
        except (AttributeError, BadInput) as error:
            raise _Refusal(str(error)) from error
        return words.answer_of(self._run(method, bound.args, bound.kwargs))

    def _pickled_call(self, request: bytes) -> bytes:
        """Answers (value, None), or (the exception's pickle, (its summary, its traceback))."""
        try:
            is_stranger, name, args, kwargs = self._pickles.loads(request)
        except Exception as error:
            raise _Refusal(
                f"the call has not run, and cannot be read: {_summary(error)}"
            ) from error
        pickles = self._for_strangers if is_stranger else self._pickles
        try:
            value = self._run(self._method(name), args, kwargs)
        except BaseException as error:
            outcome: object = (_pickled(error, pickles), (_summary(error), _traceback(error)))
        else:
            outcome = (value, None)
        try:
            answer = pickles.dumps(outcome)
        except Exception as error:
            raise _Refusal(f"{name} has run, but its answer cannot be pickled: {error}") from error
        if len(answer) > MAX_BYTES:
            raise _Refusal(
                f"{name} has run, but its answer is {len(answer):,} bytes when pickled, over the "
                f"limit of {MAX_BYTES >> 20}MiB; return it in several calls"
            )
        return answer


def serve(channel: Channel) -> None:
    host = _Host(channel)
    actions = {
        b"L": host.load,
        b"N": host.create,
        b"R": host.restore,
        b"C": host.call,
        b"F": host.freeze,
    }
    while (frame := channel.receive())[0]:
        try:
            reply = b"K", actions[frame[0]](frame[1])
        except _Refusal as refusal:
            reply = b"E", str(refusal).encode(errors="replace")
        except BaseException as error:
            sys.stderr.write(_traceback(error))
            reply = b"E", _summary(error).encode(errors="replace")
        channel.send(*reply)
        # Either may be as large as the state, and the next call may be long in coming.
        del frame, reply
