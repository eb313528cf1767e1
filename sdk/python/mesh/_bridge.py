"""Makes the text that a bridge program in lib/mesh needs to start Python on a member."""

import marshal
import os
import sys
import zlib
from binascii import b2a_base64
from functools import cache
from importlib import resources
from types import ModuleType

import cloudpickle

from ._command import StrPath
from ._guest import Sources
from .errors import BadInput


def source_of(module: ModuleType) -> Sources:
    """The module as it travels, or nothing if it has no Python source."""
    spec = module.__spec__
    if spec is None:
        return {}
    found = spec.submodule_search_locations
    folders = None if found is None else list(found)
    if spec.origin is None:
        return {} if folders is None else {spec.name: ("", None, folders)}
    try:
        source = spec.loader.get_source(spec.name)  # type: ignore[union-attr]
    except (AttributeError, ImportError):
        return {}
    return {} if source is None else {spec.name: (source, spec.origin, folders)}


def _own_source(file: str) -> str:
    return resources.files("mesh").joinpath(file).read_text(encoding="utf-8")


@cache
def guest_source(main: str) -> str:
    """Source that calls `serve(channel)` of the file `main` of this package.

    That file may import the standard library and cloudpickle. The caller's own cloudpickle goes
    along, since no other version is sure to read its pickles.
    """
    name = "_mesh" + main.removesuffix(".py")
    sources: Sources = {name: (_own_source(main), f"<mesh>/{main}", None)}
    for module_name, module in sys.modules.copy().items():
        if module_name.partition(".")[0] == cloudpickle.__name__:
            sources |= source_of(module)
    packed = b2a_base64(zlib.compress(marshal.dumps(sources)), newline=False).decode()
    return f"{_own_source('_guest.py')}\nstart(requests, replies, {name!r}, {packed!r})\n"


def setup_text(source: str, python: StrPath | None = None) -> str:
    """A bridge's --setup, which has `source` run by `python`, or by any Python of this version.

    The source finds the file `requests` and the descriptor `replies` among its globals.
    """
    number = f"{sys.version_info.major}.{sys.version_info.minor}"
    kind = "Python" if sys.implementation.name == "cpython" else sys.implementation.name
    usual = [sys.executable, f"python{number}", "python3"]
    programs = [each for each in usual if each] if python is None else [os.fspath(python)]
    for program in programs:
        if not program or "\t" in program or "\n" in program:
            raise BadInput(f"python={program!r} is empty, or holds a tab or a line break")
    return "\n".join([f"{kind} {number}", "\t".join(programs), source])
