"""Both ends of the lines that carry a pickled call and its answer, in parts that fit a message.

    !put TOKEN OFFSET PART     a part of a call that has more; the answer is empty
    !call TOKEN OFFSET PART    its last part; the answer is the whole answer's size and first part
    !get TOKEN OFFSET          the answer is that part of the call's answer

Parts are in base64. A service that was deployed by an earlier version must still understand these.
"""

import io
import os
import re
import subprocess
import tempfile
import time
import weakref
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, cast

from ._command import Command, Duration, error_for, flags
from .errors import BadInput, MeshError

# In base64 and behind its heading, it is still under the 64 KiB of a message.
PART_BYTES = 47 << 10
MAX_BYTES = 64 << 20
# What a service keeps for callers who are between two parts, or have gone away there.
MAX_HELD_BYTES = 256 << 20
MAX_HELD_S = 600


class _Line:
    """One `mesh call NAME -`, which ends with the first call that fails."""

    def __init__(self, argv: list[str]) -> None:
        self.owner = os.getpid()
        self._said, path = tempfile.mkstemp()
        os.unlink(path)
        # In a session of its own, so that a Ctrl-C between two calls leaves it alone.
        self._process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._said,
            start_new_session=True,
        )
        self.close = weakref.finalize(self, self._end, self._process, self._said, self.owner)

    @staticmethod
    def _end(process: "subprocess.Popen[bytes]", said: int, owner: int) -> None:
        os.close(said)
        # A forked child lets go of its copies, and must not flush what its parent is writing.
        for pipe in (process.stdin, process.stdout):
            cast(io.BufferedReader, pipe).raw.close()
        if os.getpid() == owner:
            process.kill()
            process.wait()
        else:
            process.returncode = 0

    def is_open(self) -> bool:
        return self.close.alive and self._process.poll() is None

    def exchange(self, line: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(line + b"\n")
            self._process.stdin.flush()
        answer: bytes = self._process.stdout.readline()
        return answer[:-1] if answer.endswith(b"\n") else self._fail()

    def _fail(self) -> NoReturn:
        status = self._process.wait()
        raise error_for(status, re.sub(rb"stdin:\d+: ", b"", os.pread(self._said, 1 << 16, 0)))


class Caller:
    """The caller's end. Each call that is under way has a line to itself."""

    def __init__(self, command: Command, name: str, timeout: Duration | None) -> None:
        self._argv = command.argv("call", *flags(timeout=timeout), name, "-")
        self._idle: list[_Line] = []

    def call(self, request: bytes) -> bytes:
        if len(request) > MAX_BYTES:
            raise BadInput(
                f"the call is {len(request):,} bytes when pickled, over the limit of "
                f"{MAX_BYTES >> 20}MiB; send it in several calls"
            )
        line = self._take_line()
        try:
            answer = self._exchange(line, request)
        except BaseException:
            # Its answer may still come, and would be taken for that of the next call.
            line.close()
            raise
        self._idle.append(line)
        return answer

    def _take_line(self) -> _Line:
        with suppress(IndexError):
            while True:
                line = self._idle.pop()
                if line.owner == os.getpid() and line.is_open():
                    return line
        return _Line(self._argv)

    @staticmethod
    def _exchange(line: _Line, request: bytes) -> bytes:
        token = b64encode(os.urandom(12))
        for at in range(0, len(request), PART_BYTES):
            verb = b"put" if at + PART_BYTES < len(request) else b"call"
            part = b64encode(request[at : at + PART_BYTES])
            said = line.exchange(b"!%s %s %d %s" % (verb, token, at, part))
        size, _, part = said.partition(b" ")
        if not size.isdigit():
            raise MeshError("the service is no longer a Python service")
        answer = bytearray(b64decode(part))
        while len(answer) < int(size):
            answer += b64decode(line.exchange(b"!get %s %d" % (token, len(answer))))
        return bytes(answer)


Held = dict[bytes, tuple[float, bytearray]]


class Answerer:
    """The service's end. `held` goes into the view, so a move may come between two parts."""

    def __init__(self, run: Callable[[bytes], bytes], held: Held) -> None:
        self._run = run
        self.held = held

    def answer(self, line: bytes) -> bytes:
        words = line.split(b" ")
        match words:
            case [b"!put", token, at, part] if at.isdigit():
                self._hold(token, self._joined(token, int(at), part))
                return b""
            case [b"!call", token, at, part] if at.isdigit():
                answer = bytearray(self._run(bytes(self._joined(token, int(at), part))))
                return b"%d %s" % (len(answer), self._part(token, answer, 0))
            case [b"!get", token, at] if at.isdigit():
                if token not in self.held:
                    raise MeshError(
                        "the call has run, but the service lost the rest of its answer, by a "
                        "restart or to make room for others"
                    )
                return self._part(token, self.held.pop(token)[1], int(at))
        raise MeshError("a call that begins with ! is for a Python handle; try `help`")

    def drop_abandoned(self) -> None:
        oldest = time.time() - MAX_HELD_S
        self.held = {token: each for token, each in self.held.items() if each[0] > oldest}

    def _joined(self, token: bytes, at: int, part: bytes) -> bytearray:
        _, request = self.held.pop(token, (0, bytearray()))
        if len(request) != at:
            raise MeshError(
                "the call has not run: the service lost its first parts, by a restart or to make "
                "room for others; call again"
            )
        request += b64decode(part)
        if len(request) > MAX_BYTES:
            raise MeshError(f"the call is over the limit of {MAX_BYTES >> 20}MiB")
        return request

    def _part(self, token: bytes, answer: bytearray, at: int) -> bytes:
        if at + PART_BYTES < len(answer):
            self._hold(token, answer)
        return b64encode(answer[at : at + PART_BYTES])

    def _hold(self, token: bytes, data: bytearray) -> None:
        self.drop_abandoned()
        self.held[token] = (time.time(), data)
        while sum(len(each) for _, each in self.held.values()) > MAX_HELD_BYTES:
            del self.held[next(iter(self.held))]
