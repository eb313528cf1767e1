"""The calls of one open job, from the outbox to their outcomes, through a `mesh stream` process.

One thread writes to the process and another reads from it. Whatever has gathered in the outbox
when the writer comes to it is one part, so a lone call leaves at once and a flood in large parts.
"""

import contextlib
import logging
import os
import pickle
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import CancelledError
from typing import IO, Protocol

from . import _frames
from ._calls import INDEX, PART_NAME_BYTES
from ._command import Command, error_for
from ._guest import Sources
from ._local_modules import LocalModules
from ._pickles import MAX_CALL_BYTES, Outcome
from .errors import ExecutorBroken, MeshError

# Parts whose commit is awaited. With more, each would be smaller.
_PARTS_IN_FLIGHT = 2
# A part of up to 256 KiB travels in the log. A larger one is a blob, which costs more to begin.
_SMALL_PART_BYTES = 240 << 10
_LARGE_PART_BYTES = 4 << 20
_BYTES_PER_ITEM = 16
_MAX_FUNCTIONS = 1 << 8 * INDEX.size

# The form of its arguments, and its pickle.
Function = tuple[int, bytes]


class Watcher(Protocol):
    def began(self) -> object: ...

    def ended(self, call: "Call") -> None: ...


class Call:
    __slots__ = ("arguments", "function", "item", "outcome", "size", "watcher")

    def __init__(self, function: Function, arguments: bytes, watcher: Watcher | None) -> None:
        self.function = function
        self.arguments = arguments
        self.size = len(arguments)
        self.watcher = watcher
        # 0 until the fleet has it.
        self.item = 0
        self.outcome: Outcome | None = None


_SENT: Function = (0, b"")
live_streams: set["Stream"] = set()


class Stream:
    def __init__(self, command: Command, job: int, modules: LocalModules) -> None:
        self.job = job
        # Why no call will run any more, unless that is a plain `close`.
        self.error: BaseException | None = None
        # Calls that have their results.
        self.finished = 0
        # Guards all here. Watchers are never called under it.
        self._lock = threading.RLock()
        # Notified when calls get their outcomes.
        self.progress = threading.Condition(self._lock)
        self._to_write = threading.Condition(self._lock)
        self._outbox: deque[Call] = deque()
        self._unanswered: deque[list[Call]] = deque()
        self._sent: dict[int, Call] = {}
        self._running: set[int] = set()
        self._to_cancel: list[int] = []
        self._closing = False
        self._stopped = False
        self._command = command
        self._modules = modules
        self._late_sources: Sources = {}
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a session of its own, so that Ctrl-C is the script's to handle.
            self._process = subprocess.Popen(
                command.argv("stream", str(job)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._complaints,
                start_new_session=True,
            )
        except OSError as error:
            self._complaints.close()
            command.attempt("cancel", str(job))
            raise MeshError(f"cannot run {command.program}: {error.strerror}") from error
        live_streams.add(self)
        self._writer = threading.Thread(
            target=self._write, args=(self._process.stdin,), name=f"mesh job {job} out", daemon=True
        )
        self._reader = threading.Thread(
            target=self._read, args=(self._process.stdout,), name=f"mesh job {job} in", daemon=True
        )
        self._writer.start()
        self._reader.start()

    def add(self, call: Call) -> bool:
        """False if it takes no more."""
        with self._lock:
            if self._closing:
                return False
            if not self._outbox:
                self._to_write.notify()
            self._outbox.append(call)
            return True

    def withdraw(self, calls: Iterable[Call]) -> None:
        """Cancels those that have no outcome yet, and stops any that runs."""
        cancelled = CancelledError()
        with self._lock:
            withdrawn = [call for call in calls if call.outcome is None]
            for call in withdrawn:
                call.outcome = cancelled
                if self._sent.pop(call.item, None) is not None:
                    self._to_cancel.append(call.item)
            self._to_write.notify()
            self.progress.notify_all()
        _tell(withdrawn)

    def close(self, cancel_waiting: bool = False) -> None:
        """The job is to end when its calls have."""
        waiting = []
        with self._lock:
            self._closing = True
            self._to_write.notify()
            if cancel_waiting:
                self.error = self.error or CancelledError()
                waiting = [call for call in self._unsettled() if call.item not in self._running]
        self.withdraw(waiting)

    def stop(self, error: BaseException) -> None:
        """Gives every call that has no outcome this one, and cancels the job."""
        with self._lock:
            self._closing = self._stopped = True
            self.error = self.error or error
            stopped = self._unsettled()
            for call in stopped:
                call.outcome = error
            self._outbox.clear()
            self._sent.clear()
            self._to_write.notify()
            self.progress.notify_all()
        # The end of its input does not cancel a job that has been closed.
        self._process.terminate()
        _tell(stopped)

    def join(self) -> None:
        """Waits for the job's end, unless a future's callback asks."""
        if threading.current_thread() is not self._reader:
            self._reader.join()

    def disown(self) -> None:
        """For a forked child, whose copies of the pipes would hide its parent's death."""
        self._lock = threading.RLock()
        self.progress = threading.Condition(self._lock)
        self._to_write = threading.Condition(self._lock)
        self._closing = True
        self.error = ExecutorBroken("this executor is the parent process's; make another here")
        self._outbox, self._unanswered, self._sent = deque(), deque(), {}
        with open(os.devnull, "wb") as nothing, contextlib.suppress(ValueError):
            for pipe in filter(None, (self._process.stdout, self._process.stdin)):
                os.dup2(nothing.fileno(), pipe.fileno(), inheritable=False)

    def _unsettled(self) -> list[Call]:
        calls = [*self._sent.values(), *(c for part in self._unanswered for c in part)]
        return [call for call in (*calls, *self._outbox) if call.outcome is None]

    def _write(self, pipe: IO[bytes]) -> None:
        try:
            # The reader finds out why a pipe broke.
            with contextlib.suppress(BrokenPipeError), pipe:
                closed = False
                while (frames := self._next_frames(closed)) is not None:
                    closed = closed or frames == [_frames.CLOSE]
                    pipe.writelines(frames)
                    pipe.flush()
                    frames.clear()
        except Exception as error:
            self.stop(ExecutorBroken(f"cannot send calls to job {self.job}: {error!r}"))

    def _next_frames(self, closed: bool) -> list[bytes] | None:
        with self._lock:
            while True:
                if self._stopped:
                    return None
                if self._to_cancel:
                    items, self._to_cancel = self._to_cancel, []
                    return _frames.cancel(items)
                if self._outbox and len(self._unanswered) < _PARTS_IN_FLIGHT:
                    if part := self._take_part():
                        self._unanswered.append(part)
                        break
                elif self._closing and not self._outbox and not closed:
                    return [_frames.CLOSE]
                else:
                    self._to_write.wait()
        return self._encode(part)

    def _take_part(self) -> list[Call]:
        part: list[Call] = []
        functions: set[Function] = set()
        last = None
        size = room = 0
        while self._outbox and len(functions) < _MAX_FUNCTIONS:
            call = self._outbox[0]
            if call.outcome is None:
                size += call.size + _BYTES_PER_ITEM
                if call.function is not last and call.function not in functions:
                    functions.add(call.function)
                    size += len(call.function[1]) + _BYTES_PER_ITEM
                last = call.function
                if not part:
                    large = min(_LARGE_PART_BYTES + 2 * len(last[1]), MAX_CALL_BYTES)
                    room = _SMALL_PART_BYTES if size < _SMALL_PART_BYTES // 4 else large
                elif size > room:
                    break
                part.append(call)
            self._outbox.popleft()
        return part

    def _encode(self, part: list[Call]) -> list[bytes]:
        indexes: dict[Function, bytes] = {}
        items = []
        last, index = None, b""
        for call in part:
            if call.function is not last:
                last = call.function
                index = indexes.get(last) or indexes.setdefault(last, INDEX.pack(len(indexes)))
            items.append(call.arguments + index)
            call.function, call.arguments = _SENT, b""
        # Any part may be a worker's first.
        self._late_sources |= self._modules.take_new()
        shared = os.urandom(PART_NAME_BYTES) + pickle.dumps((self._late_sources, [*indexes]))
        return _frames.add(shared, items)

    def _read(self, pipe: IO[bytes]) -> None:
        ending = None
        try:
            for kind, body in _frames.read(pipe):
                if kind == b"z":
                    ending = body.decode(errors="replace")
                else:
                    self._hear(kind, body)
        except BaseException as error:
            self.stop(ExecutorBroken(f"cannot take the results of job {self.job}: {error!r}"))
        if ending is None:
            self._lose(pipe)
        else:
            self._end(ending)
        self._writer.join()
        pipe.close()
        self._process.wait()
        self._complaints.close()
        live_streams.discard(self)

    def _end(self, ending: str) -> None:
        with self._lock:
            if self._closing and not self._unsettled():
                self._stopped = True
                self._to_write.notify()
                return
        state, _, reason = ending.partition("\n")
        why = f": {reason}" if reason else ""
        self.stop(ExecutorBroken(f"job {self.job} has ended as {state}{why}"))

    def _lose(self, pipe: IO[bytes]) -> None:
        while pipe.read(1 << 16):
            pass
        status = self._process.wait()
        self._complaints.seek(0)
        why = error_for(status, self._complaints.read())
        self.stop(ExecutorBroken(f"lost touch with job {self.job}: {why}"))
        if status < 0:
            with contextlib.suppress(MeshError):
                self._command.attempt("cancel", str(self.job))

    def _hear(self, kind: bytes, body: bytes) -> None:
        if kind == b"r":
            self._take_results(body)
        elif kind == b"a":
            self._take_numbers(_frames.PAIR.unpack(body)[0])
        elif kind == b"s":
            self._take_running(_frames.numbers(body))
        elif kind == b"e":
            self._take_refusal(body.decode(errors="replace"))
        elif kind == b"n":
            why = body.decode(errors="replace")
            self.stop(ExecutorBroken(f"no member can run the calls of job {self.job}: {why}"))
        elif kind == b"w" and body and self._sent:
            why = body.decode(errors="replace")
            logging.getLogger("mesh").warning("mesh: the calls of job %d wait: %s", self.job, why)

    def _take_numbers(self, first: int) -> None:
        with self._lock:
            for item, call in enumerate(self._unanswered.popleft(), first):
                call.item = item
                if call.outcome is None:
                    self._sent[item] = call
                else:
                    self._to_cancel.append(item)
            self._to_write.notify()

    def _take_refusal(self, why: str) -> None:
        error = MeshError(f"job {self.job} refused the call: {why}")
        with self._lock:
            refused = [call for call in self._unanswered.popleft() if call.outcome is None]
            for call in refused:
                call.outcome = error
            self._to_write.notify()
            self.progress.notify_all()
        _tell(refused)

    def _take_running(self, items: tuple[int, ...]) -> None:
        with self._lock:
            new = [*filter(None, map(self._sent.get, items))]
            # One that waits to run again has still begun, and its future cannot go back.
            self._running = {item for item in self._running if item in self._sent}.union(items)
        for call in new:
            if (watcher := call.watcher) is not None:
                watcher.began()

    def _take_results(self, body: bytes) -> None:
        results = _frames.results(body)
        ended = []
        with self._lock:
            for item, outcome in results:
                if (call := self._sent.pop(item, None)) is not None:
                    call.outcome = outcome
                    ended.append(call)
            self.finished += len(ended)
            self.progress.notify_all()
        _tell(ended)


def _tell(ended: list[Call]) -> None:
    for call in ended:
        if (watcher := call.watcher) is not None:
            call.watcher = None
            watcher.ended(call)
