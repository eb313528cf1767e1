"""Makes the program that runs a class as a service: the bridge, with the code appended to it."""

import io
import linecache
import marshal
import os
import pickle
import struct
import sys
import zlib
from binascii import b2a_base64
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

from ._bridge import _own_source, setup_text, source_of
from ._command import StrPath
from ._guest import Sources
from ._local_modules import LocalModules, local_folders
from ._service_pickles import PROTOCOL, Known, Pickler, Pickles
from .errors import BadInput
from .records import ServiceInfo

SUFFIX = ".py.so"
# The name of the service's own class, which may so be renamed between two deploys.
SERVICE = "the service's class"

_TRAILER = struct.Struct("<QQ8s")


def is_python(service: ServiceInfo) -> bool:
    return service.raw["kind"] == "program" and str(service.raw["command"]).endswith(SUFFIX)


def _names(cls: type, found: list[Any]) -> Known:
    """A name is the same whether the class's file is run as a script or imported."""

    def name_of(code: type | FunctionType) -> str:
        module = "" if code.__module__ == cls.__module__ else f"{code.__module__}."
        return module + code.__qualname__

    others = {id(code): code for code in found if code is not cls and code.__name__ != "<lambda>"}
    uses = Counter(map(name_of, others.values()))
    named = {name_of(code): code for code in others.values() if uses[name_of(code)] == 1}
    return named | {SERVICE: cls}


def describe(cls: type) -> tuple[bytes, Known]:
    """Two pickles that share their objects, of the class and of its known code; and that code."""
    file = io.BytesIO()
    pickler = Pickler(file)
    try:
        pickler.dump(cls)
    except Exception as error:
        raise BadInput(
            f"{cls.__name__} cannot be pickled: {error}; make such objects in __init__ and "
            "__setstate__, or move the class from the script to a module"
        ) from error
    found: list[Any] = list(pickler.copied)
    if cls.__module__ != "__main__" and cls.__module__ in sys.modules:
        found += [
            each
            for name, each in vars(sys.modules[cls.__module__]).items()
            if isinstance(each, type | FunctionType)
            and (each.__module__, each.__qualname__) == (cls.__module__, name)
        ]
    known = _names(cls, found)
    pickler.dump(known)
    return file.getvalue(), known


def _setup(python: StrPath | None) -> bytes:
    """With all of this package, which the class's own code may use, and cloudpickle."""
    ours: Sources = {}
    for name, module in sys.modules.copy().items():
        if name.partition(".")[0] in ("mesh", "cloudpickle"):
            ours |= source_of(module)
    for name in ("_service_host", "_service_words"):
        ours[f"mesh.{name}"] = (_own_source(f"{name}.py"), f"<mesh>/{name}.py", None)
    packed = b2a_base64(zlib.compress(marshal.dumps(ours)), newline=False).decode()
    start = f"start(requests, replies, 'mesh._service_host', {packed!r})"
    return os.fsencode(setup_text(f"{_own_source('_guest.py')}\n{start}\n", python))


def pack(
    bridge: Path,
    cls: type,
    args: tuple[object, ...],
    kwargs: Mapping[str, object],
    python: StrPath | None,
) -> tuple[bytes, Known]:
    """The program's bytes, and the code that it knows by name."""
    code, known = describe(cls)
    try:
        arguments = Pickles(known).dumps((args, kwargs))
    except Exception as error:
        raise BadInput(f"the arguments of {cls.__name__} cannot be pickled: {error}") from error
    script = getattr(sys.modules["__main__"], "__file__", None)
    lines = {script: linecache.getlines(script)} if script else {}
    sources = LocalModules().take_new()
    package = pickle.dumps((local_folders(), sources, lines, code, arguments), PROTOCOL)
    setup = _setup(python)
    trailer = _TRAILER.pack(len(setup), len(package), b"meshpy01")
    return b"".join([bridge.read_bytes(), setup, package, trailer]), known
