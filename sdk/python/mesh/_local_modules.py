"""Finds the caller's own modules, which members cannot be expected to have."""

import logging
import os
import sys
import sysconfig
from importlib.machinery import ModuleSpec
from pathlib import Path

from ._bridge import source_of
from ._guest import Sources

MAX_SOURCE_BYTES = 16 << 20

_NEVER_CARRIED = frozenset({"__main__", "__mp_main__", "cloudpickle", "mesh"})


def local_folders() -> list[str]:
    """The entries of sys.path that hold neither the standard library nor installed packages."""
    library = Path(sysconfig.get_path("stdlib"))
    folders = (Path(os.path.abspath(entry)) for entry in sys.path if isinstance(entry, str))
    return [
        str(folder)
        for folder in folders
        if folder.is_dir()
        and not folder.is_relative_to(library)
        and not {"site-packages", "dist-packages"}.intersection(folder.parts)
    ]


class LocalModules:
    """Gives the source of each module that has been imported from such a folder, once."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._count = 0
        self._room = MAX_SOURCE_BYTES

    def take_new(self) -> Sources:
        if len(sys.modules) == self._count:
            return {}
        modules = sys.modules.copy()
        self._count = len(modules)
        folders = set(local_folders())
        sources: Sources = {}
        for name in modules.keys() - self._seen:
            top = name.partition(".")[0]
            if top not in _NEVER_CARRIED and folders.intersection(_homes(modules.get(top))):
                sources |= source_of(modules[name]) if _spec(modules[name]) else {}
        self._seen.update(modules)
        size = sum(len(source) for source, _, _ in sources.values())
        if size > self._room:
            logging.getLogger("mesh").warning(
                "mesh: the modules imported from %s are over the limit of %d MiB and stay behind; "
                "install them on the members, or name them in send=",
                ", ".join(sorted(folders)),
                MAX_SOURCE_BYTES >> 20,
            )
            return {}
        self._room -= size
        return sources


def _spec(module: object) -> ModuleSpec | None:
    """Asks so that a lazy module is not made to load."""
    try:
        spec = object.__getattribute__(module, "__spec__")
    except AttributeError:
        return None
    return spec if isinstance(spec, ModuleSpec) else None


def _homes(module: object) -> list[str]:
    """The folders in which a top-level module was found."""
    spec = _spec(module)
    if spec is None:
        return []
    places = spec.submodule_search_locations or [spec.origin or ""]
    return [os.path.dirname(place) for place in places if os.path.isabs(place)]
