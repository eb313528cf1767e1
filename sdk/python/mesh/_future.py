"""The future of one submitted call."""

import threading
from concurrent.futures import CancelledError, Future
from typing import TypeVar

from ._pickles import result_of
from ._stream import Call, Function, Stream

T = TypeVar("T")


class CallFuture(Future[T]):
    def __init__(self, stream: Stream, function: Function, arguments: bytes) -> None:
        super().__init__()
        self._stream = stream
        self._beginning = threading.RLock()
        self._began: bool | None = None
        self.call: Call | None = Call(function, arguments, self)

    def cancel(self) -> bool:
        if not super().cancel():
            return False
        self.began()
        if (call := self.call) is not None:
            self._stream.withdraw([call])
        return True

    def began(self) -> bool:
        """False if it was cancelled first, which `wait` and `as_completed` then learn."""
        with self._beginning:
            if self._began is None:
                self._began = self.set_running_or_notify_cancel()
            return self._began

    def ended(self, call: Call) -> None:
        self.call = None
        outcome = call.outcome
        assert outcome is not None
        if isinstance(outcome, CancelledError):
            super().cancel()
        if not self.began():
            return
        try:
            result = result_of(outcome, self._stream.job, call.item)
        except BaseException as error:
            self.set_exception(error.with_traceback(None))
        else:
            self.set_result(result)
