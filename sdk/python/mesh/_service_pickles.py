"""Pickles a service's state, calls and answers, naming the code that was deployed with it.

cloudpickle would copy each class of a script into every pickle. A view would then bring its old
methods to a new deploy, and a caller could not catch the service's exceptions by its own classes.
"""

import io
import pickle
import sys
from types import CodeType, FunctionType
from typing import Any

from ._calls import MendedPickler

# The classes and functions that travelled with a service, by names that outlast a deploy.
Known = dict[str, Any]

PROTOCOL = 5
_VERSION = bytes(sys.version_info[:2])
_ANY_VERSION = bytes(2)


def _named(name: str, definition: bytes | None) -> Any:
    """Stands in a pickle for `Pickles._resolve`. Stored views hold its module and its name."""
    raise pickle.UnpicklingError(f"{name} can be unpickled only by its service or a handle")


class Pickler(MendedPickler):
    """Lists the classes and functions that it has copied, and whether any byte code."""

    def __init__(self, file: io.BytesIO, references: dict[int, Any] | None = None) -> None:
        super().__init__(file, PROTOCOL)
        self.references = references or {}
        self.copied: list[type | FunctionType] = []
        self.has_code = False

    def reducer_override(self, obj: object) -> Any:
        if reference := self.references.get(id(obj)):
            return _named, reference()
        self.has_code |= isinstance(obj, CodeType)
        reduced = super().reducer_override(obj)
        if reduced is not NotImplemented and isinstance(obj, type | FunctionType):
            self.copied.append(obj)
        return reduced


class _Unpickler(pickle.Unpickler):
    resolve: Any

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _named.__name__):
            return self.resolve
        return super().find_class(module, name)


class Pickles:
    """Pickles `known` code by name. With `define`, for a reader who may lack it, also by value."""

    def __init__(self, known: Known, *, define: bool = False) -> None:
        self._known: Known = {}
        self._references: dict[int, Any] = {}
        self._definitions: dict[str, bytes] | None = {} if define else None
        for name, code in known.items():
            self._learn(name, code)

    def dumps(self, value: object) -> bytes:
        """Begins with the version of Python that can read it, or with zeros if any can."""
        file = io.BytesIO()
        file.write(_ANY_VERSION)
        pickler = Pickler(file, self._references)
        pickler.dump(value)
        if pickler.has_code:
            file.seek(0)
            file.write(_VERSION)
        return file.getvalue()

    def loads(self, pickled: bytes) -> Any:
        file = io.BytesIO(pickled)
        version = file.read(len(_VERSION))
        if version not in (_VERSION, _ANY_VERSION):
            raise pickle.UnpicklingError(
                f"it holds a function or a class of Python {'.'.join(map(str, version))}, and "
                f"this is Python {'.'.join(map(str, _VERSION))}"
            )
        unpickler = _Unpickler(file)
        unpickler.resolve = self._resolve
        return unpickler.load()

    def _learn(self, name: str, code: object) -> None:
        self._known[name] = code
        self._references[id(code)] = lambda: (name, self._definition(name))

    def _definition(self, name: str) -> bytes | None:
        if self._definitions is None:
            return None
        if name not in self._definitions:
            self._definitions[name] = Pickles({}).dumps(self._known[name])
        return self._definitions[name]

    def _resolve(self, name: str, definition: bytes | None) -> Any:
        if name not in self._known:
            if definition is None:
                raise pickle.UnpicklingError(
                    f"it needs {name}, which the service's class as it is here does not use"
                )
            self._learn(name, self.loads(definition))
        return self._known[name]
