"""A concurrent.futures.Executor whose calls run on a fleet."""

import atexit
import concurrent.futures
import dataclasses
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future
from types import TracebackType
from typing import Any, ParamSpec, TypeVar

from ._calls import CHUNK, KEYWORDS, POSITIONAL, dumps
from ._command import Command, StrPath
from ._future import CallFuture
from ._job_recipe import JobRecipe, check_count
from ._map import Map, Results, unread_maps
from ._pickles import MAX_CALL_BYTES, anchor_of, pickled_arguments, too_large
from ._stream import Stream, live_streams
from .errors import ExecutorBroken

P = ParamSpec("P")
T = TypeVar("T")


class Executor(concurrent.futures.Executor):
    """Runs calls in warm Python workers on the fleet's members, as the items of one open job.

    `max_workers` caps the calls that run at once, which otherwise take all the room there is.
    `initializer(*initargs)` runs once in each worker. `python` is the members' interpreter, if it
    is not found unaided. `options` are those of `mesh submit`, such as `gpus=1`, `mem="4G"`,
    `attempts=3` or `item_timeout=60`, and hold for each call.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        python: StrPath | None = None,
        dir: StrPath | None = None,
        mesh_program: StrPath | None = None,
        **options: Any,
    ) -> None:
        command = Command(dir, mesh_program)
        self._open(JobRecipe(command, max_workers, initializer, (*initargs,), python, options))

    def _open(self, recipe: JobRecipe) -> None:
        self._recipe = recipe
        self._anchor = anchor_of(recipe.initializer)
        self._lock = threading.Lock()
        self._is_shut_down = False
        self._derived: dict[tuple[str, ...], Executor] = {}
        self._stream = recipe.start()
        weakref.finalize(self, self._stream.close).atexit = False

    @property
    def job_id(self) -> int:
        """For `mesh job`, `mesh explain` and the like."""
        return self._stream.job

    def options(self, *, max_workers: int | None = None, **options: Any) -> "Executor":
        """An executor like this but for these options, with a job and workers of its own.

        The same options give the same executor again. It is shut down with this one.
        """
        recipe = dataclasses.replace(
            self._recipe,
            max_workers=self._recipe.max_workers if max_workers is None else max_workers,
            options={**self._recipe.options, **options},
        )
        key = tuple(sorted(recipe.flags()))
        with self._lock:
            if self._is_shut_down:
                raise RuntimeError("cannot derive an executor after shutdown")
            derived = self._derived.get(key)
            if derived is None or derived._is_shut_down or derived._stream.error is not None:
                derived = Executor.__new__(Executor)
                derived._open(recipe)
                self._derived[key] = derived
            return derived

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Pickles the call now, and never waits. A failure to pickle it is the future's."""
        self._check_open()
        try:
            function = (KEYWORDS if kwargs else POSITIONAL, dumps((fn, self._anchor)))
            arguments = dumps((args, kwargs)) if kwargs else pickled_arguments(args)
            if (size := len(function[1]) + len(arguments)) > MAX_CALL_BYTES:
                raise too_large(size)
        except Exception as error:
            failed: Future[T] = Future()
            failed.set_exception(error)
            return failed
        future: CallFuture[T] = CallFuture(self._stream, function, arguments)
        if future.call is not None and not self._stream.add(future.call):
            raise self._refusal()
        return future

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Results[T]:
        """The results in order. Calls start at once, and the iterables may be endless.

        At most `buffersize` items are drawn ahead of the reader, each of `chunksize` calls.
        """
        check_count("chunksize", chunksize)
        check_count("buffersize", buffersize)
        self._check_open()
        function = (CHUNK if chunksize > 1 else POSITIONAL, dumps((fn, self._anchor)))
        return Results(
            Map(
                self._stream,
                self._reopen,
                function,
                iterables,
                timeout=timeout,
                chunksize=chunksize,
                buffersize=buffersize,
            )
        )

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more calls, here or in derived executors. Ctrl-C in the wait cancels them."""
        self._finish(wait, cancel_futures, send_maps=not cancel_futures)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, KeyboardInterrupt):
            _interrupt(self._shut_family())
        self._finish(wait=True, cancel=False, send_maps=error is None)

    def __repr__(self) -> str:
        return f"<mesh.Executor of job {self.job_id}>"

    def __reduce__(self) -> str:
        raise TypeError("a mesh.Executor cannot be pickled; keep it out of the calls that it runs")

    def _finish(self, wait: bool, cancel: bool, send_maps: bool) -> None:
        streams = self._shut_family()
        try:
            for each in unread_maps.copy():
                if each.stream in streams:
                    unread_maps.discard(each)
                    if send_maps:
                        each.send_all(paced=wait)
            for stream in streams:
                stream.close(cancel)
            for stream in streams if wait else ():
                stream.join()
        except KeyboardInterrupt:
            _interrupt(streams)
            raise

    def _shut_family(self) -> list[Stream]:
        with self._lock:
            self._is_shut_down = True
        return [self._stream, *(s for each in self._derived.values() for s in each._shut_family())]

    def _reopen(self) -> Stream:
        return self._recipe.start()

    def _check_open(self) -> None:
        if self._is_shut_down or self._stream.error is not None:
            raise self._refusal()

    def _refusal(self) -> RuntimeError:
        if isinstance(self._stream.error, ExecutorBroken):
            return ExecutorBroken(*self._stream.error.args)
        return RuntimeError("cannot schedule new futures after shutdown")


def _interrupt(streams: Iterable[Stream]) -> None:
    for stream in streams:
        stream.stop(CancelledError("interrupted"))


@atexit.register
def _finish_at_exit() -> None:
    """Waits for all calls, as the standard executors do, unless Ctrl-C has ended the script."""
    uncaught = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    try:
        if isinstance(uncaught, KeyboardInterrupt):
            _interrupt(live_streams.copy())
        while unread_maps and uncaught is None:
            unread_maps.pop().send_all(paced=True)
        for stream in live_streams.copy():
            stream.close()
        for stream in live_streams.copy():
            stream.join()
    except KeyboardInterrupt:
        _interrupt(live_streams.copy())


def _leave_to_parent() -> None:
    unread_maps.clear()
    while live_streams:
        live_streams.pop().disown()


os.register_at_fork(after_in_child=_leave_to_parent)
