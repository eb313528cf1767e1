"""Runs first in a member's interpreter: the channel to the bridge, and modules that were carried.

This file travels as text, so it imports only the standard library.
"""

import faulthandler
import linecache
import marshal
import os
import struct
import sys
import zlib
from binascii import a2b_base64
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import BinaryIO

# By a module's name: its source, its file on the caller's host, and its folders if it is a package.
Sources = dict[str, tuple[str, str | None, list[str] | None]]

_HEAD = struct.Struct("<cQ")


class Carried:
    """Imports modules from the caller's text of them, in preference to the member's files."""

    def __init__(self) -> None:
        self.sources: Sources = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        _, file, folders = self.sources[name]
        spec = ModuleSpec(name, self, origin=file)  # type: ignore[arg-type]
        spec.has_location = file is not None
        spec.submodule_search_locations = folders
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source, file, _ = self.sources[module.__name__]
        if file is not None:
            linecache.cache[file] = (len(source), None, source.splitlines(True), file)
            exec(compile(source, file, "exec", dont_inherit=True), vars(module))


class Channel:
    """Frames to and from the bridge, each a byte for its kind and a body."""

    def __init__(self, requests: BinaryIO, replies: int) -> None:
        self.carried = Carried()
        self._read = requests.read
        self._replies = replies
        self._descriptors = (requests.fileno(), replies)
        for descriptor in self._descriptors:
            os.set_inheritable(descriptor, False)
        os.register_at_fork(after_in_child=self._leave)

    def _leave(self) -> None:
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in self._descriptors:
            os.dup2(nothing, descriptor, inheritable=False)
        os.close(nothing)

    def receive(self) -> tuple[bytes, bytes]:
        """The kind is empty once the bridge has no more to say."""
        head = self._read(_HEAD.size)
        if len(head) < _HEAD.size:
            return b"", b""
        kind, size = _HEAD.unpack(head)
        return kind, self._read(size)

    def send(self, kind: bytes, body: bytes = b"") -> None:
        frame = _HEAD.pack(kind, len(body)) + body
        sent = os.write(self._replies, frame)
        while sent < len(frame):
            sent += os.write(self._replies, memoryview(frame)[sent:])


def start(requests: BinaryIO, replies: int, main: str, packed: str) -> None:
    faulthandler.enable()
    channel = Channel(requests, replies)
    channel.carried.sources.update(marshal.loads(zlib.decompress(a2b_base64(packed))))
    sys.meta_path.insert(0, channel.carried)
    import_module(main).serve(channel)
