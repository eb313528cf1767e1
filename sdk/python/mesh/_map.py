"""One `Executor.map`: draws arguments some way ahead of its reader, and gives results in order.

Arguments are drawn only by a thread that calls `map`, reads its results, or shuts down.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import TimeoutError
from itertools import chain, islice
from typing import Any, TypeVar

from ._calls import CHUNK, dumps
from ._pickles import MAX_CALL_BYTES, pickled_arguments, result_of, too_large
from ._stream import Call, Function, Stream

T = TypeVar("T")

MAX_CALLS_AHEAD = 65_536
MAX_BYTES_AHEAD = 512 << 20
# For an input of unknown length. Each result allows one more.
FIRST_CALLS_AHEAD = 256
# Of drawing from such an input, before results are looked at.
_TURN_S = 0.02

# Maps that nobody has begun to read. Their calls may be all that is wanted of them.
unread_maps: set["Map"] = set()


def _chunks(rows: Iterator[tuple[Any, ...]], size: int) -> Iterator[list[tuple[Any, ...]]]:
    while chunk := [*islice(rows, size)]:
        yield chunk


class Map:
    def __init__(
        self,
        stream: Stream,
        reopen: Callable[[], Stream],
        function: Function,
        iterables: tuple[Iterable[Any], ...],
        *,
        timeout: float | None,
        chunksize: int,
        buffersize: int | None,
    ) -> None:
        self.stream = stream
        self._reopen = reopen
        self._has_own_stream = False
        self._function = function
        self._deadline = None if timeout is None else time.monotonic() + timeout
        rows = zip(*iterables, strict=False)
        self._chunked = function[0] == CHUNK
        self._inputs: Iterator[bytes] | None = (
            map(dumps, _chunks(rows, chunksize)) if self._chunked else map(pickled_arguments, rows)
        )
        self._in_memory = all(isinstance(each, Sized) for each in iterables)
        self._most_ahead = buffersize or MAX_CALLS_AHEAD
        bounded = buffersize or any(isinstance(each, Sized) for each in iterables)
        self._first_ahead = self._most_ahead if bounded else FIRST_CALLS_AHEAD
        self._finished_before = stream.finished
        self._drawing = threading.RLock()
        # Drawn just as the stream closed.
        self._held: list[bytes] = []
        self._ahead: deque[Call] = deque()
        # Each is written by one side alone.
        self._bytes_drawn = self._bytes_read = 0
        self._input_is_slow = False
        self._draw(self._room(), self._bytes_read)
        if self._inputs is not None:
            unread_maps.add(self)

    def results(self) -> Generator[Any, None, None]:
        unread_maps.discard(self)
        ahead = self._ahead
        try:
            while self._prepare():
                # Drawing in bulk is cheaper, so it waits until a share of the calls has been read.
                for _ in range(len(ahead) // 8 + 1):
                    call = ahead[0]
                    if call.outcome is None:
                        break
                    ahead.popleft()
                    self._bytes_read += call.size
                    if self._chunked:
                        yield from result_of(call.outcome, self.stream.job, call.item)
                    else:
                        yield result_of(call.outcome, self.stream.job, call.item)
        finally:
            self.abandon()

    def send_all(self, paced: bool) -> None:
        """Draws the rest of the input; if `paced`, no faster than the calls end."""
        unread_maps.discard(self)
        while self._inputs is not None and not self._held:
            with self._drawing:
                earlier = self._ahead[-1] if self._ahead else None
                self._draw(self._most_ahead, self._bytes_drawn)
            if paced and earlier is not None:
                with self.stream.progress:
                    while earlier.outcome is None:
                        self.stream.progress.wait()

    def abandon(self) -> None:
        unread_maps.discard(self)
        self._inputs = None
        self.stream.withdraw([*self._ahead])
        self._ahead.clear()
        if self._has_own_stream:
            self.stream.close()

    def _room(self) -> int:
        allowed = self._first_ahead + max(0, self.stream.finished - self._finished_before)
        return min(allowed, self._most_ahead) - len(self._ahead)

    def _is_ready(self) -> bool:
        return bool(self._ahead) and self._ahead[0].outcome is not None

    def _prepare(self) -> bool:
        """Waits for the next outcome, drawing meanwhile. False if there is none to come."""
        while True:
            if not (self._input_is_slow and self._is_ready()):
                self._draw(self._room(), self._bytes_read)
            with self.stream.progress:
                if self._is_ready():
                    return True
                if not self._ahead and self._inputs is None:
                    return False
                left = None if self._deadline is None else self._deadline - time.monotonic()
                if left is not None and left <= 0:
                    raise TimeoutError
                if self._ahead and not self._input_is_slow:
                    self.stream.progress.wait(left)

    def _draw(self, most: int, bytes_gone: int) -> None:
        """Sends up to `most` more calls. `bytes_gone` of those drawn no longer count as ahead."""
        with self._drawing:
            self._input_is_slow = False
            if self._inputs is None or (self._held and self._ahead):
                return
            try:
                if self._held:
                    # The executor has been shut down, and the reader wants more.
                    self.stream, self._has_own_stream = self._reopen(), True
                    self._finished_before = 0
                    self._inputs = chain([self._held.pop()], self._inputs)
                self._send(self._inputs, most, bytes_gone + MAX_BYTES_AHEAD)
            except Exception as error:
                self._end_with(error)

    def _send(self, inputs: Iterator[bytes], most: int, bytes_limit: int) -> None:
        function, add, append = self._function, self.stream.add, self._ahead.append
        largest = MAX_CALL_BYTES - len(function[1])
        turn_end = None if self._in_memory else time.monotonic() + _TURN_S
        for _ in range(most):
            if self._bytes_drawn >= bytes_limit:
                return
            if (arguments := next(inputs, None)) is None:
                self._inputs = None
                return
            call = Call(function, arguments, None)
            if call.size > largest:
                raise too_large(call.size + len(function[1]))
            if not add(call):
                if self.stream.error is None:
                    self._held.append(arguments)
                else:
                    self._end_with(self.stream.error)
                return
            append(call)
            self._bytes_drawn += call.size
            if turn_end is not None and time.monotonic() > turn_end:
                self._input_is_slow = True
                return

    def _end_with(self, error: BaseException) -> None:
        """The reader gets it in its turn, after the results before it."""
        last = Call(self._function, b"", None)
        last.outcome = error
        self._ahead.append(last)
        self._inputs = None


class Results(Iterator[T]):
    """The results of a map, in order. Dropping it after its first result closes it."""

    def __init__(self, source: Map) -> None:
        self._map = source
        self._results: Generator[T, None, None] = source.results()

    def __next__(self) -> T:
        return next(self._results)

    def close(self) -> None:
        """Cancels the calls that have not ended, and draws no more."""
        self._results.close()
        self._map.abandon()
