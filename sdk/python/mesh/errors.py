"""The exceptions of this package."""

from concurrent.futures import BrokenExecutor


class MeshError(Exception):
    """An operation failed. The base of all that mesh itself raises."""


class BadInput(MeshError, ValueError):
    """An option or an argument was refused, and nothing was done."""


class Unavailable(MeshError):
    """No member answered, or the fleet has no quorum."""


class Timeout(MeshError, TimeoutError):
    """The time that the caller allowed has passed. The work itself goes on."""


class NotInstalled(MeshError):
    """The `mesh` program, or a file that is installed with it, was not found."""


class JobFailed(MeshError):
    """The job `id` has ended in another state than done."""

    def __init__(self, message: str, id: int) -> None:
        super().__init__(message, id)
        self.id = id

    def __str__(self) -> str:
        return str(self.args[0])


class ExecutorBroken(MeshError, BrokenExecutor):
    """An Executor's job has ended or cannot run, and so none of its calls will."""


class CallFailed(MeshError):
    """A call has no result and no exception of its own, as when its interpreter died."""


class RemoteTraceback(Exception):
    """The `__cause__` of an exception from a member: its traceback there, as text."""

    def __str__(self) -> str:
        return f'\n"""\n{self.args[0].rstrip()}\n"""'
