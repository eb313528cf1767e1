"""Submits the open job behind an Executor, with all that its workers need to start."""

import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._bridge import guest_source, setup_text
from ._calls import dumps
from ._command import Command, StrPath, flags
from ._local_modules import LocalModules, local_folders
from ._pickles import anchor_of
from ._stream import Stream
from .errors import BadInput

# Those of `mesh submit` that make sense for calls.
OPTIONS = frozenset(
    {"cpus", "cores", "mem", "gpus", "gpu_mem", "resource"}
    | {"on", "select", "require", "spread", "pack"}
    | {"name", "priority", "queue", "project", "after", "after_failure", "after_any", "hold"}
    | {"attempts", "crash_limit", "item_timeout", "deadline", "max_fails", "forget_after"}
    | {"cwd", "env", "clean_env", "send"}
)
_KEPT_FOR = "1h"


def check_count(name: str, value: int | None) -> None:
    if value is None:
        return
    if not isinstance(value, int):
        raise TypeError(f"{name} takes a whole number, not {type(value).__name__}")
    if value < 1:
        raise BadInput(f"{name} must be 1 or more, not {value}")


@dataclass(frozen=True)
class JobRecipe:
    command: Command
    max_workers: int | None
    initializer: Callable[..., object] | None
    initargs: tuple[Any, ...]
    python: StrPath | None
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        check_count("max_workers", self.max_workers)
        if self.initializer is not None and not callable(self.initializer):
            raise TypeError("initializer must be callable")
        if unknown := sorted(self.options.keys() - OPTIONS):
            raise TypeError(
                f"an Executor has no option {unknown[0]!r}; it takes {', '.join(sorted(OPTIONS))}"
            )

    def flags(self) -> list[str]:
        script = os.path.basename(getattr(sys.modules["__main__"], "__file__", None) or "")
        usual = {"name": f"python {script[:60]}".strip(), "forget_after": _KEPT_FOR}
        given = {name: value for name, value in self.options.items() if value is not None}
        words = flags(jobs=self.max_workers, **(usual | given))
        if "cwd" in given and not given.get("send"):
            words += flags(require=os.path.abspath(given["cwd"]))
        return words

    def start(self) -> Stream:
        modules = LocalModules()
        with tempfile.TemporaryDirectory(prefix="mesh-python-") as made:
            folder = Path(os.path.abspath(made))
            (folder / "guest").write_text(guest_source("_calls.py"), encoding="utf-8")
            (folder / "context").write_bytes(self._context(modules))
            own = flags(
                open=True,
                program=self.command.library("python.so"),
                setup=self._setup(folder.relative_to(folder.root)),
                send=folder,
            )
            job = int(self.command.run("submit", *own, *self.flags()))
        return Stream(self.command, job, modules)

    def _setup(self, arrived: Path) -> str:
        python = self.python
        # A worker starts in its scratch folder.
        if python is not None and os.sep in os.fspath(python):
            python = os.path.abspath(python)
        return setup_text(
            f"import sys; sys.argv.append({str(arrived / 'context')!r})\n"
            f"with open({str(arrived / 'guest')!r}, 'rb') as file: source = file.read()\n"
            "exec(compile(source, '<mesh>/_guest.py', 'exec'))",
            python,
        )

    def _context(self, modules: LocalModules) -> bytes:
        initializer = None
        if self.initializer is not None:
            initializer = dumps(((self.initializer, self.initargs), anchor_of(self.initializer)))
        stays = self.options.get("send")
        folder = None if stays else os.path.abspath(self.options.get("cwd") or ".")
        return pickle.dumps((folder, local_folders(), modules.take_new(), initializer))
